// The search screen: a query, its options, and the hits.
import { edition } from "../api/freshness.js";
import { Loader } from "../api/loader.js";
import { call, server } from "../api/requests.js";
import { drawMarking, toolFor } from "../search/marking.js";
import { alignmentLimits, choicesFor, drawOptions, modeNamed, requestOptions } from "../search/options.js";
import { boxesOf, isFound, placesOf } from "../search/places.js";
import {
  currentQuery,
  hasPicture,
  isDrawing,
  NO_PICTURE,
  notAsPart,
  searchByFile,
  searchByStored,
  strokes,
} from "../search/query.js";
import { drawSketch } from "../search/sketch.js";
import { go, state } from "../state.js";
import { button, byId, fill, html, input, onFilesChosen, plural, setText } from "../view/dom.js";
import { failureNotice, moreButton, notice, showLoaded } from "../view/notices.js";
import { boxMark } from "../view/pictures.js";
import { grid, pendingDeletions } from "../view/tiles.js";

const PAGE_SIZE = 48;
const MAX_PAGES = 20;
const SAMPLES = 18;

/** @typedef {import("../search/query.js").Query} Query */
/** @typedef {{ question: string, query: Query, collection: string, pages: Api.SearchResponse[] }} Found */

/** @type {Loader<Found>} */
const results = new Loader();
/** @type {Loader<{ collection: string, ids: string[] }>} */
const samples = new Loader();

/** @param {Found} found */
const hitsOf = ({ pages }) => pages.flatMap(({ hits }) => hits);
/** @param {Api.SearchResponse[]} pages */
const mayHaveMore = (pages) => pages.length < MAX_PAGES && pages.every(({ hits }) => hits.length === PAGE_SIZE);

/** What the user must do before a query can be searched, if anything. @param {Query} query @returns {[string, string] | undefined} */
function nextStep(query) {
  if (!query.shape || choicesFor(query).mode !== "part") return undefined;
  if (!isDrawing()) return query.shape.polygon ? undefined : ["Trace a part", "Drag along an outline of the picture."];
  return strokes().length > 1
    ? ["A part is one stroke", "Undo the others, or choose another kind of match."]
    : undefined;
}

/** Ask for the hits. Pages that are here already stay as they are. @param {Query} query */
function search(query) {
  const [options, wanted] = [requestOptions(query), state.page];
  const question = JSON.stringify([query.key, options, edition.any]);
  return results.ask([question, wanted], async (signal) => {
    const pages = results.last?.question === question ? results.last.pages.slice(0, wanted) : [];
    while (pages.length < wanted && mayHaveMore(pages)) {
      const request = { ...options, query: query.shape, k: PAGE_SIZE, offset: pages.length * PAGE_SIZE };
      pages.push(await call("Search", request, { signal }));
    }
    return { question, query, collection: options.collection, pages };
  });
}

/** @param {Found} found */
function hitList(found) {
  const hits = hitsOf(found);
  const places = placesOf(hits);
  if (!hits.length) {
    const limits = [state.score && "lower the minimum score", state.filter && "loosen the filter"].filter(Boolean);
    return notice(
      "Nothing matches",
      limits.length ? `Try to ${limits.join(", or ")}.` : "This collection has no such image.",
    );
  }
  const tiles = hits.map((hit) => {
    const place = places.findIndex(({ ids }) => ids.includes(hit.id)) + 1 || undefined;
    const boxes = isFound(hit) || hit.part ? boxesOf(hit).inStored.map((box) => boxMark("match", box)) : [];
    const marks = [...boxes, !hit.page && boxMark("difference", hit.difference_box)];
    return { id: hit.id, score: hit.match?.score, place, marks, open: () => go({ open: hit.id }) };
  });
  return [grid(found.collection, tiles), mayHaveMore(found.pages) && moreButton()];
}

/** @param {{ collection: string, ids: string[] }} some */
function invitation({ collection, ids }) {
  if (!ids.length) {
    return notice("This collection is empty", "Add images under Browse, or index a folder with “shapeseek up DIR”.");
  }
  return [
    notice("Draw a shape, or drop a picture anywhere", "Size and colour make no difference."),
    html("h2", {}, "Or start from one of these"),
    grid(
      collection,
      ids.map((id) => ({ id, open: () => searchByStored(id) })),
    ),
  ];
}

/** @param {import("../api/requests.js").Failure} error */
function explained(error) {
  if (error.reason === "FILE_ELSEWHERE") return notice("This link needs its picture", error.message);
  if (error.reason !== "NO_SHAPE_FOUND") return failureNotice(error);
  if (isDrawing()) return notice("No shape yet", "Go on drawing.");
  return notice("No shape found", `Nothing stands out from the background${state.region ? " in this region" : ""}.`);
}

/** Draws the hits, or what stands in their place, and gives those that belong to the query. @param {Query} query */
function drawResults(query) {
  const [container, step] = [byId("results"), nextStep(query)];
  if (query.isLoading) {
    container.ariaBusy = "true";
    if (!container.querySelector(".tile")) fill(container, [], () => notice("Loading…"));
    return undefined;
  }
  if (!query.shape || step) results.clear();
  const found = query.shape && !step ? search(query) : undefined;
  const error = query.error ?? results.error;
  container.ariaBusy = "false";
  if (error) fill(container, [error], () => explained(error));
  else if (step) fill(container, step, () => notice(...step));
  else if (query.shape) showLoaded(container, results, hitList, [pendingDeletions()]);
  else {
    const { collection } = state;
    samples.ask([collection, edition.any], async (signal) => {
      const { images } = await call("List", { collection, page_size: SAMPLES }, { signal });
      return { collection, ids: images.map(({ id }) => id) };
    });
    showLoaded(container, samples, invitation);
  }
  return found;
}

/** @param {Found | undefined} found */
function drawSummary(found) {
  const { mode = "", timings } = found?.pages[0] ?? {};
  const { label = "shape" } = modeNamed(mode) ?? {};
  setText(
    "found",
    found ? `${plural(hitsOf(found).length, "result")}: ${label.toLowerCase()}` : "Find images by shape",
  );
  if (!timings) return setText("timings", "");
  const stages = { describing: timings.describe_ms, retrieving: timings.prefilter_ms, ranking: timings.rank_ms };
  const times = Object.entries(stages).map(([name, ms]) => `${name} ${ms.toFixed(1)}`);
  setText("timings", `${timings.total_ms.toFixed(1)} ms: ${times.join(", ")}`);
}

/** @param {Query} query */
function hintFor(query) {
  if (isDrawing()) return "Results follow each stroke. Gaps do no harm.";
  if (!query.source) return "PNG, JPEG, SVG, WebP, TIFF and more.";
  const mayDrag = query.source.content && matchMedia("(pointer: fine)").matches;
  return {
    object: `Choose an object to use it alone${mayDrag ? ", or drag a box around it" : ""}.`,
    region: "Drag a box around what you are looking for.",
    part: "Drag along an outline to find shapes with that piece.",
  }[toolFor(query)];
}

export function draw() {
  const [query, drawing] = [currentQuery(), isDrawing()];
  input(drawing ? "by-drawing" : "by-picture").checked = true;
  for (const id of ["drawing-stage", "undo"]) byId(id).hidden = !drawing;
  for (const id of ["picture-stage", "choose"]) byId(id).hidden = drawing;
  button("clear").disabled = drawing ? !state.strokes : !hasPicture();
  const name = state.id ? `${state.id}${state.from && `, in ${state.from}`}` : state.name;
  setText(
    "query-name",
    drawing ? "" : `${name}${state.file && query.source ? " (too large to travel in a link)" : ""}`,
  );
  setText("picture-prompt", query.isLoading ? "Loading…" : "Drop or paste a picture");
  setText("stage-hint", hintFor(query));
  drawOptions(query);
  const found = drawResults(query);
  drawSummary(server.outage ? found : results.last);
  if (drawing) drawSketch();
  drawMarking(drawing ? { key: "", outlines: [] } : query, found && !drawing ? placesOf(hitsOf(found)) : []);
}

/** @type {import("../detail/dialog.js").PairSource} */
export function pairFor(id) {
  if (results.isLoading || currentQuery().isLoading) return "loading";
  const { query, pages = [] } = results.last ?? {};
  const page = pages.find(({ hits }) => hits.some((one) => one.id === id));
  const hit = page?.hits.find((one) => one.id === id);
  if (!query?.shape || !query.picture || !page || !hit) return undefined;
  const pair = {
    name: "query",
    shape: query.shape,
    picture: query.picture,
    hit,
    mode: page.mode,
    limits: alignmentLimits(),
  };
  return { key: JSON.stringify([query.key, hit.match]), load: async () => pair };
}

/** Light up a hit's box on the query while the hit is pointed at. @param {Event} event */
function highlight({ target }) {
  const place = target instanceof Element && target.closest(".tile")?.getAttribute("data-place");
  for (const box of document.querySelectorAll("#picture .found")) {
    box.classList.toggle("lit", box.getAttribute("data-place") === place);
  }
}

for (const type of ["pointerover", "pointerleave", "focusin"]) byId("results").addEventListener(type, highlight);
for (const by of ["drawing", "picture"]) input(`by-${by}`).onchange = () => go({ by, page: 1 });
button("clear").onclick = () => go(isDrawing() ? { strokes: "", page: 1 } : { ...NO_PICTURE, ...notAsPart(state) });
button("choose").onclick = () => input("query-file").click();
onFilesChosen("query-file", ([file]) => searchByFile(file));
