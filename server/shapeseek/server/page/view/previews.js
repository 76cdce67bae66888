// Load stored images' previews as they come into view.
import { edition } from "../api/freshness.js";
import { pathOf } from "../api/writes.js";
import { html } from "./dom.js";
import { storedImage, thumbnail } from "./pictures.js";

const PREVIEWS_KEPT = 2000;
// A browser has six connections to a server, and a search or the heartbeat must not wait for one.
const LOADS_AT_ONCE = 3;

/** @typedef {{ frame: HTMLElement, collection: string, id: string, marks: import("./dom.js").Child[] }} Wanted */
/** @type {Map<string, { picture: import("./pictures.js").Picture, edition: number }>} */
const previews = new Map();
/** @type {WeakMap<Element, Wanted>} */
const wantedBy = new WeakMap();
/** @type {Wanted[]} */
const queue = [];
let loading = 0;

const inView = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      const wanted = isIntersecting && wantedBy.get(target);
      if (wanted || !target.isConnected) inView.unobserve(target);
      if (wanted) queue.push(wanted);
      if (wanted && loading < LOADS_AT_ONCE) loadQueued();
    }
  },
  { rootMargin: "400px" },
);

async function loadQueued() {
  loading++;
  for (let wanted; (wanted = queue.shift());) {
    if (!wanted.frame.isConnected) continue;
    try {
      const { arrivals } = edition;
      const { picture } = await storedImage(wanted.collection, wanted.id);
      if (previews.size >= PREVIEWS_KEPT) previews.clear();
      previews.set(pathOf(wanted.collection, wanted.id), { picture, edition: arrivals });
      paint(wanted);
    } catch {
      wanted.frame.classList.add("missing");
    }
  }
  loading--;
}

/** Says whether the preview is up to date. An older one is shown meanwhile. @param {Wanted} wanted */
function paint({ frame, collection, id, marks }) {
  const known = previews.get(pathOf(collection, id));
  if (!known) return false;
  const { className, children } = thumbnail(known.picture, marks);
  frame.className = className;
  frame.replaceChildren(...children);
  return known.edition === edition.arrivals;
}

/** @param {string} collection @param {string} id @param {import("./dom.js").Child[]} marks */
export function previewOf(collection, id, marks = []) {
  const wanted = { frame: html("span", { class: "thumb" }), collection, id, marks };
  if (!paint(wanted)) {
    wantedBy.set(wanted.frame, wanted);
    inView.observe(wanted.frame);
  }
  return wanted.frame;
}
