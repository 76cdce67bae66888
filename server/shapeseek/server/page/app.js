// Switch between the screens, and route what concerns them all.
import { addFiles, browse } from "./browse.js";
import { byId } from "./dom.js";
import { duplicates } from "./duplicates.js";
import { forgetPreviews } from "./pictures.js";
import { search, searchForFile, searchForStored } from "./search.js";
import { failedFiles, refreshStatus, showFigures } from "./status.js";

const POLL_MILLISECONDS = 2000;
const SCREENS = { search, browse, duplicates, status: failedFiles };
const screen = () => (Object.hasOwn(SCREENS, location.hash.slice(1)) ? location.hash.slice(1) : "search");

function showScreen() {
  for (const name of Object.keys(SCREENS)) {
    byId(`${name}-view`).hidden = name !== screen();
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === screen() ? "page" : null;
  }
  SCREENS[screen()]();
}

const poll = () => refreshStatus().catch(() => showFigures(false, [["Server", "No answer"]]));

async function keepPolling() {
  // A list that the user is looking at stays put, but an empty or failed one fills when it can.
  if (!document.hidden && (await poll())) {
    forgetPreviews();
    const view = byId(`${screen()}-view`);
    if (screen() === "status" || (screen() !== "duplicates" && !view.querySelector(".tile"))) showScreen();
  }
  setTimeout(keepPolling, POLL_MILLISECONDS);
}

function take(event, files) {
  document.body.classList.remove("dropping");
  if (!files.length || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  if (screen() !== "browse") searchForFile(files[0]);
  else if (!byId("add").disabled) addFiles(files);
}

async function startAfresh() {
  forgetPreviews();
  await poll();
  showScreen();
}

addEventListener("hashchange", showScreen);
addEventListener("written", startAfresh);
addEventListener("more-like", ({ detail }) => searchForStored(detail));
addEventListener("paste", (event) => take(event, event.clipboardData.files));
addEventListener("drop", (event) => (event.preventDefault(), take(event, event.dataTransfer.files)));
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.toggle("dropping", event.dataTransfer.types.includes("Files"));
});
byId("collection").onchange = startAfresh;

await startAfresh();
setTimeout(keepPolling, POLL_MILLISECONDS);
