// The search's options. One function decides which apply, and both the controls and the request follow it.
import { server } from "../api/requests.js";
import { go, state } from "../state.js";
import { byId, element, input, setField, setMenu, setText } from "../view/dom.js";
import { isDrawing } from "./query.js";

// These need outlines, which a photograph may lack.
const OUTLINE_MODES = ["object", "figure", "part", "sketch"];

/** @typedef {import("./query.js").Query} Query */

/** @param {string} mode */
export const modeNamed = (mode) => server.status?.modes.find((one) => one.mode === mode);

/** @param {Query} query */
const lacksOutlines = ({ source, shape, outlines }) => Boolean(source && shape && !outlines.length);

/** @param {string} mode @param {Query} query */
export function suits(mode, query) {
  const { source } = query;
  // It reads pixels, which a drawing and a polygon lack.
  if (mode === "edges") return !isDrawing() && (!source || Boolean(source.content ?? source.picture.href));
  return Boolean(modeNamed(mode)) && !(OUTLINE_MODES.includes(mode) && lacksOutlines(query));
}

/** The mode and the ranking that are used. A mode's first ranking is its default. @param {Query} query */
export function choicesFor(query) {
  const asked = modeNamed(state.mode) && suits(state.mode, query) ? state.mode : "auto";
  const mode = query.shape?.outline === undefined ? asked : "object";
  /** @type {string[]} */
  const rankings = (!lacksOutlines(query) && modeNamed(mode)?.rankings) || [];
  const ranking = rankings.includes(state.ranking) ? state.ranking : rankings[0];
  return { mode, ranking, rankings };
}

export const alignmentLimits = () => ({ max_rotation: state.rotation, no_mirror: !state.mirror });

/** Defaults are left out, so that the server chooses as it does for any caller. @param {Query} query */
export function requestOptions(query) {
  const { mode, ranking, rankings } = choicesFor(query);
  return {
    collection: state.collection,
    mode: mode === "auto" ? undefined : mode,
    ranking: ranking === rankings[0] ? undefined : ranking,
    min_score: state.score || undefined,
    filter: state.filter,
    ...alignmentLimits(),
  };
}

function labelSliders() {
  const [rotation, score] = ["rotation", "score"].map((id) => input(id).valueAsNumber);
  setText("rotation-text", { 0: "none", 180: "any" }[rotation] ?? `up to ${rotation}°`);
  setText("score-text", score ? score.toFixed(2) : "none");
}

/** @param {Query} query */
export function drawOptions(query) {
  const { mode, ranking, rankings } = choicesFor(query);
  const { modes = [], rankings: all = [] } = server.status ?? {};
  setMenu(
    "mode",
    modes.map((one) => ({ value: one.mode, label: one.label, disabled: !suits(one.mode, query) })),
    mode,
  );
  const offered = all
    .filter((one) => rankings.includes(one.ranking))
    .map((one) => ({ value: one.ranking, label: one.label }));
  const menu = setMenu(
    "ranking",
    offered.length > 1 ? offered : [{ value: "", label: "The best match" }],
    offered.length > 1 ? ranking : "",
  );
  menu.disabled = offered.length < 2;
  setField("rotation", state.rotation);
  setField("score", state.score);
  setField("filter", state.filter);
  input("mirror").checked = state.mirror;
  labelSliders();
  const changed = [
    mode !== "auto",
    ranking !== rankings[0],
    state.rotation < 180,
    state.score,
    !state.mirror,
    state.filter,
  ];
  const { length } = changed.filter(Boolean);
  setText("options-count", length ? `${length} set` : "");
  byId("options-reset").hidden = !length;
}

/** @param {Partial<import("../state.js").State>} changes */
const set = (changes) => go({ ...changes, page: 1 });
const [modeMenu, rankingMenu] = ["mode", "ranking"].map((id) => element(id, HTMLSelectElement));
modeMenu.onchange = () => set({ mode: modeMenu.value, outline: -1, stretch: "", tool: "" });
rankingMenu.onchange = () => set({ ranking: rankingMenu.value });
input("rotation").onchange = () => set({ rotation: input("rotation").valueAsNumber });
input("score").onchange = () => set({ score: input("score").valueAsNumber });
input("rotation").oninput = input("score").oninput = labelSliders;
input("mirror").onchange = () => set({ mirror: input("mirror").checked });
input("filter").onchange = () => set({ filter: input("filter").value });
input("filter").oninput = () => input("filter").value || set({ filter: "" });
byId("options-reset").onclick = () =>
  set({ mode: "auto", ranking: "", rotation: 180, score: 0, mirror: true, filter: "", outline: -1, stretch: "" });
element("options", HTMLDetailsElement).open = matchMedia("(min-width: 48.01rem)").matches;
