// Make changes, and follow each until the indexer has applied it. No call waits, so none can time out.
import { newId, redraw } from "../state.js";
import { plural } from "../view/dom.js";
import { refreshAfterWrite } from "./freshness.js";
import { asFailure, call, pause } from "./requests.js";

export const MAX_BATCH_ITEMS = 1000;
const FIRST_POLL_MS = 50;
const MAX_POLL_MS = 1000;
const DONE_SHOWN_MS = 8000;

/**
 * Wait until any of some writes is applied or has failed, and give the states of all.
 * @param {number[]} write_ids
 */
export async function nextOutcomes(write_ids) {
  for (let wait = FIRST_POLL_MS; ; wait = Math.min(1.5 * wait, MAX_POLL_MS)) {
    await pause(wait);
    const { writes } = await call("GetWrites", { write_ids });
    if (writes.some((one) => one.state !== "pending")) return writes;
  }
}

/**
 * A deletion, an edit or a new collection, as the user is told of it.
 * @typedef {object} Change
 * @property {"delete" | "edit" | "create"} kind
 * @property {string} collection
 * @property {string[]} ids
 * @property {string} subject
 * @property {"sending" | "pending" | "applied" | "failed"} state
 * @property {string} [error]
 */

/** @type {Set<Change>} */
export const changes = new Set();
/** The images that the user has deleted, each as its collection and id. @type {Set<string>} */
export const deleted = new Set();
/** @param {string} collection @param {string} id */
export const pathOf = (collection, id) => `${collection}/${id}`;

/** @param {Change} change */
export const isUnderWay = ({ state }) => state === "sending" || state === "pending";
/** @param {Change["kind"]} kind @param {string} collection @param {string} id */
export const lastChange = (kind, collection, id) =>
  [...changes].findLast((one) => one.kind === kind && one.collection === collection && one.ids.includes(id));

/** @param {string} collection @param {string} id */
export function isBeingDeleted(collection, id) {
  const change = lastChange("delete", collection, id);
  return Boolean(change && isUnderWay(change));
}

/** @param {Change} change */
export function dismiss(change) {
  changes.delete(change);
  redraw();
}

/** @param {Omit<Change, "state">} about @param {() => Promise<Api.Write[]>} send */
async function make(about, send) {
  /** @type {Change} */
  const change = { ...about, state: "sending" };
  changes.add(change);
  redraw();
  try {
    const writes = new Map((await send()).map((one) => [one.write_id, one]));
    change.state = "pending";
    redraw();
    const pending = () => [...writes.keys()].filter((key) => writes.get(key)?.state === "pending");
    while (pending().length) {
      for (const one of await nextOutcomes(pending().slice(0, MAX_BATCH_ITEMS))) writes.set(one.write_id, one);
    }
    await refreshAfterWrite({ hasArrivals: false });
    for (const [at, { error }] of [...writes.values()].entries()) {
      if (error) change.error ??= writes.size > 1 ? `${change.ids[at]}: ${error.message}` : error.message;
      else if (change.kind === "delete") deleted.add(pathOf(change.collection, change.ids[at]));
    }
  } catch (error) {
    change.error = asFailure(error).message;
  }
  change.state = change.error ? "failed" : "applied";
  if (!change.error) setTimeout(dismiss, DONE_SHOWN_MS, change);
  redraw();
  return !change.error;
}

/** @param {string} collection @param {string[]} ids @param {string} [kept] A copy that must still be there. */
export function deleteImages(collection, ids, kept) {
  const subject = ids.length === 1 ? ids[0] : plural(ids.length, "image");
  return make({ kind: "delete", collection, ids, subject }, async () => {
    if (kept !== undefined) await call("Get", { collection, id: kept });
    const writes = [];
    for (let start = 0; start < ids.length; start += MAX_BATCH_ITEMS) {
      const some = ids.slice(start, start + MAX_BATCH_ITEMS);
      writes.push(...(await call("Delete", { collection, ids: some, request_id: newId() })).writes);
    }
    return writes;
  });
}

/** @param {string} collection @param {string} id @param {Api.Metadata} metadata A null removes its name. */
export const updateMetadata = (collection, id, metadata) =>
  make({ kind: "edit", collection, ids: [id], subject: id }, async () => {
    const request = { collection, updates: [{ id, metadata }], request_id: newId() };
    return (await call("UpdateMetadata", request)).writes;
  });

/** @param {string} collection */
export const createCollection = (collection) =>
  make({ kind: "create", collection, ids: [collection], subject: collection }, async () => {
    return (await call("CreateCollection", { collection, request_id: newId() })).writes;
  });
