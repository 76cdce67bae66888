// The search screen: a query, its options, and the hits.
import { call } from "./api.js";
import { openDetail } from "./detail.js";
import { byId, count, html, notice, plural, show } from "./dom.js";
import { hasPicture, marked, startMarking, useFile, useStored } from "./marking.js";
import { grid } from "./pictures.js";
import { drawn, startSketch } from "./sketch.js";

const HITS = 48;
const SAMPLES = 18;
const MODES = { MODE_OBJECT: "one outline", MODE_FIGURE: "the whole figure", MODE_PART: "part of an outline", MODE_EDGES: "edges" };
// The other modes have every ranking.
const RANKINGS_OF = { MODE_FIGURE: ["RANKING_MEDIAN", "RANKING_ELASTIC"], MODE_PART: [], MODE_EDGES: [] };
const form = byId("options");
const isDrawing = () => document.querySelector("[name=source]:checked").value === "drawing";

// Someone who draws a heart wants hearts before faces with hearts for eyes, so a drawing is a whole figure.
function chosenMode(query) {
  const { mode, ranking } = form.elements;
  const isWhole = query.strokes && mode.value === "MODE_UNSPECIFIED" && RANKINGS_OF.MODE_FIGURE.includes(ranking.value);
  return isWhole ? "MODE_FIGURE" : mode.value;
}

function options(mode) {
  const { ranking, rotation, threshold, mirror, filter } = form.elements;
  for (const choice of ranking.options) choice.disabled = RANKINGS_OF[form.elements.mode.value]?.includes(choice.value) === false;
  ranking.disabled = RANKINGS_OF[mode]?.length === 0;
  return {
    mode,
    ranking: RANKINGS_OF[mode]?.includes(ranking.value) === false ? "RANKING_MEDIAN" : ranking.value,
    max_rotation: rotation.valueAsNumber,
    min_score: threshold.valueAsNumber || undefined,
    no_mirror: !mirror.checked,
    filter: filter.value,
  };
}

async function invitation(signal) {
  const { images } = await call("List", { page_size: SAMPLES }, signal);
  if (!images.length) return notice("This collection is empty", "Add images under Browse, or index a folder with “shapeseek up DIR”.");
  const samples = grid(images.map(({ id }) => ({ id, open: () => searchForStored(id) })));
  return [notice("Draw a shape, or drop a picture anywhere", "Size, angle and colour make no difference."), html("h2", {}, "Or start from one of these"), samples];
}

export function search(k = HITS) {
  const drawing = isDrawing();
  for (const id of ["drawing-stage", "undo", "clear"]) byId(id).hidden = !drawing;
  for (const id of ["picture-stage", "choose"]) byId(id).hidden = drawing;
  byId("marking").hidden = drawing || !hasPicture();
  byId("stage-hint").textContent = drawing
    ? "Results follow each stroke. Gaps do no harm."
    : hasPicture() ? "Click an outline to use it alone, or drag." : "PNG, JPEG, SVG, WebP, TIFF and more.";

  const asked = drawing ? drawn() && { query: drawn() } : hasPicture() && marked();
  if (!asked) describe(null);
  return show(byId("results"), (signal) => (asked ? hits(asked, k, signal) : invitation(signal)));
}

async function hits(asked, k, signal) {
  let request, reply;
  try {
    const { query, mode } = await asked;
    request = { query, k, ...options(mode ?? chosenMode(query)) };
    reply = await call("Search", request, signal);
  } finally {
    if (!signal.aborted) describe(reply);
  }
  if (!reply.hits.length) return notice("Nothing matches", "Lower the least score, or loosen the filter.");
  const opener = (hit) => () => openDetail(hit.id, { hit, request, mode: reply.mode });
  const tiles = grid(reply.hits.map((hit) => ({ id: hit.id, score: hit.match.score, open: opener(hit) })));
  const more = html("button", { class: "more", click: () => search(k + HITS) }, "Show more");
  return reply.hits.length < k ? tiles : [tiles, more];
}

function describe(reply) {
  byId("found").textContent = reply ? `${plural(reply.hits.length, "result")}, by ${MODES[reply.mode]}` : "Find images by shape";
  const stages = reply && { outlining: reply.timings.describe_ms, narrowing: reply.timings.prefilter_ms, ranking: reply.timings.rank_ms };
  byId("timings").textContent = reply
    ? `${count(reply.candidates.stored)} ${reply.mode === "MODE_EDGES" ? "pictures" : "outlines"} in ${reply.timings.total_ms.toFixed(1)} ms: ` +
      Object.entries(stages).map(([name, ms]) => `${name} ${ms.toFixed(1)}`).join(", ")
    : "";
}

function byPicture(use, source) {
  location.hash = "search";
  document.querySelector("[name=source][value=picture]").checked = true;
  scrollTo(0, 0);
  use(source);
}

export const searchForFile = (file) => byPicture(useFile, file);
export const searchForStored = (id) => byPicture(useStored, id);

function labelSliders() {
  const { rotation, threshold } = form.elements;
  byId("rotation-text").value = { 0: "not at all", 180: "any way" }[rotation.value] ?? `up to ${rotation.value}°`;
  byId("threshold-text").value = threshold.valueAsNumber ? threshold.valueAsNumber.toFixed(2) : "none";
}

const again = () => search();
startSketch(again);
startMarking(again);
labelSliders();
byId("more").open = matchMedia("(min-width: 48.01rem)").matches;
byId("source").onchange = form.onchange = again;
form.oninput = (event) => (event.target.type === "search" && !event.target.value ? again() : labelSliders());
form.onsubmit = (event) => event.preventDefault();
byId("choose").onclick = () => byId("query-file").click();
byId("query-file").onchange = ({ target }) => {
  if (target.files.length) searchForFile(target.files[0]);
  target.value = "";
};
