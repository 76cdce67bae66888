// One image, enlarged; and, for a hit or a duplicate, how it matches.
import { Loader } from "../api/loader.js";
import { server } from "../api/requests.js";
import { deleteImages, isBeingDeleted, pathOf } from "../api/writes.js";
import { searchByStored } from "../search/query.js";
import { closeImage, state } from "../state.js";
import { confirmed } from "../view/confirm.js";
import { button, byId, element, fill, html, setOpen, setText } from "../view/dom.js";
import { showLoaded } from "../view/notices.js";
import { storedImage, thumbnail } from "../view/pictures.js";
import { breakable } from "../view/tiles.js";
import { overlay, sideBySide } from "./comparison.js";
import { facts } from "./facts.js";
import { drawMetadata, forgetMetadata } from "./metadata.js";
import { signatures } from "./signatures.js";

/** @typedef {import("./comparison.js").Pair} Pair */
/** @typedef {{ key: string, load: (signal: AbortSignal) => Promise<Pair> }} PendingPair */
/** How a screen's image matches, if it is a hit or a duplicate. @typedef {(id: string) => PendingPair | "loading" | undefined} PairSource */

const dialog = element("detail", HTMLDialogElement);
/** @type {Loader<{ record: Api.Image, panels: HTMLElement[], facts: HTMLElement, plots?: HTMLElement }>} */
const detail = new Loader();
let shownPath = "";

/** @param {PendingPair | undefined} pending @param {AbortSignal} signal */
async function load(pending, signal) {
  const { collection, open: id } = state;
  const [{ record, picture }, pair] = await Promise.all([
    storedImage(collection, id, { with_original: true, signal }),
    pending?.load(signal),
  ]);
  if (!pair) return { record, panels: [html("figure", {}, thumbnail(picture))], facts: facts(record) };
  const [laid, plots] = await Promise.all([
    overlay(collection, pair, picture, signal),
    signatures(collection, pair, signal),
  ]);
  return { record, panels: [...sideBySide(pair, picture), ...(laid ? [laid] : [])], facts: facts(record, pair), plots };
}

/** @param {PairSource | undefined} pairFor */
export function drawDetail(pairFor) {
  const { collection, open: id } = state;
  if (shownPath !== pathOf(collection, id)) {
    shownPath = pathOf(collection, id);
    detail.clear();
    forgetMetadata();
  }
  setOpen(dialog, Boolean(id));
  if (!id) return;
  const pending = pairFor?.(id);
  dialog.classList.toggle("compares", Boolean(pending));
  if (pending !== "loading") detail.ask(pending?.key ?? "", (signal) => load(pending, signal));
  const { last, error } = detail;
  const [isGone, isGoing] = [error?.reason === "IMAGE_NOT_FOUND", isBeingDeleted(collection, id)];
  fill(byId("detail-title"), [id], () => breakable(id));
  showLoaded(byId("detail-panels"), detail, ({ panels }) => panels);
  fill(byId("detail-facts"), [last], () => last?.facts);
  fill(byId("detail-plots"), [last], () => last?.plots);
  drawMetadata(collection, id);
  button("more-like").disabled = isGone;
  button("delete").hidden = !last || Boolean(last.record.source || server.isReadOnly || isGoing);
  setText(
    "detail-note",
    isGoing ? "Its deletion is under way." : last?.record.source ? "To remove it, remove its file." : "",
  );
}

button("detail-close").onclick = closeImage;
dialog.oncancel = (event) => {
  event.preventDefault();
  closeImage();
};
// Not a click, which also ends a selection of text that began inside, and a double click on a tile.
dialog.onmousedown = ({ target, clientX, clientY, detail: clicks }) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  const isOutside = clientX < left || clientX > right || clientY < top || clientY > bottom;
  if (target === dialog && isOutside && clicks === 1 && !dialog.querySelector("form")) closeImage();
};
button("more-like").onclick = () => searchByStored(state.open);
button("delete").onclick = async () => {
  const { collection, open: id } = state;
  if (!(await confirmed({ question: "Delete this image for good?", names: [id], action: "Delete" }))) return;
  deleteImages(collection, [id]);
  closeImage();
};
