// The one upload queue. It outlives a reload, and never replaces an image unless the user has said so.
import { refreshAfterWrite } from "../api/freshness.js";
import { asFailure, call, Failure } from "../api/requests.js";
import { base64Of, MAX_IMAGE_BYTES, metadataOf } from "../api/values.js";
import { MAX_BATCH_ITEMS, nextOutcomes } from "../api/writes.js";
import { newId, redraw } from "../state.js";
import * as storage from "../storage.js";

// Each call costs the server a commit, so small files go together.
const BATCH_FILES = 32;
const BATCH_BYTES = 1 << 19;

/**
 * @typedef {object} Upload
 * @property {string} key
 * @property {number} order
 * @property {string} tab The tab that sends it.
 * @property {string} collection
 * @property {string} path The file's name, after those of any folders that were dropped with it.
 * @property {number} size
 * @property {"waiting" | "sent" | "added" | "clash" | "skipped" | "failed"} state
 * @property {string} batch The `request_id`. It is stored, so a batch that a reload cut short is not added twice.
 * @property {number} copy From 2, the number in its id that sets it apart from another of its name.
 * @property {boolean} replaces
 * @property {number} writeId
 * @property {string} [error]
 */

/** @type {Upload[]} */
export let uploads = [];
/** @type {Map<string, File>} */
const files = new Map();
const tab = newId();
let [isSending, isFollowing] = [false, false];

/** @param {Upload["state"][]} states */
export const uploadsThatAre = (...states) => uploads.filter(({ state }) => states.includes(state));
/** @param {Upload} upload */
export const idOf = ({ path, copy }) => (copy ? path.replace(/(?<=[^/])(\.[^./]*)?$/, ` (${copy})$1`) : path);

/** @param {Upload} upload @returns {Promise<File>} */
export async function fileOf({ key }) {
  const file = files.get(key) ?? (await storage.read("files", key));
  if (!file) throw new Failure("UNREADABLE_FILE", "The browser cannot read this, or did not keep it. Add it again.");
  return file;
}

/** @param {Upload[]} changed */
function record(changed) {
  const ended = changed.filter(({ state }) => ["added", "skipped", "failed"].includes(state)).map(({ key }) => key);
  for (const key of ended) files.delete(key);
  storage.save("uploads", new Map(changed.map((one) => [one.key, one])));
  storage.remove("files", ended);
  redraw();
}

/** @param {Upload[]} some */
function enqueue(some) {
  let [batch, room, bytes] = ["", 0, 0];
  for (const [at, upload] of some.entries()) {
    const isElsewhere = upload.collection !== some[at - 1]?.collection;
    if (!room || isElsewhere || bytes + upload.size > BATCH_BYTES) [batch, room, bytes] = [newId(), BATCH_FILES, 0];
    [room, bytes] = [room - 1, bytes + upload.size];
    Object.assign(upload, { batch, state: "waiting" });
  }
  record(some);
  sendWaiting();
}

/** @param {string} collection @param {import("./files.js").NamedFile[]} named */
export function addFiles(collection, named) {
  const paths = new Set(named.map(({ path }) => path));
  forget(uploadsThatAre("failed").filter((one) => one.collection === collection && paths.has(one.path)));
  if (!uploadsThatAre("waiting", "sent", "clash", "failed").length) forget(uploads);
  const first = Math.max(Date.now(), (uploads.at(-1)?.order ?? 0) + 1);
  const fresh = named.map(({ path, file }, at) => {
    const about = { key: newId(), order: first + at, tab, collection, path, size: file?.size ?? 0 };
    if (file) files.set(about.key, file);
    return /** @type {Upload} */ ({ ...about, state: "waiting", batch: "", copy: 0, replaces: false, writeId: 0 });
  });
  uploads = uploads.concat(fresh);
  enqueue(fresh);
  const sendable = fresh.filter(({ size }) => size <= MAX_IMAGE_BYTES);
  storage.save("files", new Map(sendable.map(({ key }) => [key, files.get(key)])));
}

/** @param {Upload[]} clashes @param {"both" | "replace" | "skip"} choice */
export function resolveClashes(clashes, choice) {
  const changes = { both: { copy: 2 }, replace: { replaces: true }, skip: { state: "skipped" } };
  for (const upload of clashes) Object.assign(upload, changes[choice]);
  (choice === "skip" ? record : enqueue)(clashes);
}

/** Give up the files that have not left yet. The first batch may have, so it goes on. */
export function cancelWaiting() {
  const waiting = uploadsThatAre("waiting");
  resolveClashes(
    waiting.filter(({ batch }) => batch !== waiting[0].batch),
    "skip",
  );
}

/** Take uploads that have ended off the list. @param {Upload[]} ended */
export function forget(ended) {
  const keys = new Set(ended.map(({ key }) => key));
  storage.remove("uploads", [...keys]);
  uploads = uploads.filter(({ key }) => !keys.has(key));
  redraw();
}

/** @param {Upload} upload @param {unknown} error */
const fail = (upload, error) => Object.assign(upload, { state: "failed", error: asFailure(error).message });

/** @param {unknown} error */
const inDoubt = (error) => new Failure("IN_DOUBT", `Whether it was added is not known. ${asFailure(error).message}`);

/** @param {Upload} upload */
async function itemFor(upload) {
  const item = { id: idOf(upload), image: await base64Of(await fileOf(upload)) };
  if (!upload.replaces) return { ...item, create_only: true };
  const metadata = await metadataOf(upload.collection, item.id).catch((error) => {
    if (error.reason !== "IMAGE_NOT_FOUND") throw error;
    return {};
  });
  return { ...item, metadata };
}

async function sendWaiting() {
  if (isSending) return;
  isSending = true;
  for (let waiting; (waiting = uploadsThatAre("waiting")).length;) {
    const { batch: request_id, collection } = waiting[0];
    const batch = waiting.filter((one) => one.batch === request_id);
    const items = [];
    for (const upload of batch) {
      try {
        items.push(await itemFor(upload));
      } catch (error) {
        fail(upload, error);
      }
    }
    const readable = batch.filter(({ state }) => state === "waiting");
    try {
      const { writes } = await call("Upsert", { collection, items, request_id });
      readable.forEach((upload, at) => Object.assign(upload, { state: "sent", writeId: writes[at].write_id }));
    } catch (error) {
      for (const upload of readable) fail(upload, asFailure(error).isTransient ? inDoubt(error) : error);
    }
    record(batch);
    followSent();
  }
  isSending = false;
}

/** @param {Upload} upload @param {Api.Write} write */
function settle(upload, { state, error }) {
  if (state === "applied") upload.state = "added";
  else if (error?.reason !== "ID_TAKEN") Object.assign(upload, { state: "failed", error: error?.message });
  else if (!upload.copy) upload.state = "clash";
  else enqueue([Object.assign(upload, { copy: upload.copy + 1 })]);
}

async function followSent() {
  if (isFollowing) return;
  isFollowing = true;
  for (let sent; (sent = uploadsThatAre("sent").slice(0, MAX_BATCH_ITEMS)).length;) {
    try {
      const writes = await nextOutcomes(sent.map(({ writeId }) => writeId));
      writes.forEach((write, at) => write.state !== "pending" && settle(sent[at], write));
    } catch (error) {
      for (const upload of sent) fail(upload, inDoubt(error));
    }
    record(sent.filter(({ state }) => state !== "sent"));
  }
  isFollowing = false;
  if (!uploadsThatAre("waiting").length) refreshAfterWrite({ hasArrivals: true });
}

/** @param {string} owner */
async function takeOver(owner) {
  /** @type {Upload[]} */
  const left = (await storage.readAll("uploads")).filter((/** @type {Upload} */ one) => one.tab === owner);
  // A list of nothing but successes has been seen, or needs no seeing.
  if (left.every(({ state }) => state === "added" || state === "skipped")) return forget(left);
  for (const upload of left) upload.tab = tab;
  uploads = uploads.concat(left).sort((one, other) => one.order - other.order);
  record(left);
  sendWaiting();
  followSent();
}

/** Go on with what a closed or reloaded tab has left. Each tab holds a lock of its name for as long as it lives. */
export async function resumeUploads() {
  navigator.locks?.request(tab, () => new Promise(() => {}));
  /** @type {Upload[]} */
  const stored = await storage.readAll("uploads");
  for (const owner of new Set(stored.map((one) => one.tab).filter((one) => one !== tab))) {
    // Without TLS there are no locks. Two tabs may then send one batch, which the server applies once.
    if (navigator.locks) navigator.locks.request(owner, () => takeOver(owner));
    else takeOver(owner);
  }
}
