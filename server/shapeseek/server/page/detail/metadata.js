// Show an image's metadata, and edit it.
import { edition } from "../api/freshness.js";
import { Loader } from "../api/loader.js";
import { server } from "../api/requests.js";
import { metadataOf, textOf, valueOf } from "../api/values.js";
import { isUnderWay, lastChange, pathOf, updateMetadata } from "../api/writes.js";
import { redraw } from "../state.js";
import { changeText } from "../tray.js";
import { byId, fill, html } from "../view/dom.js";
import { factList } from "./facts.js";

/** @type {Loader<Api.Metadata>} */
const stored = new Loader();
/** The image that is shown, and its form while it is edited. @type {{ path: string, form?: HTMLFormElement }} */
let shown = { path: "" };

export function forgetMetadata() {
  stored.clear();
  shown = { path: "" };
}

function row(name = "", value = "") {
  /** @type {HTMLElement} */
  const line = html(
    "div",
    { class: "field" },
    html("input", { type: "text", "aria-label": "Name", placeholder: "name", value: name }),
    html("input", { type: "text", "aria-label": "Value", placeholder: "value", value }),
    html("button", { type: "button", "aria-label": "Remove this field", click: () => line.remove() }, "×"),
  );
  return line;
}

/**
 * Only the fields that the user changed, so that another's edit of the rest is kept. Undefined if the form is not valid.
 * @param {HTMLElement} rows @param {Api.Metadata} before
 */
function edits(rows, before) {
  const [old, after] = [new Map(Object.entries(before)), new Map()];
  for (const line of rows.children) {
    const [name, value] = line.querySelectorAll("input");
    const key = old.has(name.value) ? name.value : name.value.trim();
    if (!key && !value.value) continue;
    name.setCustomValidity(key ? (after.has(key) ? "Another field has this name." : "") : "Give this value a name.");
    name.oninput = () => name.setCustomValidity("");
    if (!name.reportValidity()) return undefined;
    after.set(key, value.value);
  }
  const removed = [...old.keys()].filter((name) => !after.has(name)).map((name) => [name, null]);
  const changed = [...after].filter(([name, text]) => !old.has(name) || text !== textOf(old.get(name)));
  return Object.fromEntries([...removed, ...changed.map(([name, text]) => [name, valueOf(text)])]);
}

/** @param {string} collection @param {string} id @param {Api.Metadata} before */
function editor(collection, id, before) {
  const fields = Object.entries(before).map(([name, value]) => row(name, textOf(value)));
  const rows = html("div", { class: "stack" }, fields.length ? fields : row());
  const close = () => {
    if (shown.form === form) shown.form = undefined;
    redraw();
  };
  /** The form stays until the write is applied, so a refused edit can be mended. @param {SubmitEvent} event */
  const submit = async (event) => {
    event.preventDefault();
    const metadata = edits(rows, before);
    if (metadata && (!Object.keys(metadata).length || (await updateMetadata(collection, id, metadata)))) close();
  };
  const add = () => rows.appendChild(row()).querySelector("input")?.focus();
  const form = html(
    "form",
    { class: "stack", novalidate: true, submit },
    rows,
    html("p", { class: "hint" }, 'A value is text, unless it is JSON: 1998, true, ["red", "round"] or "1998".'),
    html(
      "div",
      { class: "bar" },
      html("button", { type: "button", class: "small", click: add }, "Add a field"),
      html("span", { class: "spacer" }),
      html("button", { type: "button", class: "small", "data-key": "cancel", click: close }, "Cancel"),
      html("button", { class: "small primary", "data-key": "save" }, "Save"),
    ),
  );
  return form;
}

/** @param {string} collection @param {string} id */
export function drawMetadata(collection, id) {
  if (shown.path !== pathOf(collection, id)) forgetMetadata();
  shown.path = pathOf(collection, id);
  stored.ask(edition.any, (signal) => metadataOf(collection, id, signal));
  const [{ last: metadata }, { form }] = [stored, shown];
  byId("metadata").hidden = !metadata;
  fill(byId("metadata-body"), [form ?? metadata], () => {
    if (form || !metadata) return form;
    const edit = () => {
      shown.form = editor(collection, id, metadata);
      redraw();
      queueMicrotask(() => shown.form?.querySelector("input")?.focus());
    };
    const rows = Object.entries(metadata).map(([name, value]) => [name, textOf(value) || '""']);
    return [
      rows.length ? factList(rows) : html("p", { class: "hint" }, "None."),
      !server.isReadOnly && html("button", { class: "small", "data-key": "edit", click: edit }, "Edit metadata"),
    ];
  });
  const change = lastChange("edit", collection, id);
  const news = change && (isUnderWay(change) || change.error) ? changeText(change) : "";
  fill(byId("metadata-news"), [news], () => news);
  byId("metadata-news").className = change?.error ? "problem" : "hint";
}
