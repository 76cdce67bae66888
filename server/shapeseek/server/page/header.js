// The header: the screens' links, the collection, and signing in and out.
import { hasKey, needsKey, server, useKey } from "./api/requests.js";
import { createCollection } from "./api/writes.js";
import { go, inCollection, lastPlaceIn, linkTo, redraw, SCREENS, startingPlace, state } from "./state.js";
import { forgetAll } from "./storage.js";
import { uploadsThatAre } from "./uploads/queue.js";
import { confirmed } from "./view/confirm.js";
import { button, byId, element, input, setMenu, setOpen, setText } from "./view/dom.js";

const [signIn, creation] = ["sign-in", "creation"].map((id) => element(id, HTMLDialogElement));
/** Whether the user has just given a read-only key, and is yet to accept that. */
let isKeyNew = false;

function health() {
  if (server.outage) return "The server does not answer";
  return server.status?.indexer_running === false ? "The indexer is not running" : "";
}

function drawSignIn() {
  const isTelling = isKeyNew && !server.outage && Boolean(server.isReadOnly);
  const wasOpen = signIn.open;
  setOpen(signIn, needsKey() || isTelling);
  setText("sign-in-error", needsKey() && hasKey() ? "That key was refused." : "");
  byId("sign-in-read-only").hidden = !isTelling;
  if (signIn.open && !wasOpen) input("key").select();
  byId("read-only").hidden = !server.isReadOnly;
  button("sign-out").hidden = !hasKey();
}

export function drawHeader() {
  element("home", HTMLAnchorElement).href = linkTo(startingPlace());
  for (const screen of SCREENS) {
    const link = element(`${screen}-link`, HTMLAnchorElement);
    link.href = linkTo(lastPlaceIn(screen));
    link.ariaCurrent = screen === state.screen ? "page" : null;
  }
  byId("pulse").className = server.status && !health() ? "pulse well" : "pulse";
  byId("pulse").title = health();
  const names = new Set([...(server.status?.collections ?? []).map(({ name }) => name), state.collection]);
  const choices = [...names].sort().map((name) => ({ value: name, label: name }));
  const menu = setMenu("collection", choices, state.collection);
  menu.onchange = () => go(inCollection(state, menu.value));
  button("create").hidden = Boolean(server.isReadOnly);
  drawSignIn();
}

element("sign-in-form", HTMLFormElement).onsubmit = (event) => {
  event.preventDefault();
  isKeyNew = true;
  useKey(input("key").value.trim());
  input("key").select();
};
button("go-on").onclick = () => {
  isKeyNew = false;
  redraw();
};
// Some browsers let Escape close it.
signIn.onclose = redraw;
button("sign-out").onclick = async () => {
  const names = uploadsThatAre("waiting", "clash").map(({ path }) => path);
  const asked = { question: "Sign out, and give up these uploads?", names, action: "Sign out" };
  if (names.length && !(await confirmed(asked))) return;
  await forgetAll();
  sessionStorage.clear();
  location.replace(location.pathname);
};

button("create").onclick = () => {
  input("new-name").value = "";
  creation.showModal();
};
button("creation-cancel").onclick = () => creation.close();
element("creation-form", HTMLFormElement).onsubmit = (event) => {
  event.preventDefault();
  creation.close();
  const name = input("new-name").value;
  if (!server.status?.collections.some((one) => one.name === name)) createCollection(name);
  go({ ...inCollection(lastPlaceIn("browse"), name), filter: "", name: "" });
};
