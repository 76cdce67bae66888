// Find the places in a query picture where stored shapes were found.
import { areaOf, overlapOf } from "../view/geometry.js";

// Only a shape that was really found is boxed, and not the likenesses below it.
const COPY_SCORE = 0.85;
// Boxes that overlap this much are one place.
const SAME_PLACE = 0.6;

/** @typedef {{ box: Api.Region, ids: string[] }} Place */

/** Every place where a hit's shape lies, the best first. @param {Pick<Api.Hit, "instances" | "box" | "query_box">} hit */
export const instancesOf = (hit) => (hit.instances.length ? hit.instances : [hit]);

/** @param {Api.Hit[]} hits @param {Api.Region} frame @returns {Place[]} */
export function placesOf(hits, frame) {
  /** @type {Place[]} */
  const places = [];
  for (const hit of hits.filter(({ match }) => (match?.score ?? 0) >= COPY_SCORE)) {
    for (const { query_box: box } of instancesOf(hit)) {
      // A box round the whole query says nothing. It is the query that was found, inside the hit.
      if (!box || areaOf(box) > SAME_PLACE * areaOf(frame)) continue;
      const same = places.find((one) => overlapOf(one.box, box) > SAME_PLACE);
      if (same) same.ids.push(hit.id);
      else places.push({ box, ids: [hit.id] });
    }
  }
  return places;
}
