// Draw the whole page from the state, whenever it or anything that the server said has changed.
import { isStale, refresh } from "./api/freshness.js";
import { keepChecking, server } from "./api/requests.js";
import { changes, isUnderWay } from "./api/writes.js";
import { drawDetail } from "./detail/dialog.js";
import "./dropping.js";
import { drawHeader } from "./header.js";
import * as browse from "./screens/browse.js";
import * as duplicates from "./screens/duplicates.js";
import * as search from "./screens/search.js";
import * as status from "./screens/status.js";
import { drawWith, go, SCREENS, settleScroll, state } from "./state.js";
import { drawTray } from "./tray.js";
import { resumeUploads, uploadsThatAre } from "./uploads/queue.js";
import { button, byId } from "./view/dom.js";

/** @type {Record<import("./state.js").Screen, { draw: () => void, pairFor?: import("./detail/dialog.js").PairSource }>} */
const MODULES = { search, browse, duplicates, status };
let lastPlace = "";

/** The choice is written into the URL, so that it holds whatever collections come and go. @param {Api.StatusResponse} status */
function firstCollection({ collections }) {
  const names = collections.map(({ name }) => name);
  return names.includes("default") ? "default" : (names[0] ?? "default");
}

/** A list that the user is looking at stays put, but one that is empty or newly opened is read again. @param {HTMLElement} view */
function keepFresh(view) {
  const place = `${state.screen}/${state.collection}`;
  const isIdle = state.screen !== "duplicates" && !view.querySelector(".tile, [aria-busy=true]");
  if (isStale() && (place !== lastPlace || isIdle)) refresh();
  lastPlace = place;
  const isWriting = uploadsThatAre("waiting", "sent").length > 0 || [...changes].some(isUnderWay);
  byId("stale").hidden = !isStale() || isWriting || Boolean(server.outage);
}

function draw() {
  if (server.status && !state.collection) return go({ collection: firstCollection(server.status) }, { replace: true });
  const [view, { draw: drawScreen, pairFor }] = [byId(`${state.screen}-view`), MODULES[state.screen]];
  document.title = [state.open, view.ariaLabel, state.collection, "shapeseek"].filter(Boolean).join(" · ");
  document.body.classList.toggle("outage", Boolean(server.outage));
  if (server.status) {
    for (const screen of SCREENS) byId(`${screen}-view`).hidden = screen !== state.screen;
    keepFresh(view);
    drawScreen();
    drawDetail(pairFor);
    if (!view.querySelector("[aria-busy=true]")) settleScroll();
  }
  drawHeader();
  drawTray();
}

button("refresh").onclick = () => refresh();
addEventListener("beforeunload", (event) => {
  const hasUnsent = uploadsThatAre("waiting").length || [...changes].some(({ state }) => state === "sending");
  if (hasUnsent) event.preventDefault();
});
drawWith(draw);
keepChecking();
resumeUploads();
