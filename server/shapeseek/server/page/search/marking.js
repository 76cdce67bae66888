// The query picture with its outlines, the part of it that the user marks, and the places where hits were found.
import { go, state } from "../state.js";
import { button, byId, element, fill, input, svg } from "../view/dom.js";
import { onDrag } from "../view/dragging.js";
import { boundsOf, curveOf, distance, nearestIn, sideOf, viewBoxOf } from "../view/geometry.js";
import { boxMark, layerOf } from "../view/pictures.js";
import { choicesFor, suits } from "./options.js";
import { currentQuery, hasPicture, NO_MARK, notAsPart, region, stretch, stretchOf } from "./query.js";

// In screen pixels. A shorter drag is a click, and a finger that lands further from an outline means to scroll.
const MIN_DRAG = 6;
const FINGER_REACH = 24;
// As a share of the picture's longer side.
const LABEL_SIZE = 0.06;
const surface = element("picture", SVGSVGElement);

/** @typedef {import("./query.js").Query} Query */
/** @typedef {import("../view/geometry.js").Point} Point */
/** @typedef {{ show: (point: Point) => import("../view/dom.js").Child, result: () => Partial<import("../state.js").State> }} Marker */

/** Tracing is `part` mode, so the tool and the menu cannot disagree. @param {Query} query */
export function toolFor(query) {
  if (choicesFor(query).mode === "part") return "part";
  return state.tool === "region" && query.source?.content ? "region" : "object";
}

/** @param {number} number */
const choose = (number) => go({ outline: number === state.outline ? -1 : number, tool: "", page: 1 });

/** An object takes clicks anywhere inside it, so the smaller ones lie on top. @param {Api.Outline[]} outlines */
const handles = (outlines) =>
  [...outlines.entries()]
    .sort(([, one], [, other]) => other.area - one.area)
    .map(([number, outline]) =>
      svg("polygon", {
        class: "handle",
        points: String(curveOf(outline)),
        role: "button",
        tabindex: 0,
        "aria-label": `Outline ${number + 1}`,
        "aria-pressed": String(number === state.outline),
        "data-key": number,
        keydown: (/** @type {KeyboardEvent} */ event) => {
          if (!["Enter", " "].includes(event.key)) return;
          event.preventDefault();
          choose(number);
        },
      }),
    );

/** @param {Api.Region} box @param {number} number @param {number} size */
function placeMark(box, number, size) {
  const [x, y] = [box.x, box.y >= size ? box.y - size : box.y + box.height];
  return svg(
    "g",
    { class: "found", "data-place": number },
    boxMark("halo", box),
    boxMark("match", box),
    svg("rect", { class: "label", x, y, width: size * (number > 9 ? 1.4 : 1), height: size }),
    svg("text", { x: x + 0.25 * size, y: y + 0.78 * size, "font-size": 0.8 * size }, String(number)),
  );
}

/** @param {Query} query @param {import("./places.js").Place[]} places */
export function drawMarking(query, places) {
  const [{ picture, outlines, source }, tool] = [query, toolFor(query)];
  byId("tools").hidden = !picture;
  input(`tool-${tool}`).checked = true;
  input("tool-region").disabled = !source?.content;
  input("tool-part").disabled = !suits("part", query);
  button("unmark").disabled = !state.region && !state.stretch && state.outline < 0;
  surface.setAttribute("class", `${picture?.background ?? ""} ${places.length ? "has-places" : ""}`);
  fill(surface, [picture, JSON.stringify([query.key, outlines.length, places]), tool], () => {
    if (!picture) return [];
    surface.setAttribute("viewBox", viewBoxOf(picture.frame, 0.05));
    const piece = stretch(outlines);
    const size = LABEL_SIZE * sideOf(picture.frame);
    return [
      layerOf(picture),
      ...outlines.map((one, number) =>
        svg("polygon", { class: number === state.outline ? "chosen" : "outline", points: String(curveOf(one)) }),
      ),
      piece && svg("polyline", { class: "chosen", points: String(piece) }),
      source?.content && boxMark("region", region()),
      ...places.map(({ box }, at) => placeMark(box, at + 1, size)),
      ...(tool === "part" ? [] : handles(outlines)),
    ];
  });
}

/** @param {Point} first @param {Api.Region} frame @returns {Marker} */
function regionMarker(first, frame) {
  let box = boundsOf([first]);
  // Four digits place a box to well within a pixel of the screen.
  const decimals = Math.max(0, 3 - Math.floor(Math.log10(sideOf(frame))));
  return {
    show: (point) => boxMark("region", (box = boundsOf([first, point]))),
    result() {
      const numbers = [box.x, box.y, box.width, box.height].map((one) => one.toFixed(decimals));
      return { ...NO_MARK, region: numbers.join("_"), tool: "" };
    },
  };
}

/** Along the outline nearest the press, whichever way the pointer goes.
 * @param {Point} first @param {Api.Outline[]} outlines @param {number} reach @returns {Marker | undefined} */
function stretchMarker(first, outlines, reach) {
  const curves = outlines.map(curveOf);
  const starts = curves.map((curve) => nearestIn(curve, first));
  const nearest = curves.map((curve, at) => curve[starts[at]]);
  const number = nearestIn(nearest, first);
  if (!curves.length || distance(nearest[number], first) > reach) return undefined;
  const [curve, start, size] = [curves[number], starts[number], curves[number].length];
  let steps = 0;
  return {
    show(point) {
      const ahead = (((nearestIn(curve, point) - start - steps) % size) + size) % size;
      steps = Math.max(-size, Math.min(size, steps + (ahead > size / 2 ? ahead - size : ahead)));
      return svg("polyline", { class: "chosen", points: String(stretchOf(curve, start, steps)) });
    },
    result: () => ({ outline: -1, stretch: [number, start, steps].join("_") }),
  };
}

/** Whether the press that a click ends has moved, and so marked something. */
let hasDragged = false;

onDrag(surface, (first, { pointerType }) => {
  hasDragged = false;
  const query = currentQuery();
  const [tool, isFinger, zoom] = [toolFor(query), pointerType === "touch", surface.getScreenCTM()?.a ?? 1];
  if (!query.source || (tool === "object" && (isFinger || !query.source.content))) return undefined;
  const marker =
    tool === "part"
      ? stretchMarker(first, query.outlines, isFinger ? FINGER_REACH / zoom : Infinity)
      : regionMarker(first, query.source.picture.frame);
  if (!marker) return undefined;
  const shown = surface.appendChild(svg("g"));
  return {
    move(point) {
      hasDragged ||= distance(point, first) * zoom >= MIN_DRAG;
      fill(shown, [point], () => hasDragged && marker.show(point));
    },
    end(isCancelled) {
      shown.remove();
      if (hasDragged && !isCancelled) go({ ...marker.result(), page: 1 });
    },
  };
});

surface.onclick = ({ target }) => {
  const number = target instanceof SVGElement ? target.dataset.key : undefined;
  if (number && !hasDragged) choose(Number(number));
  else if (!hasPicture() || currentQuery().error?.reason === "FILE_ELSEWHERE") input("query-file").click();
};
for (const tool of ["object", "region"]) {
  input(`tool-${tool}`).onchange = () => go({ tool: tool === "region" ? tool : "", ...notAsPart(state) });
}
input("tool-part").onchange = () => go({ mode: "part", tool: "", outline: -1, page: 1 });
button("unmark").onclick = () => go({ ...NO_MARK, ...notAsPart(state), page: 1 });
