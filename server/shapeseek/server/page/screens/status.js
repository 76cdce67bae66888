// The state of the server and its indexer, and the files that failed.
import { edition } from "../api/freshness.js";
import { Loader } from "../api/loader.js";
import { call, collectionNamed, server } from "../api/requests.js";
import { state } from "../state.js";
import { idOf, uploadsThatAre } from "../uploads/queue.js";
import { byId, count, fill, html, setText } from "../view/dom.js";
import { failureItem, failureNotice, moreButton, notice } from "../view/notices.js";

// The status does not count failed uploads, so their list is simply read again this often.
const RELOAD_MS = 10_000;

/** @typedef {{ collection: string, rows: string[][], hasMore: boolean }} Failures */
/** @type {Loader<Failures>[]} */
const [ofFolders, ofUploads] = [new Loader(), new Loader()];

/** During an outage the last figures may no longer be true, so none is shown. */
function figures() {
  const { status, outage } = server;
  if (outage || !status) return [["Server", outage?.reason === "NO_ANSWER" ? "No answer" : "Not ready"]];
  const { images = 0, outlines = 0, sources = [] } = collectionNamed(state.collection) ?? {};
  const lag = status.pending_writes ? `, for ${status.indexer_lag_seconds.toFixed(0)} s` : "";
  const answering = status.workers.filter((one) => one.answering).length;
  return [
    ["Server", "Running"],
    ["Indexer", status.indexer_running ? "Running" : "Not running"],
    ...(status.workers.length ? [["Workers answering", `${answering} of ${status.workers.length}`]] : []),
    ["Writes waiting", count(status.pending_writes) + lag],
    ["Images", count(images)],
    ["Outlines", count(outlines)],
    ["Folders", sources.join(", ") || "None"],
    ...(status.outdated_images ? [["To describe again", count(status.outdated_images)]] : []),
  ];
}

/** @param {boolean} uploads @param {AbortSignal} signal @returns {Promise<Failures>} */
async function loadFailures(uploads, signal) {
  const { collection, page } = state;
  const rows = [];
  let page_token = "";
  for (let number = 0; number < page && (page_token || !number); number++) {
    const reply = await call("ListFailedFiles", { collection, uploads, page_token }, { signal });
    rows.push(...reply.files.map(({ id, error }) => [id, error?.message ?? ""]));
    page_token = reply.next_page_token;
  }
  return { collection, rows, hasMore: Boolean(page_token) };
}

/** @param {string} id @param {Loader<Failures>} loader @param {string[][]} local Failures that the server may not know of. */
function drawFailures(id, { last, error, isLoading }, local) {
  const known = last?.collection === state.collection ? last : undefined;
  const rows = new Map([...(known?.rows ?? []), ...local].map(([name, cause]) => [name, cause]));
  byId(id).ariaBusy = String(isLoading && (!known || Boolean(server.outage)));
  fill(byId(id), [error, Boolean(known), known?.hasMore, JSON.stringify([...rows])], () => {
    if (error) return failureNotice(error);
    if (!known) return notice("Loading…");
    const items = [...rows].map(([name, cause]) => {
      const item = Object.assign(failureItem(name, cause), { tabIndex: -1 });
      item.dataset.key = `file/${name}`;
      return item;
    });
    const list = html("ul", { class: "rows card" }, items.length ? items : html("li", { class: "hint" }, "None."));
    return [list, known.hasMore && moreButton()];
  });
}

export function draw() {
  const { collection, page } = state;
  const shown = figures();
  fill(byId("figures"), [JSON.stringify(shown)], () =>
    shown.map(([name, text]) => html("div", { class: "card" }, html("dt", {}, name), html("dd", {}, text))),
  );
  setText("version", server.status ? `shapeseek ${server.status.version}` : "");
  const question = [collection, page, edition.any, collectionNamed(collection)?.failed_files];
  ofFolders.ask(question, (signal) => loadFailures(false, signal));
  ofUploads.ask([question, Math.floor(Date.now() / RELOAD_MS)], (signal) => loadFailures(true, signal));
  const local = uploadsThatAre("failed").filter((one) => one.collection === collection);
  drawFailures("failed-files", ofFolders, []);
  drawFailures(
    "failed-uploads",
    ofUploads,
    local.map((one) => [idOf(one), one.error ?? ""]),
  );
}
