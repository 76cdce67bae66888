// Tell how the uploads stand, and ask what to do about names that are taken.
import { base64Of } from "../api/values.js";
import { button, byId, count, element, fill, html, plural, setText } from "../view/dom.js";
import { failureItem } from "../view/notices.js";
import { decoded, thumbnail } from "../view/pictures.js";
import { previewOf } from "../view/previews.js";
import { breakable } from "../view/tiles.js";
import { cancelWaiting, fileOf, forget, idOf, resolveClashes, uploads, uploadsThatAre } from "./queue.js";

const ROWS_SHOWN = 100;
const MAX_PREVIEW_BYTES = 2 << 20;

/** @typedef {import("./queue.js").Upload} Upload */

/** @param {Upload} upload */
function newPreview(upload) {
  const frame = html("span", { class: "thumb" });
  if (upload.size <= MAX_PREVIEW_BYTES) {
    const show = async () => {
      const picture = await decoded(await base64Of(await fileOf(upload)));
      if (picture) frame.replaceWith(thumbnail(picture));
    };
    show().catch(() => frame.classList.add("missing"));
  }
  return frame;
}

/** @param {Upload[]} clashes @param {string} key @param {string[]} labels */
function choices(clashes, key, labels) {
  const buttons = /** @type {const} */ (["both", "replace", "skip"]).map((choice, at) => {
    // The next row moves under the pointer, so a double click would answer for it too.
    const click = (/** @type {MouseEvent} */ { detail }) => detail <= 1 && resolveClashes(clashes, choice);
    return labels[at] && html("button", { class: "small", "data-key": `${key}/${choice}`, click }, labels[at]);
  });
  return html("div", { class: "bar" }, buttons);
}

/** @param {Upload} upload */
function clashItem(upload) {
  return html(
    "li",
    { class: "clash" },
    html("figure", {}, previewOf(upload.collection, upload.path), html("figcaption", {}, "stored")),
    html("figure", {}, newPreview(upload), html("figcaption", {}, "new")),
    html("strong", {}, breakable(upload.path)),
    choices([upload], upload.key, ["Keep both", "Replace", "Skip"]),
  );
}

/** @param {Upload[]} some @param {(upload: Upload) => HTMLElement} item */
function rows(some, item) {
  const unlisted = some.length - ROWS_SHOWN;
  const rest = unlisted > 0 && html("li", { class: "hint" }, `and ${count(unlisted)} more`);
  return some.length > 0 && html("ul", { class: "rows" }, some.slice(0, ROWS_SHOWN).map(item), rest);
}

/** @param {Upload[]} clashes */
function clashList(clashes) {
  if (!clashes.length) return [];
  const taken = clashes.length === 1 ? "This name is taken." : `These ${count(clashes.length)} names are taken.`;
  // New files of one name would only replace each other.
  const areDistinct = new Set(clashes.map(({ path }) => path)).size === clashes.length;
  const forAll = ["Keep all", areDistinct ? "Replace all" : "", "Skip all"];
  return [
    html("p", {}, `${taken} Replacing keeps the stored metadata.`),
    clashes.length > 1 && choices(clashes, "all", forAll),
    rows(clashes, clashItem),
  ];
}

function summary() {
  const places = [...new Set(uploads.map(({ collection }) => collection))].join(" and ");
  const others = {
    "to send": uploadsThatAre("waiting"),
    "with the server, waiting to be indexed": uploadsThatAre("sent"),
    "in place of a stored image": uploadsThatAre("added").filter(({ replaces }) => replaces),
    failed: uploadsThatAre("failed"),
    skipped: uploadsThatAre("skipped"),
  };
  const counts = Object.entries(others).flatMap(([words, { length }]) => (length ? [`${count(length)} ${words}`] : []));
  const [added, all] = [uploadsThatAre("added").length, plural(uploads.length, "file")];
  const isStarting = !added && uploadsThatAre("waiting", "sent").length;
  return [`${isStarting ? "Adding" : `Added ${count(added)} of`} ${all} to ${places}`, counts.join(", ")];
}

export function drawUploads() {
  byId("uploads").hidden = !uploads.length;
  const [unfinished, clashes] = [uploadsThatAre("waiting", "sent"), uploadsThatAre("clash")];
  const [title, counts] = summary();
  setText("uploads-title", title);
  setText("uploads-counts", counts);
  const progress = { max: uploads.length || 1, value: uploads.length - unfinished.length, hidden: !unfinished.length };
  Object.assign(element("uploads-progress", HTMLProgressElement), progress);
  button("uploads-cancel").hidden = new Set(uploadsThatAre("waiting").map(({ batch }) => batch)).size < 2;
  button("uploads-close").hidden = unfinished.length + clashes.length > 0;
  fill(byId("clashes"), clashes, () => clashList(clashes));
  const noted = [...uploadsThatAre("failed"), ...uploadsThatAre("added").filter(({ copy }) => copy)];
  fill(byId("uploads-notes"), noted, () =>
    rows(noted, (one) => failureItem(one.path, one.error ?? `Added as ${idOf(one)}`)),
  );
}

button("uploads-cancel").onclick = cancelWaiting;
button("uploads-close").onclick = () => forget(uploads);
