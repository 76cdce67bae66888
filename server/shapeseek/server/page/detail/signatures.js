// Plot two outlines' signatures, and their difference.
import { call } from "../api/requests.js";
import { html, svg } from "../view/dom.js";
import { figure, legend } from "./comparison.js";

const STEPS = 256;
const LAST_SAMPLE = 127;

/** Degrees from -180 to 180. @param {number} steps */
const wrapped = (steps) => ((((steps % STEPS) + 1.5 * STEPS) % STEPS) - STEPS / 2) * (360 / STEPS);
/** @param {number[]} values */
const along = (values) => values.map((value, at) => `${at},${-value}`).join(" ");

/** @param {string} label @param {number[]} values @param {SVGElement[]} lines */
function plot(label, values, lines) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const pad = 0.08 * (high - low);
  const viewBox = `0 ${-high - pad} ${LAST_SAMPLE} ${high - low + 2 * pad}`;
  return svg("svg", { class: "plot", viewBox, preserveAspectRatio: "none", role: "img", "aria-label": label }, lines);
}

/** Only a match of whole outlines has them. @param {string} collection @param {import("./comparison.js").Pair} pair @param {AbortSignal} signal */
export async function signatures(collection, pair, signal) {
  const { shape, hit, mode, limits } = pair;
  if (!["object", "figure"].includes(mode) || hit.homography.length) return undefined;
  const shapes = { first: { ...shape, outline: hit.query_outline }, second: { id: hit.id, outline: hit.outline } };
  const reply = await call("Compare", { collection, ...shapes, ...limits }, { signal });
  if (!reply.median) return undefined;
  const [first, second] = [reply.first_signature, reply.second_signature].map((text) =>
    [...atob(text)].map((one) => one.charCodeAt(0)),
  );
  let angle = wrapped(second[0]);
  const theirs = second.map((steps, at) => (angle += at && wrapped(steps - second[at - 1])));
  const apart = first.map((steps, at) => wrapped(steps - second[at]));
  const ours = theirs.map((value, at) => value + apart[at]);
  const [sizes, median] = [apart.map(Math.abs), (reply.median.distance * 180) / Math.PI];
  const top = Math.ceil(Math.max(...sizes, 10) / 10) * 10;
  const both = [
    svg("polyline", { class: "theirs", points: along(theirs) }),
    svg("polyline", { class: "ours", points: along(ours) }),
  ];
  const area = svg("polygon", { class: "area", points: `0,0 ${along(sizes)} ${LAST_SAMPLE},0` });
  const level = svg("line", { class: "median", x1: 0, x2: LAST_SAMPLE, y1: -median, y2: -median });
  const scale = `Their difference, from 0 to ${top}°. Dashed: the median, ${median.toFixed(1)}°`;
  return html(
    "div",
    { class: "plots" },
    figure(plot("Both signatures", [...ours, ...theirs, -10, 10], both), "Turning angles round ", legend(pair)),
    figure(plot("Their difference", [0, top], [area, level]), scale),
  );
}
