// Points, boxes and maps, in an image's pixels.

/** @typedef {number[]} Point */
/** @typedef {Point[]} Curve */
/** @typedef {Api.Region} Box */

/** @param {number[]} xy @returns {Curve} */
export const pairs = (xy) => Array.from({ length: xy.length >> 1 }, (_, at) => [xy[2 * at], xy[2 * at + 1]]);
/** @param {Api.Outline} outline */
export const curveOf = ({ polygon }) => pairs(polygon?.xy ?? []);
/** @param {Point} one @param {Point} other */
export const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);

/** @param {Point[]} points @returns {Box} */
export function boundsOf(points) {
  const [[x, right], [y, bottom]] = [0, 1].map((axis) =>
    points.reduce(
      ([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])],
      [Infinity, -Infinity],
    ),
  );
  return { x, y, width: right - x, height: bottom - y };
}

/** @param {Box} box */
export const sideOf = ({ width, height }) => Math.max(width, height);
/** @param {Box} box */
const areaOf = ({ width, height }) => width * height;

/** @param {Box} box @param {number} margin A share of the longer side. */
export function viewBoxOf(box, margin = 0) {
  const pad = margin * sideOf(box);
  return [box.x - pad, box.y - pad, box.width + 2 * pad, box.height + 2 * pad].join(" ");
}

/** The intersection over the union. @param {Box} one @param {Box} other */
export function overlapOf(one, other) {
  const width = Math.min(one.x + one.width, other.x + other.width) - Math.max(one.x, other.x);
  const height = Math.min(one.y + one.height, other.y + other.height) - Math.max(one.y, other.y);
  const shared = Math.max(width, 0) * Math.max(height, 0);
  return shared / (areaOf(one) + areaOf(other) - shared);
}

/** The number of a curve's point that is nearest to a place. @param {Curve} curve @param {Point} place */
export const nearestIn = (curve, place) =>
  curve.reduce((best, point, at) => (distance(point, place) < distance(curve[best], place) ? at : best), 0);

/** The map from a query to its hit. @param {Api.Match} match */
export const mapOfMatch = ({ mirrored, rotation, scale, translation_x, translation_y }) =>
  new DOMMatrix()
    .translate(translation_x, translation_y)
    .rotate(-rotation)
    .scale(mirrored ? -scale : scale, scale);

/** @param {number[]} homography Row by row. */
export const mapOfHomography = ([a, b, c, d, e, f, g, h, i]) =>
  new DOMMatrix([a, d, 0, g, b, e, 0, h, 0, 0, 1, 0, c, f, 0, i]);

/** @param {Curve} curve @param {DOMMatrix} map @returns {Curve} */
export const mapped = (curve, map) =>
  curve.map((point) => {
    const { x, y, w } = map.transformPoint({ x: point[0], y: point[1] });
    return [x / w, y / w];
  });

/** @param {Curve[]} curves */
export const pathThrough = (curves, isClosed = true) =>
  curves.map((one) => `M${one.join(" ")}${isClosed ? "Z" : ""}`).join("");

/** A closed curve with no step longer than `step`. @param {Curve} ring @param {number} step @returns {Curve} */
const densified = (ring, step) =>
  ring.flatMap(([x, y], at) => {
    const next = ring[(at + 1) % ring.length];
    const length = Math.ceil(distance([x, y], next) / step) || 1;
    return Array.from({ length }, (_, part) => [
      x + ((next[0] - x) * part) / length,
      y + ((next[1] - y) * part) / length,
    ]);
  });

/** The stretches of some closed curves that are further than `tolerance` from all of some others.
 * @param {Curve[]} rings @param {Curve[]} others @param {number} tolerance */
export function stretchesApart(rings, others, tolerance) {
  const cellOf = (/** @type {Point} */ point) => point.map((value) => Math.floor(value / tolerance));
  const cells = Map.groupBy(
    others.flatMap((ring) => densified(ring, tolerance / 2)),
    (point) => String(cellOf(point)),
  );
  const isMatched = (/** @type {Point} */ point) => {
    const [column, row] = cellOf(point);
    const around = [-1, 0, 1].flatMap((across) =>
      [-1, 0, 1].map((down) => cells.get(`${column + across},${row + down}`)),
    );
    return around.some((points) => points?.some((other) => distance(point, other) <= tolerance));
  };
  /** @type {Curve[]} */
  const stretches = [];
  for (const ring of rings) {
    stretches.push([]);
    for (const point of densified(ring, tolerance / 2)) {
      if (!isMatched(point)) stretches[stretches.length - 1].push(point);
      else if (stretches.at(-1)?.length) stretches.push([]);
    }
  }
  return stretches.filter(({ length }) => length > 1);
}
