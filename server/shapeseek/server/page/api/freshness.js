// Decide when lists are read again. One that the user is looking at does not move because of another's write.
import { redraw, state } from "../state.js";
import { checkServerAfresh, collectionNamed } from "./requests.js";

/** A list is read again when its number rises. `arrivals` ignores the user's own deletions and edits. */
export const edition = { any: 0, arrivals: 0 };
let seen = "";

function contents() {
  const { images, outlines } = collectionNamed(state.collection) ?? {};
  return JSON.stringify([state.collection, images, outlines]);
}

/** Whether the collection has changed since the lists were read. */
export const isStale = () => seen !== contents();

export function refresh({ hasArrivals = true } = {}) {
  seen = contents();
  edition.any++;
  if (hasArrivals) edition.arrivals++;
  redraw();
}

/** Call this when a write of the user's own has been applied. @param {{ hasArrivals: boolean }} options */
export async function refreshAfterWrite(options) {
  await checkServerAfresh();
  refresh(options);
}
