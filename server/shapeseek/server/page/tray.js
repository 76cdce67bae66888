// Tell, on every screen, of outages and of the user's own changes.
import { needsKey, server } from "./api/requests.js";
import { changes, dismiss, isUnderWay } from "./api/writes.js";
import { drawUploads } from "./uploads/progress.js";
import { byId, fill, html, plural, setText } from "./view/dom.js";

const WORDS = {
  delete: ["Deleting", "Deleted", "Could not delete"],
  edit: ["Saving the metadata of", "Saved the metadata of", "Could not save the metadata of"],
  create: ["Creating the collection", "Created the collection", "Could not create the collection"],
};

/** @param {import("./api/writes.js").Change} change */
export function changeText({ kind, subject, state, error }) {
  const [doing, done, failed] = WORDS[kind];
  if (state === "applied") return `${done} ${subject}.`;
  if (state === "failed") return `${failed} ${subject}. ${error}`;
  if (server.outage) return `${doing} ${subject}: waiting for the server.`;
  return `${doing} ${subject}${server.status?.indexer_running ? "…" : ": waiting for the indexer."}`;
}

function warning() {
  const { outage, status } = server;
  if (outage) return needsKey() ? "" : `${outage.message} The page goes on by itself when the server is back.`;
  if (!status?.pending_writes || status.indexer_running) return "";
  return `The indexer is not running. ${plural(status.pending_writes, "change")} will be applied when it starts.`;
}

export function drawTray() {
  setText("warning", warning());
  const told = [...changes];
  fill(byId("changes"), told.map(changeText), () =>
    told.map((change) => {
      const close = { class: "small", "aria-label": "Dismiss", click: () => dismiss(change) };
      const text = html("span", { class: change.error ? "problem" : "" }, changeText(change));
      return html("div", { class: "card bar" }, text, !isUnderWay(change) && html("button", close, "×"));
    }),
  );
  drawUploads();
}
