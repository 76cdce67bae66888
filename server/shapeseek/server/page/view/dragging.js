// Follow one pointer from a press on an SVG, in that SVG's own coordinates.

/** @typedef {import("./geometry.js").Point} Point */
/**
 * @typedef {object} Drag
 * @property {(point: Point) => void} move
 * @property {(isCancelled: boolean) => void} end
 */

/**
 * `start` may decline a press, and a finger then scrolls the page as usual.
 * @param {SVGSVGElement} surface @param {(point: Point, press: PointerEvent) => Drag | undefined} start
 */
export function onDrag(surface, start) {
  let isDragging = false;
  /** @param {PointerEvent} event */
  const placeOf = ({ clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(surface.getScreenCTM()?.inverse());
    return [x, y];
  };
  surface.addEventListener("touchstart", (event) => isDragging && event.preventDefault(), { passive: false });
  surface.addEventListener("pointerdown", (press) => {
    const drag = press.button === 0 && press.isPrimary && start(placeOf(press), press);
    if (!drag) return;
    isDragging = true;
    const ended = new AbortController();
    /** @param {PointerEvent} event */
    const follow = (event) => {
      if (event.pointerId !== press.pointerId) return;
      if (event.type === "pointermove") return drag.move(placeOf(event));
      isDragging = false;
      ended.abort();
      drag.end(event.type === "pointercancel");
    };
    for (const type of /** @type {const} */ (["pointermove", "pointerup", "pointercancel"])) {
      addEventListener(type, follow, { signal: ended.signal });
    }
  });
}
