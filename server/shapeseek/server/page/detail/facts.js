// An image's record, and how it matches, in words.
import { count, html } from "../view/dom.js";

// A smaller rotation is an error of the alignment.
const MIN_DEGREES = 2;

/** @param {number} rotation */
function rotationText(rotation) {
  const degrees = Math.round(Math.abs(rotation));
  if (degrees < MIN_DEGREES) return "";
  return degrees === 180 ? "180°" : `${degrees}° ${rotation < 0 ? "clockwise" : "counter-clockwise"}`;
}

/** @param {{ rotation: number, mirrored: boolean }} match */
export function turnText({ rotation, mirrored }) {
  return [mirrored && "mirrored", rotationText(rotation)].filter(Boolean).join(", ");
}

/** @param {number} number */
const rounded = (number) => count(Number(number.toPrecision(number < 1000 ? 3 : 6)));
/** @param {number} share */
const percent = (share) => `${Math.round(100 * share)}%`;

/** @param {import("./comparison.js").Pair} pair */
function matchRows({ name, hit: { match, covered, query_covered = 0, instances, page, part } }) {
  if (!match) return [];
  return [
    ["Score", match.score.toFixed(2)],
    [
      "Edges in common",
      covered === undefined ? "" : `${percent(query_covered)} of the ${name}, ${percent(covered)} of this`,
    ],
    ["Rotated", rotationText(match.rotation) || "no"],
    ["Mirrored", match.mirrored ? "yes" : "no"],
    ["Scale", match.scale ? `${rounded(Number((100 * match.scale).toPrecision(2)))}% of the ${name}` : ""],
    ["Found", instances.length > 1 ? `in ${count(instances.length)} places` : ""],
    ["Page", page ? count(page + 1) : ""],
    ["Part", part ? count(part) : ""],
  ];
}

/** Rows without text are left out. @param {string[][]} rows */
export const factList = (rows) =>
  html(
    "dl",
    { class: "facts" },
    rows.filter(([, text]) => text).flatMap(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]),
  );

/** @param {Api.Image} image @param {import("./comparison.js").Pair} [pair] */
export function facts({ width, height, real_width = 0, real_height = 0, unit, outline_count, source }, pair) {
  return factList([
    ...(pair ? matchRows(pair) : []),
    ["Size", `${rounded(width)} × ${rounded(height)}`],
    ["Real size", unit && real_width ? `${rounded(real_width)} × ${rounded(real_height)} ${unit}` : ""],
    ["Outlines", count(outline_count)],
    ["From", source ? `the folder ${source}` : "an upload"],
  ]);
}
