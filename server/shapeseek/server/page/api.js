// Call the server, and ask for a key when it wants one.
import { byId } from "./dom.js";

const KEY = "shapeseek-key";
const MAX_IMAGE_BYTES = 64 << 20;
const RETRIES = 20;
let signingIn = null;

export const collection = () => byId("collection").value;

export async function call(method, request = {}, signal) {
  const body = JSON.stringify(method === "Status" ? request : { collection: collection(), ...request });
  for (let attempt = 0; ; attempt++) {
    const key = sessionStorage.getItem(KEY);
    const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
    const response = await fetch(`v1/${method}`, { method: "POST", headers, body, signal }).catch((error) => {
      throw signal?.aborted ? error : new Error("The server does not answer. Is it still running?");
    });
    const reply = await response.json().catch(() => ({ error: { message: `The server answered ${response.status}.` } }));
    if (!reply.error) return reply;
    if (response.status === 401) {
      if (key === sessionStorage.getItem(KEY)) await (signingIn ??= signIn(key));
    } else if (response.status === 429 && attempt < RETRIES) {
      await new Promise((resume) => setTimeout(resume, 500));
    } else {
      throw Object.assign(new Error(reply.error.message), { reason: reply.error.reason });
    }
  }
}

// Throws if the one write of the call failed.
export async function write(method, request) {
  const [{ error }] = (await call(method, { ...request, wait: true })).writes;
  if (error) throw new Error(error.message);
}

function signIn(refusedKey) {
  const dialog = byId("sign-in");
  byId("sign-in-error").textContent = refusedKey ? "That key was refused." : "";
  dialog.showModal();
  byId("key").select();
  return new Promise((resolve) => {
    dialog.querySelector("form").onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(KEY, byId("key").value.trim());
      byId("sign-out").hidden = false;
      dialog.close();
      signingIn = null;
      resolve();
    };
  });
}

byId("sign-out").hidden = !sessionStorage.getItem(KEY);
byId("sign-out").onclick = () => {
  sessionStorage.removeItem(KEY);
  location.reload();
};

export function base64Of(file) {
  return new Promise((resolve, reject) => {
    if (file.size > MAX_IMAGE_BYTES) return reject(new Error("The file is larger than the limit of 64 MiB."));
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(";base64,")[1] ?? "");
    reader.onerror = () => reject(new Error("The file cannot be read. Is it a folder?"));
    reader.readAsDataURL(file);
  });
}

// A metadata value as people read it.
export function textOf(value) {
  if (value.list) return value.list.values.map(textOf).join(", ");
  if (value.object) return `{${Object.entries(value.object.fields).map(([name, inner]) => `${name}: ${textOf(inner)}`).join(", ")}}`;
  return String(value.text ?? value.integer ?? value.number ?? value.flag ?? "none");
}
