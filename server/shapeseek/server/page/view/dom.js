// Build elements. Text goes in as text: nothing on this page is ever parsed as markup.

/** @typedef {Node | string | false | 0 | null | undefined} Child */
/** @typedef {Child | Child[]} Content */
/** A function listens for the event of its name, and `false` leaves an attribute out.
 * @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/** @template {Element} T @param {string} id @param {new () => T} kind */
export function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new TypeError(`The page has no ${kind.name} named ${id}.`);
  return found;
}
/** @param {string} id */
export const byId = (id) => element(id, HTMLElement);
/** @param {string} id */
export const button = (id) => element(id, HTMLButtonElement);
/** @param {string} id */
export const input = (id) => element(id, HTMLInputElement);

/** @param {number} number */
export const count = (number) => number.toLocaleString("en");
/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {Content[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.flat().filter(Boolean));

/** @template {Element} T @param {T} made @param {Attributes} attributes @param {Content[]} children */
function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== false && value !== undefined) made.setAttribute(name, String(value));
  }
  made.append(...present(children));
  return made;
}

/** @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag @param {Attributes} attributes @param {Content[]} children */
export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
/** @template {keyof SVGElementTagNameMap} Tag @param {Tag} tag @param {Attributes} attributes @param {Content[]} children */
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {WeakMap<Element, unknown[]>} */
const drawnFrom = new WeakMap();

/** Note what an element is drawn from, and say whether that is new. @param {Element} target @param {unknown[]} causes */
function hasChanged(target, causes) {
  const before = drawnFrom.get(target);
  drawnFrom.set(target, causes);
  return before?.length !== causes.length || causes.some((one, at) => one !== before[at]);
}

/** @param {Element} container */
const keyed = (container) => /** @type {HTMLElement[]} */ ([...container.querySelectorAll("[data-key]")]);

/**
 * Build a container's content again if what it is drawn from has changed.
 * The focus returns to the control with the same `data-key`, or from "Show more" to the first new one.
 * @param {Element} container @param {unknown[]} causes @param {() => Content} build
 */
export function fill(container, causes, build) {
  if (!hasChanged(container, causes)) return;
  const before = keyed(container);
  const at = before.findIndex((one) => one === document.activeElement);
  container.replaceChildren(...present([build()]));
  if (at < 0) return;
  const [after, known] = [keyed(container), new Set(before.map((one) => one.dataset.key))];
  const added = before[at].matches(".more") ? after.find((one) => !known.has(one.dataset.key)) : undefined;
  const same = after.find((one) => one.dataset.key === before[at].dataset.key);
  (added ?? same ?? after[at] ?? after.at(-1))?.focus({ preventScroll: true });
}

/** A live region would be read out again if it were given the same text. @param {string} id @param {string} text */
export const setText = (id, text) => fill(byId(id), [text], () => text);

/** Put a value in a field, without undoing what the user is in the middle of. @param {string} id @param {string | number} value */
export function setField(id, value) {
  if (hasChanged(input(id), [value]) && input(id).value !== String(value)) input(id).value = String(value);
}

/** @param {string} id @param {{ value: string, label: string, disabled?: boolean }[]} choices @param {string} chosen */
export function setMenu(id, choices, chosen) {
  const menu = element(id, HTMLSelectElement);
  fill(menu, [JSON.stringify(choices)], () =>
    choices.map(({ value, label, disabled }) => html("option", { value, disabled }, label)),
  );
  if (menu.value !== chosen) menu.value = chosen;
  return menu;
}

/** @param {HTMLDialogElement} dialog @param {boolean} isOpen */
export function setOpen(dialog, isOpen) {
  if (isOpen && !dialog.open) dialog.showModal();
  if (!isOpen && dialog.open) dialog.close();
}

/** @param {string} id @param {(files: File[]) => void} take */
export function onFilesChosen(id, take) {
  input(id).onchange = () => {
    const files = [...(input(id).files ?? [])];
    input(id).value = "";
    if (files.length) take(files);
  };
}
