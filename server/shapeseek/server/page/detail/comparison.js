// Draw how two shapes match: each by itself, and one laid on the other with their differences marked.
import { call } from "../api/requests.js";
import { boxesOf, liesInQuery } from "../search/places.js";
import { html, svg } from "../view/dom.js";
import {
  boundsOf,
  curveOf,
  mapOfHomography,
  mapOfMatch,
  mapped,
  pairs,
  pathThrough,
  sideOf,
  stretchesApart,
  viewBoxOf,
} from "../view/geometry.js";
import { boxMark, onPage, thumbnail } from "../view/pictures.js";

// An edge differs if the other shape has none within this share of the overlay's side.
const TOLERANCE = 0.015;
const SCENE_MARGIN = 0.25;

/** @typedef {import("../view/geometry.js").Curve} Curve */
/** @typedef {import("../view/pictures.js").Picture} Picture */
/**
 * A query, or another stored image, and its match with the image in the dialog.
 * @typedef {object} Pair
 * @property {string} name What the first shape is called in a sentence.
 * @property {string} [title]
 * @property {Api.Asked<Api.Query>} shape
 * @property {Picture} picture
 * @property {Partial<Api.Hit> & Pick<Api.Hit, "id" | "homography" | "instances">} hit
 * @property {string} mode
 * @property {{ max_rotation: number, no_mirror: boolean }} limits
 */

/** @param {Element} drawing @param {import("../view/dom.js").Content[]} caption */
export const figure = (drawing, ...caption) => html("figure", {}, drawing, html("figcaption", {}, ...caption));
/** @param {Pair} pair */
export const legend = ({ name }) => [
  html("b", { class: "ours" }, `the ${name}`),
  " and ",
  html("b", { class: "theirs" }, "this image"),
];

/** The two pictures, with the places where one was found in the other. @param {Pair} pair @param {Picture} stored */
export function sideBySide({ name, title, picture, shape, hit }, stored) {
  const { inQuery, inStored } = boxesOf(hit);
  const piece = shape.polygon && svg("polyline", { class: "chosen", points: String(shape.polygon.xy) });
  const ours = [piece, ...inQuery.map((box) => boxMark("match", box))];
  const theirs = [
    ...inStored.map((box) => boxMark("match", box)),
    !hit.page && boxMark("difference", hit.difference_box),
  ];
  return [
    figure(thumbnail(picture, ours), html("b", { class: "ours" }, `The ${name}`), title && `: ${title}`),
    figure(thumbnail(stored, theirs), html("b", { class: "theirs" }, "This image")),
  ];
}

/**
 * The outlines that took part in a match: all those of the matched one's figure, or that one alone.
 * @param {string} collection @param {Api.Asked<Api.Query>} query @param {number} number @param {boolean} isWhole @param {AbortSignal} signal
 */
async function curvesOf(collection, query, number, isWhole, signal) {
  const { outlines } = await call("Inspect", { collection, query }, { signal });
  const matched = outlines[number];
  if (!matched) return [];
  const isBeside = (/** @type {Api.Outline} */ one) => one.part === matched.part && one.filled === matched.filled;
  return (isWhole ? onPage(outlines.filter(isBeside), matched.page) : [matched]).map(curveOf);
}

/** The outlines of the contained shape, on the picture that contains it.
 * @param {string} collection @param {Pair} pair @param {Picture} stored @param {AbortSignal} signal */
async function sceneOverlay(collection, { shape, picture, hit }, stored, signal) {
  const { box, query_box, homography } = hit;
  if (!box || !query_box) return undefined;
  const isInQuery = liesInQuery(hit);
  if (hit.page && !isInQuery) return undefined;
  const curves = await curvesOf(collection, isInQuery ? { id: hit.id } : shape, 0, true, signal);
  const map = isInQuery ? mapOfHomography(homography).inverse() : mapOfHomography(homography);
  const path = svg("path", {
    class: isInQuery ? "theirs" : "ours",
    d: pathThrough(curves.map((one) => mapped(one, map))),
  });
  const drawing = thumbnail(isInQuery ? picture : stored, [path], viewBoxOf(isInQuery ? query_box : box, SCENE_MARGIN));
  drawing.classList.add("overlay");
  return figure(
    drawing,
    isInQuery ? "This image's outlines, where it was found" : "The query's outlines, where it was found",
  );
}

/** @param {string} collection @param {Pair} pair @param {Picture} stored @param {AbortSignal} signal */
export async function overlay(collection, pair, stored, signal) {
  const { shape, picture, hit, mode } = pair;
  if (hit.homography.length) return sceneOverlay(collection, pair, stored, signal);
  if (mode === "edges" || !hit.match) return undefined;
  const isWhole = ["figure", "sketch"].includes(mode) || (hit.covered !== undefined && hit.label === undefined);
  const open = shape.polygon?.xy ? [pairs(shape.polygon.xy)] : picture.strokes;
  const [own, theirs] = await Promise.all([
    open ?? curvesOf(collection, shape, hit.query_outline ?? 0, isWhole, signal),
    curvesOf(collection, { id: hit.id }, hit.outline ?? 0, isWhole, signal),
  ]);
  if (!own.length || !theirs.length) return undefined;
  const map = mapOfMatch(hit.match);
  const ours = own.map((curve) => mapped(curve, map));
  const bounds = boundsOf([...ours, ...theirs].flat());
  const tolerance = TOLERANCE * sideOf(bounds);
  // A drawing or a piece is not expected to have all of the other's edges.
  const differing = open
    ? []
    : [...stretchesApart(ours, theirs, tolerance), ...stretchesApart(theirs, ours, tolerance)];
  const { start_x, start_y, end_x, end_y } = hit.stretch ?? {};
  const ends = hit.stretch ? [`M${start_x} ${start_y}h0`, `M${end_x} ${end_y}h0`] : [];
  const drawing = svg(
    "svg",
    { viewBox: viewBoxOf(bounds, 0.02), role: "img", "aria-label": "One shape laid on the other" },
    svg("path", { class: "unmatched", d: pathThrough(differing, false) }),
    svg("path", { class: "theirs", d: pathThrough(theirs) }),
    svg("path", { class: "ours", d: pathThrough(ours, !open) }),
    boxMark("difference", hit.difference_box),
    ends.map((d) => svg("path", { class: "end", d })),
  );
  const marks = [
    differing.length > 0 && " Edges that only one has are highlighted.",
    hit.difference_box && " They differ most in the box.",
  ];
  return figure(html("span", { class: "thumb overlay" }, drawing), "Aligned: ", legend(pair), ".", marks);
}
