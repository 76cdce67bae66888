// The query picture with its outlines, and the part of it that the user marks.
import { base64Of, call } from "./api.js";
import { byId, onDrag, svg } from "./dom.js";
import { decoded, groundFor, pairs, previewOf, viewBoxOf } from "./pictures.js";

// Screen pixels. A shorter drag is a click.
const LEAST_DRAG = 6;
const MOST_SHOWN = 500;
const surface = byId("picture");
let picture = null;
let changed;

const tool = () => document.querySelector("[name=tool]:checked").value;

export const hasPicture = () => picture !== null;

// The query, and the mode that its mark calls for.
export async function marked() {
  const { shape, region, outline, stretch } = await picture;
  if (stretch) return { query: { polygon: { xy: stretch.flat() } }, mode: "MODE_PART" };
  return { query: { ...shape, region, outline }, mode: outline === undefined ? undefined : "MODE_OBJECT" };
}

export function useFile(file) {
  return use(async () => {
    const image = await base64Of(file);
    return [{ image }, image];
  });
}

export function useStored(id) {
  return use(async () => {
    const { file, preview } = await call("Get", { id, with_original: true }).catch(() => previewOf(id));
    return [{ id }, file, preview];
  });
}

function use(read) {
  surface.replaceChildren();
  const loading = (async () => {
    const [shape, ...files] = await read();
    const images = await Promise.all(files.filter(Boolean).map(decoded));
    const loaded = await outlined({ shape, image: images.find(Boolean) });
    const [box, stretch] = document.querySelectorAll("[name=tool]");
    box.disabled = "id" in shape;
    if (box.disabled) stretch.checked = true;
    return loaded;
  })();
  update(loading);
}

async function outlined({ shape, image, region }) {
  const { width, height, outlines } = await call("Inspect", { query: { ...shape, region } });
  const curves = outlines.filter(({ page }) => page === outlines[0].page).slice(0, MOST_SHOWN).map(({ polygon }) => pairs(polygon.xy));
  return { shape, image, region, width, height, curves };
}

function update(next) {
  const current = (picture = Promise.resolve(next));
  // The search reports a failure.
  current.then((loaded) => current === picture && draw(loaded)).catch(() => {});
  changed();
}

function draw(state) {
  const { image, width, height, curves, region, outline, stretch } = state;
  surface.setAttribute("viewBox", viewBoxOf(image || !curves.length ? [[0, 0], [width, height]] : curves.flat(), 0.05));
  surface.setAttribute("class", image ? groundFor(image) : "");
  const handles = curves.map((points, number) => {
    const choose = () => update({ ...state, stretch: undefined, outline: number === outline ? undefined : number });
    const keydown = (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), choose());
    const about = { role: "button", tabindex: 0, "aria-label": `Outline ${number + 1}`, "aria-pressed": number === outline };
    return Object.assign(svg("polygon", { class: "handle", points, keydown, ...about }), { choose });
  });
  const focused = [...surface.querySelectorAll(".handle")].indexOf(document.activeElement);
  surface.replaceChildren(
    ...[
      image && svg("image", { href: image.src, width, height }),
      curves.map((points, number) => svg("polygon", { class: number === outline ? "chosen" : "outline", points })),
      stretch && svg("polyline", { class: "chosen", points: stretch }),
      region && svg("rect", { class: "region", ...region }),
      handles,
    ].flat().filter(Boolean),
  );
  handles[focused]?.focus();
  surface.state = state;
  byId("unmark").disabled = !region && !stretch && outline === undefined;
}

function boxDrag(state, [left, top], shown) {
  let region;
  return {
    move([x, y]) {
      region = { x: Math.min(x, left), y: Math.min(y, top), width: Math.abs(x - left), height: Math.abs(y - top) };
      shown.replaceChildren(svg("rect", { class: "region", ...region }));
    },
    result: () => outlined({ ...state, region }),
  };
}

const nearest = (points, [x, y]) =>
  points.reduce((best, [px, py], at) => (Math.hypot(px - x, py - y) < best[1] ? [at, Math.hypot(px - x, py - y)] : best), [0, Infinity]);

// Along the outline nearest the press, whichever way the pointer goes.
function stretchDrag(state, first, shown) {
  const curve = state.curves.toSorted((one, other) => nearest(one, first)[1] - nearest(other, first)[1])[0];
  if (!curve) return null;
  const [size, [start]] = [curve.length, nearest(curve, first)];
  let [steps, stretch] = [0, []];
  return {
    move(point) {
      const ahead = (((nearest(curve, point)[0] - start - steps) % size) + size) % size;
      steps = Math.max(-size, Math.min(size, steps + (ahead > size / 2 ? ahead - size : ahead)));
      stretch = Array.from({ length: Math.abs(steps) + 1 }, (_, i) => curve[(start + Math.sign(steps) * i + size) % size]);
      shown.replaceChildren(svg("polyline", { class: "chosen", points: stretch }));
    },
    result: () => ({ ...state, outline: undefined, stretch }),
  };
}

export function startMarking(onChange) {
  changed = onChange;
  onDrag(surface, (first, press) => {
    if (!surface.firstChild) return byId("query-file").click();
    const shown = surface.appendChild(svg("g"));
    const drag = (tool() === "box" ? boxDrag : stretchDrag)(surface.state, first, shown);
    let farthest = 0;
    return drag && {
      move(point) {
        farthest = Math.max(farthest, Math.hypot(point[0] - first[0], point[1] - first[1]) * surface.getScreenCTM().a);
        drag.move(point);
      },
      end() {
        shown.remove();
        if (farthest >= LEAST_DRAG) update(drag.result());
        else press.target.choose?.();
      },
    };
  });
  byId("unmark").onclick = () => update(outlined({ ...surface.state, region: undefined }));
}
