// Grids of stored images.
import { changes, isBeingDeleted, isUnderWay } from "../api/writes.js";
import { html } from "./dom.js";
import { previewOf } from "./previews.js";

/**
 * @typedef {object} Tile
 * @property {string} id
 * @property {() => void} open
 * @property {number} [score]
 * @property {boolean} [isGone]
 * @property {number} [place] The number of its box on the query.
 * @property {import("./dom.js").Child[]} [marks]
 * @property {import("./dom.js").Content} [below]
 */

/** A grid must be drawn again when this changes. */
export const pendingDeletions = () =>
  JSON.stringify([...changes].filter((one) => one.kind === "delete" && isUnderWay(one)).map(({ ids }) => ids));

/** A long name breaks after its punctuation, or before its extension, rather than within a word. @param {string} name */
export const breakable = (name) => name.split(/(?<=[_/])|(?=\.\w+$)/).flatMap((part) => [part, html("wbr")]);

/** @param {string} collection @param {Tile} about */
function tile(collection, { id, open, score, isGone, place, marks, below }) {
  const name = id.split("/").at(-1) || id;
  const [folder, scored] = [id.slice(0, -name.length), score?.toFixed(2)];
  const isGoing = isBeingDeleted(collection, id);
  const label = [id, scored && `score ${scored}`, place && `in box ${place}`, isGoing && "being deleted"];
  const attributes = { title: id, "aria-label": label.filter(Boolean).join(", "), "data-key": `tile/${id}` };
  return html(
    "li",
    {},
    html(
      "button",
      { class: isGoing ? "tile going" : "tile", "data-place": place, disabled: isGone, click: open, ...attributes },
      previewOf(collection, id, marks),
      place && html("b", { class: "place" }, String(place)),
      html(
        "span",
        { class: "caption" },
        html("span", { class: "name" }, breakable(name)),
        html("small", {}, isGoing ? "Deleting…" : folder),
        scored && html("b", {}, scored),
      ),
    ),
    below,
  );
}

/** The arrow keys move among the tiles. @param {string} collection @param {Tile[]} items */
export function grid(collection, items) {
  const list = html(
    "ul",
    { class: "grid" },
    items.map((one) => tile(collection, one)),
  );
  list.onkeydown = (event) => {
    const tiles = /** @type {HTMLElement[]} */ ([...list.querySelectorAll(".tile")]);
    const across = tiles.filter((one) => one.offsetTop === tiles[0].offsetTop).length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
    const at = tiles.findIndex((one) => one === event.target);
    // With Alt, an arrow is the browser's Back or Forward.
    if (!step || at < 0 || event.altKey || event.metaKey) return;
    event.preventDefault();
    tiles[at + step]?.focus();
  };
  return list;
}
