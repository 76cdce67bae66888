// Draw how a query matches a hit: one laid on the other, their signatures, and the difference.
import { call } from "./api.js";
import { html, svg } from "./dom.js";
import { pairs, viewBoxOf } from "./pictures.js";

const STEPS = 256;
const MOST_LAID = 200;

const figure = (drawing, ...caption) => html("figure", {}, drawing, html("figcaption", {}, ...caption));
const key = () => [html("b", { class: "ours" }, "query"), " and ", html("b", { class: "theirs" }, "result")];

function laid(points, { mirrored, rotation, scale, translation_x, translation_y }) {
  const [cos, sin] = [Math.cos, Math.sin].map((wave) => scale * wave((rotation * Math.PI) / 180));
  return points
    .map(([x, y]) => [mirrored ? -x : x, y])
    .map(([x, y]) => [cos * x + sin * y + translation_x, cos * y - sin * x + translation_y]);
}

async function curves(query, mode, number, signal) {
  const { outlines } = await call("Inspect", { query }, signal);
  const chosen = ["MODE_FIGURE", "MODE_SKETCH"].includes(mode) ? outlines.filter(({ page }) => page === outlines[number].page) : [outlines[number]];
  return chosen.slice(0, MOST_LAID).map(({ polygon }) => pairs(polygon.xy));
}

export async function overlay({ hit, request: { query }, mode }, signal) {
  const isPart = mode === "MODE_PART";
  const strokes = query.strokes?.strokes;
  // These modes match open lines, as they were drawn.
  const lines = isPart ? [query.polygon ?? strokes?.[0]].filter(Boolean) : mode === "MODE_SKETCH" && strokes;
  const [ours, theirs] = await Promise.all([
    lines ? lines.map(({ xy }) => pairs(xy)) : curves(query, mode, hit.query_outline, signal),
    curves({ id: hit.id }, hit.covered != null && hit.label == null ? "MODE_FIGURE" : mode, hit.outline, signal),
  ]);
  const moved = ours.map((points) => laid(points, hit.match));
  const ends = isPart ? [[hit.stretch.start_x, hit.stretch.start_y], [hit.stretch.end_x, hit.stretch.end_y]] : [];
  const box = hit.difference_box;
  const drawing = svg(
    "svg",
    { class: "overlay", viewBox: viewBoxOf([...moved, ...theirs].flat()), role: "img", "aria-label": "The query laid on the result" },
    ...theirs.map((points) => svg("polygon", { class: "theirs", points })),
    ...moved.map((points) => svg(lines ? "polyline" : "polygon", { class: "ours", points })),
    ...(box ? [svg("rect", { class: "difference", ...box })] : []),
    ...ends.map((end) => svg("polyline", { class: "end", points: [end, end] })),
  );
  return figure(html("span", { class: "thumb" }, drawing), "The ", ...key(), box ? ", aligned. They differ most in the box" : ", aligned");
}

// Degrees from -180 to 180.
const wrapped = (steps) => ((((steps % STEPS) + 1.5 * STEPS) % STEPS) - STEPS / 2) * (360 / STEPS);

function plot(label, values, ...lines) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const pad = 0.08 * (high - low);
  const viewBox = `0 ${-high - pad} 127 ${high - low + 2 * pad}`;
  return svg("svg", { class: "plot", viewBox, preserveAspectRatio: "none", role: "img", "aria-label": label }, ...lines);
}

const along = (values) => values.map((value, at) => [at, -value]);

export async function signatures({ hit, request: { query, no_mirror, max_rotation } }, signal) {
  const pair = { first: { ...query, outline: hit.query_outline }, second: { id: hit.id, outline: hit.outline } };
  const reply = await call("Compare", { ...pair, no_mirror, max_rotation }, signal);
  const [first, second] = [reply.first_signature, reply.second_signature].map((text) => [...atob(text)].map((one) => one.charCodeAt()));
  let angle = wrapped(second[0]);
  const theirs = second.map((steps, at) => (angle += at && wrapped(steps - second[at - 1])));
  const apart = first.map((steps, at) => wrapped(steps - second[at]));
  const ours = theirs.map((value, at) => value + apart[at]);
  const [sizes, median] = [apart.map(Math.abs), (reply.median.distance * 180) / Math.PI];
  const top = Math.ceil(Math.max(...sizes, 10) / 10) * 10;
  const both = [svg("polyline", { class: "theirs", points: along(theirs) }), svg("polyline", { class: "ours", points: along(ours) })];
  const area = svg("polygon", { class: "area", points: [[0, 0], ...along(sizes), [127, 0]] });
  const level = svg("line", { class: "median", x1: 0, x2: 127, y1: -median, y2: -median });
  return html(
    "div",
    { class: "plots" },
    figure(plot("Both signatures", [...ours, ...theirs, -10, 10], ...both), "Turning angles round the ", ...key()),
    figure(plot("Their difference", [0, top], area, level), `Their difference, from 0 to ${top}°. Dashed: the median, ${median.toFixed(1)}°`),
  );
}
