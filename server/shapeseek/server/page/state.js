// The page's one state, which lives in the URL. Controls only change it, and every screen is drawn from it.

export const SCREENS = /** @type {const} */ (["search", "browse", "duplicates", "status"]);

const DEFAULTS = {
  collection: "",
  /** The image in the dialog, and the stored one that it is compared with. */
  open: "",
  against: "",
  filter: "",
  /** The page that Browse shows. On the other screens, how many pages are shown. */
  page: 1,
  /** In Browse, a part of an id. In Search, the name of the query's file. */
  name: "",
  mode: "auto",
  ranking: "",
  rotation: 180,
  mirror: true,
  score: 0,
  by: "drawing",
  strokes: "",
  /** A stored query, and its collection if that is not the one that is searched. */
  id: "",
  from: "",
  /** A larger query file's key in the browser's storage. */
  file: "",
  region: "",
  outline: -1,
  stretch: "",
  tool: "",
  variants: false,
  /** The duplicates that are kept in place of their groups' first. */
  keep: /** @type {string[]} */ ([]),
  /** A small query file's content. */
  picture: "",
};
/** @type {Record<string, [low: number, high: number, decimals: number]>} */
const RANGES = { page: [1, 1e7, 0], rotation: [0, 180, 0], score: [0, 1, 2], outline: [-1, 65_000, 0] };

/** @typedef {(typeof SCREENS)[number]} Screen */
/** @typedef {Readonly<typeof DEFAULTS & { screen: Screen }>} State */

/** Anyone can edit a link, so a value that makes no sense gives way to the default. @param {string} hash */
function parse(hash) {
  const [path, ...rest] = hash.replace(/^#/, "").split("?");
  const given = new URLSearchParams(rest.join("?"));
  const fields = Object.entries(DEFAULTS).map(([name, usual]) => {
    const text = given.get(name);
    if (text === null) return [name, usual];
    if (Array.isArray(usual)) return [name, given.getAll(name)];
    if (typeof usual === "boolean") return [name, text === "true"];
    if (typeof usual === "string") return [name, text];
    const [low, high, decimals] = RANGES[name];
    const number = Number.parseFloat(text);
    return [name, number >= low && number <= high ? Number(number.toFixed(decimals)) : usual];
  });
  const screen = SCREENS.find((one) => one === path) ?? "search";
  return /** @type {State} */ ({ ...Object.fromEntries(fields), screen });
}

/** @param {State} wanted */
export function linkTo(wanted) {
  const fields = new URLSearchParams();
  for (const name of /** @type {(keyof typeof DEFAULTS)[]} */ (Object.keys(DEFAULTS))) {
    if (wanted[name] !== DEFAULTS[name]) for (const one of [wanted[name]].flat()) fields.append(name, String(one));
  }
  return `#${wanted.screen}?${fields}`;
}

export let state = parse(location.hash);
let isDrawDue = false;
let draw = () => {};

/** @param {() => void} drawPage */
export function drawWith(drawPage) {
  draw = drawPage;
  redraw();
}

/** Draw the page once, however many things have just changed. */
export function redraw() {
  if (isDrawDue) return;
  isDrawDue = true;
  queueMicrotask(() => {
    isDrawDue = false;
    draw();
  });
}

/** Not `crypto.randomUUID`, which a page that is served without TLS lacks. */
export const newId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

/**
 * Change the state, as a new step in the history unless `replace` is set.
 * @param {Partial<State>} changes
 */
export function go(changes, { replace = false } = {}) {
  const wanted = { ...state, ...changes };
  const link = linkTo(wanted);
  if (replace || link === linkTo(state)) history.replaceState(history.state, "", link);
  else history.pushState({ step: newId(), opensDialog: Boolean(wanted.open && !state.open) }, "", link);
  readUrl();
}

/** Going back leaves no step in the history for each image that was looked at. */
export function closeImage() {
  if (!history.state.opensDialog) return go({ open: "", against: "" }, { replace: true });
  // A second click must not go back a second step.
  history.replaceState({ ...history.state, opensDialog: false }, "");
  history.back();
}

/** The same place in another collection. A stored query stays where it is. @param {State} place @param {string} collection */
export function inCollection(place, collection) {
  if (place.collection === collection) return place;
  const home = place.id && (place.from || place.collection);
  return { ...place, collection, from: home === collection ? "" : home, page: 1, open: "", against: "", keep: [] };
}

/** An empty search of the same collection. */
export const startingPlace = () => inCollection(parse(""), state.collection);

/** Where the user last was on a screen. @param {Screen} screen */
export const lastPlaceIn = (screen) =>
  inCollection(parse(sessionStorage.getItem(`place/${screen}`) ?? screen), state.collection);

function readUrl() {
  state = parse(location.hash);
  if (!history.state) history.replaceState({ step: newId() }, "");
  sessionStorage.setItem(`place/${state.screen}`, linkTo({ ...state, open: "", against: "" }));
  redraw();
}

/** The browser would restore the scrolling before the screen has loaded, so the page does it. @type {number | null} */
let scrollDue = null;
const scrollKey = () => `scroll/${history.state?.step}`;

function saveScroll() {
  if (scrollDue !== null) return;
  for (const key of [scrollKey(), `scroll/${state.screen}`]) sessionStorage.setItem(key, String(scrollY));
}

/** A step of the history has its own scrolling, and a screen's link leads to that screen's last. */
function arrive() {
  const { screen } = parse(location.hash);
  const isReturn = !history.state && location.hash === sessionStorage.getItem(`place/${screen}`);
  readUrl();
  scrollDue = Number(sessionStorage.getItem(isReturn ? `scroll/${screen}` : scrollKey()));
}

/** Call this when the screen has its content. */
export function settleScroll() {
  if (scrollDue !== null) scrollTo(0, scrollDue);
  scrollDue = null;
  saveScroll();
}

history.scrollRestoration = "manual";
addEventListener("scroll", saveScroll);
addEventListener("popstate", arrive);
arrive();
