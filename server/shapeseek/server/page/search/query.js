// Turn the state into a query: strokes, a file or a stored image, and the part of it that is marked.
import { Loader } from "../api/loader.js";
import { call, Failure } from "../api/requests.js";
import { base64Of, MAX_IMAGE_BYTES } from "../api/values.js";
import { go, lastPlaceIn, state } from "../state.js";
import * as storage from "../storage.js";
import { boundsOf, curveOf, pairs } from "../view/geometry.js";
import { decoded, onPage, silhouette, storedImage } from "../view/pictures.js";

// A file up to this size travels in the link. Chat and mail programs break much longer links.
const MAX_LINKED_BYTES = 24 << 10;
const FILES_KEPT = 20;
export const NO_MARK = { region: "", outline: -1, stretch: "" };
export const NO_PICTURE = { ...NO_MARK, id: "", from: "", file: "", picture: "", name: "", tool: "", page: 1 };

/** @typedef {import("../view/geometry.js").Curve} Curve */
/** @typedef {import("../view/pictures.js").Picture} Picture */
/**
 * A whole picture. `content` is its file, without which no region can be marked.
 * @typedef {{ shape: Api.Asked<Api.Query>, picture: Picture, outlines: Api.Outline[], content?: string }} Source
 */

/** @type {Loader<Source>} */
const source = new Loader();
/** @type {Loader<Api.Outline[]>} */
const inRegion = new Loader();
/** The browser may refuse to store a file. @type {Map<string, File>} */
const chosen = new Map();

/** Numbers in the URL are parted by `_`, and lists of them by `*`, since those need no escapes. @param {string} text */
const numbersIn = (text) => text.split("_").map(Number.parseFloat).filter(Number.isFinite);
/** @param {Curve[]} strokes */
export const strokesText = (strokes) => strokes.map((points) => points.flat().join("_")).join("*");
export const strokes = () =>
  state.strokes
    .split("*")
    .map((text) => pairs(numbersIn(text)))
    .filter((points) => points.length > 1);

/** @returns {Api.Region | undefined} */
export function region() {
  const [x, y, width, height] = numbersIn(state.region);
  return width > 0 && height > 0 ? { x, y, width, height } : undefined;
}

/** The points from a start, for so many steps either way round. @param {Curve} curve @param {number} start @param {number} steps */
export const stretchOf = (curve, start, steps) =>
  Array.from({ length: Math.min(Math.abs(steps), curve.length) + 1 }, (_, step) => {
    return curve.at(Math.trunc(start + Math.sign(steps) * step) % curve.length) ?? [];
  });

/** @param {Api.Outline[]} outlines */
export function stretch(outlines) {
  const [number, start, steps] = numbersIn(state.stretch);
  const isTraced = state.mode === "part" && outlines[number] && steps;
  return isTraced ? stretchOf(curveOf(outlines[number]), start, steps) : undefined;
}

export const isDrawing = () => state.by !== "picture";
export const hasPicture = () => Boolean(state.id || state.file || state.picture);

/** `part` mode ends with its traced stretch. @param {import("../state.js").State} place */
export const notAsPart = ({ mode }) => ({ mode: mode === "part" ? "auto" : mode, stretch: "" });

/** @param {Partial<import("../state.js").State>} changes */
function searchBy(changes) {
  const place = lastPlaceIn("search");
  // A link's marks belong to its file, if that is the one that has now been chosen.
  const isAwaited = changes.file && changes.file === place.file && source.error;
  if (isAwaited) source.clear();
  go(isAwaited ? place : { ...place, ...NO_PICTURE, ...notAsPart(place), by: "picture", ...changes });
  scrollTo(0, 0);
}

/** URL-safe base64, after its length, which shows if a program has cut the link short. @param {string} base64 */
function linkable(base64) {
  const text = base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return `${text.length}.${text}`;
}

/** @param {string} linked */
function fromLink(linked) {
  const [length, text] = linked.split(".");
  if (text?.length !== Number(length))
    throw new Failure("LINK_CUT", "The link is incomplete: its picture is cut short.");
  return text.replaceAll("-", "+").replaceAll("_", "/");
}

/** @param {string} id */
export const searchByStored = (id) => searchBy({ id });

/** @param {File} file */
export async function searchByFile(file) {
  const content = file.size <= MAX_LINKED_BYTES && (await base64Of(file).catch(() => ""));
  if (content) return searchBy({ name: file.name, picture: linkable(content) });
  const key = `${file.size}-${await checksumOf(file)}`;
  chosen.set(key, file);
  searchBy({ name: file.name, file: key });
  if (file.size > MAX_IMAGE_BYTES) return;
  await storage.save("queries", new Map([[key, { key, file, time: Date.now() }]]));
  /** @type {{ key: string, time: number }[]} */
  const kept = await storage.readAll("queries");
  const oldest = kept.sort((one, other) => other.time - one.time).slice(FILES_KEPT);
  storage.remove(
    "queries",
    oldest.map((one) => one.key),
  );
}

/** FNV-1a, since a page that is served without TLS has no `crypto.subtle`. @param {File} file */
async function checksumOf(file) {
  const content = await file
    .slice(0, MAX_IMAGE_BYTES)
    .arrayBuffer()
    .catch(() => new ArrayBuffer(0));
  const sum = new Uint8Array(content).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 0x811c9dc5);
  return (sum >>> 0).toString(36);
}

/** @param {import("../state.js").State} place */
async function contentOf({ picture, file, name }) {
  if (picture) return fromLink(picture);
  const found = chosen.get(file) ?? (await storage.read("queries", file))?.file;
  if (found) return base64Of(found);
  throw new Failure(
    "FILE_ELSEWHERE",
    `“${name}” was too large to travel in the link. Choose or drop that file to go on.`,
  );
}

/** @param {AbortSignal} signal @returns {Promise<Source>} */
async function loadSource(signal) {
  const { id, from, collection } = state;
  if (id) {
    const shape = { id, id_collection: from || collection };
    const [{ picture, file }, { outlines }] = await Promise.all([
      storedImage(shape.id_collection, id, { with_original: true, signal }),
      call("Inspect", { query: shape }, { signal }),
    ]);
    return { shape, picture, outlines: onPage(outlines), content: file };
  }
  const content = await contentOf(state);
  const inspected = await call("Inspect", { query: { image: content } }, { signal });
  const picture = (await decoded(content, inspected)) ?? silhouette(inspected);
  // GeoJSON has no pixels, and so no EOAC.
  const pixels = inspected.eoac.length ? content : undefined;
  return { shape: { image: content }, picture, outlines: onPage(inspected.outlines), content: pixels };
}

/**
 * What is known of the query so far.
 * @typedef {object} Query
 * @property {unknown} key It differs whenever the shape does.
 * @property {Api.Outline[]} outlines
 * @property {Api.Asked<Api.Query>} [shape] What to send, once that is known.
 * @property {Picture} [picture]
 * @property {Source} [source]
 * @property {boolean} [isLoading]
 * @property {Failure} [error]
 */

/** @returns {Query} */
function drawingQuery() {
  const drawn = strokes();
  if (!drawn.length) return { key: "", outlines: [] };
  const shape = { strokes: { strokes: drawn.map((points) => ({ xy: points.flat() })) } };
  /** @type {Picture} */
  const picture = { strokes: drawn, frame: boundsOf(drawn.flat()), background: "on-light" };
  return { key: state.strokes, outlines: [], shape, picture };
}

/** @returns {Query} */
export function currentQuery() {
  if (isDrawing()) return drawingQuery();
  if (!hasPicture()) return { key: "", outlines: [] };
  const whole = [state.id && (state.from || state.collection), state.id, state.file, state.picture];
  const key = [...whole, state.region, state.outline, state.stretch];
  const loaded = source.ask(whole, loadSource);
  if (!loaded) return { key, outlines: [], isLoading: source.isLoading, error: source.error };
  const known = { key, source: loaded, picture: loaded.picture };
  const box = loaded.content && region();
  const shape = box ? { image: loaded.content, region: box } : loaded.shape;
  const outlines = box
    ? inRegion.ask([whole, box], async (signal) =>
        onPage((await call("Inspect", { query: shape }, { signal })).outlines),
      )
    : loaded.outlines;
  if (!outlines) return { ...known, outlines: [], isLoading: inRegion.isLoading, error: inRegion.error };
  const piece = stretch(outlines);
  if (piece) return { ...known, outlines, shape: { polygon: { xy: piece.flat() } } };
  return { ...known, outlines, shape: outlines[state.outline] ? { ...shape, outline: state.outline } : shape };
}
