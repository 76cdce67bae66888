// The drawing area.
import { go, state } from "../state.js";
import { button, element, fill, svg } from "../view/dom.js";
import { onDrag } from "../view/dragging.js";
import { distance } from "../view/geometry.js";
import { strokes, strokesText } from "./query.js";

const SIDE = 400;
// Nearer points add nothing to the shape, and would lengthen the link.
const MIN_STEP = 2;
const surface = element("sketch", SVGSVGElement);

/** @param {import("../view/geometry.js").Curve[]} drawn */
const setStrokes = (drawn) => go({ strokes: strokesText(drawn), page: 1 });
/** @param {number[]} point */
const onGrid = (point) => point.map((value) => Math.round(Math.max(0, Math.min(SIDE, value))));

export function drawSketch() {
  fill(surface, [state.strokes], () => strokes().map((points) => svg("polyline", { points: String(points) })));
  button("undo").disabled = !strokes().length;
}

onDrag(surface, (first) => {
  const points = [onGrid(first)];
  const line = surface.appendChild(svg("polyline"));
  return {
    move(point) {
      if (distance(onGrid(point), points[points.length - 1]) < MIN_STEP) return;
      points.push(onGrid(point));
      line.setAttribute("points", String(points));
    },
    end(isCancelled) {
      line.remove();
      // A tap adds a dot, such as an eye, but a dot alone is no drawing.
      if (points.length === 1 && strokes().length) points.push(points[0]);
      if (points.length > 1 && !isCancelled) setStrokes([...strokes(), points]);
    },
  };
});

button("undo").onclick = () => setStrokes(strokes().slice(0, -1));
addEventListener("keydown", ({ ctrlKey, metaKey, key, target }) => {
  const isTyping = target instanceof HTMLInputElement && ["search", "text"].includes(target.type);
  const isShown = button("undo").checkVisibility() && !document.querySelector("dialog[open]");
  if ((ctrlKey || metaKey) && key === "z" && isShown && !isTyping) button("undo").click();
});
