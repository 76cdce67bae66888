// The drawing area.
import { byId, onDrag, svg } from "./dom.js";

const strokes = [];
let changed;

export const drawn = () => strokes.length > 0 && { strokes: { strokes: strokes.map((points) => ({ xy: points.flat() })) } };

function redraw() {
  byId("sketch").replaceChildren(...strokes.map((points) => svg("polyline", { points })));
  byId("undo").disabled = byId("clear").disabled = !strokes.length;
  changed();
}

export function startSketch(onChange) {
  changed = onChange;
  onDrag(byId("sketch"), (first) => {
    const points = [first];
    const line = byId("sketch").appendChild(svg("polyline"));
    return {
      move(point) {
        points.push(point);
        line.setAttribute("points", points);
      },
      end() {
        if (points.length > 1) strokes.push(points);
        redraw();
      },
    };
  });
  byId("undo").onclick = () => redraw(strokes.pop());
  byId("clear").onclick = () => redraw(strokes.splice(0));
  addEventListener("keydown", (event) => {
    const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z" && event.target.type !== "search";
    if (isUndo && byId("undo").checkVisibility()) byId("undo").click();
  });
}
