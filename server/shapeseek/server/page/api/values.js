// Convert files and metadata to and from what the API carries.
import { call, Failure } from "./requests.js";

export const MAX_IMAGE_BYTES = 64 << 20;

/** @param {Blob} file @returns {Promise<string>} */
export function base64Of(file) {
  return new Promise((resolve, reject) => {
    if (file.size > MAX_IMAGE_BYTES)
      throw new Failure("LIMIT_EXCEEDED", "The file is larger than the limit of 64 MiB.");
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(";base64,")[1] ?? "");
    reader.onerror = () => reject(new Failure("UNREADABLE_FILE", "The file cannot be read. Was it moved or changed?"));
    reader.readAsDataURL(file);
  });
}

/**
 * Keep a number as it was written, where JavaScript would round it or drop its `.0`.
 * @param {string} _ @param {unknown} value @param {{ source?: string }} [context]
 */
function exactly(_, value, context) {
  const isAltered = typeof value === "number" && context?.source && context.source !== String(value);
  return isAltered ? /** @type {any} */ (JSON).rawJSON(context.source) : value;
}

/** An image's metadata, fit to be written back. @param {string} collection @param {string} id @param {AbortSignal} [signal] */
export async function metadataOf(collection, id, signal) {
  return (await call("Get", { collection, id }, { signal, reviver: exactly })).image?.metadata ?? {};
}

/** What a user typed: JSON if it is that, and otherwise text. @param {string} text @returns {unknown} */
export function valueOf(text) {
  try {
    return JSON.parse(text, exactly);
  } catch {
    return text;
  }
}

/** The inverse of `valueOf`, on one line. @param {unknown} value */
export const textOf = (value) =>
  typeof value === "string" && valueOf(value) === value && !/[\r\n]/.test(value) ? value : JSON.stringify(value);
