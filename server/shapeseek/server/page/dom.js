// Build elements. Text goes in as text: nothing on this page is ever parsed as markup.

export const byId = (id) => document.getElementById(id);
export const count = (number) => Number(number).toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${Number(number) === 1 ? "" : "s"}`;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const notice = (title, text) => html("p", { class: "state" }, html("strong", {}, title), text);
export const failureItem = (id, message) => html("li", {}, html("strong", {}, id), html("span", {}, message));

const running = new WeakMap();

// Fill a container with what `load` gives. A later call for the same container cancels this one.
export async function show(container, load) {
  running.get(container)?.abort();
  const control = new AbortController();
  running.set(container, control);
  if (!container.firstChild) container.append(notice("Loading…"));
  container.ariaBusy = "true";
  let content;
  try {
    content = await load(control.signal);
  } catch (error) {
    content = error.reason === "NO_SHAPE_FOUND" ? notice("No shape yet", error.message) : notice("That did not work", error.message);
    content.role = error.reason === "NO_SHAPE_FOUND" ? "status" : "alert";
  }
  if (control.signal.aborted) return;
  container.replaceChildren(...[content].flat());
  container.ariaBusy = "false";
}

// Follow one pointer from a press on an SVG, in that SVG's own coordinates.
export function onDrag(surface, start) {
  surface.addEventListener("pointerdown", (press) => {
    if (press.button !== 0 || !press.isPrimary) return;
    const place = (event) => {
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(surface.getScreenCTM().inverse());
      return [x, y];
    };
    const drag = start(place(press), press);
    if (!drag) return;
    const ended = new AbortController();
    const listen = (type, handle) =>
      addEventListener(type, (event) => event.pointerId === press.pointerId && handle(event), { signal: ended.signal });
    listen("pointermove", (event) => drag.move(place(event)));
    for (const type of ["pointerup", "pointercancel"]) {
      listen(type, () => {
        ended.abort();
        drag.end();
      });
    }
  });
}
