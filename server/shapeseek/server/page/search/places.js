// Find the places where one shape of a match lies inside the other's picture.
import { overlapOf } from "../view/geometry.js";

// A list boxes only the shapes that were really found, and not the likenesses below them.
const COPY_SCORE = 0.85;
// Boxes that overlap this much are one place.
const SAME_PLACE = 0.6;

/** @typedef {{ box: Api.Region, ids: string[] }} Place */
/** @typedef {Partial<Api.Hit> & Pick<Api.Hit, "instances">} Hit */

/** The contained shape is the one that has more of its edges matched. @param {Hit} hit */
export const liesInQuery = ({ query_box, covered = 0, query_covered = 0 }) =>
  Boolean(query_box) && covered > query_covered;

/** Every place of the contained shape, the best first, on the side that contains it. @param {Hit} hit */
export function boxesOf(hit) {
  const instances = hit.instances.length ? hit.instances : [hit];
  if (liesInQuery(hit)) return { inQuery: instances.flatMap(({ query_box }) => query_box ?? []), inStored: [] };
  // Only the first page is shown.
  return { inQuery: [], inStored: hit.page ? [] : instances.flatMap(({ box }) => box ?? []) };
}

/** @param {Api.Hit} hit */
export const isFound = ({ match }) => (match?.score ?? 0) >= COPY_SCORE;

/** The places in the query where stored shapes were found. @param {Api.Hit[]} hits */
export function placesOf(hits) {
  /** @type {Place[]} */
  const places = [];
  for (const hit of hits.filter(isFound)) {
    for (const box of boxesOf(hit).inQuery) {
      const same = places.find((one) => overlapOf(one.box, box) > SAME_PLACE);
      if (same) same.ids.push(hit.id);
      else places.push({ box, ids: [hit.id] });
    }
  }
  return places;
}
