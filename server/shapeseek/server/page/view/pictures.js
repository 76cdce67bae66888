// Load pictures, and draw them in their own pixels so that marks can be laid on them.
import { call } from "../api/requests.js";
import { html, svg } from "./dom.js";
import { boundsOf, curveOf, pathThrough, viewBoxOf } from "./geometry.js";

const SAMPLE_SIDE = 24;
const MAX_OUTLINES_SHOWN = 500;

/** @typedef {import("./geometry.js").Curve} Curve */
/**
 * What to draw: an image, or else filled rings or open strokes.
 * @typedef {object} Picture
 * @property {Api.Region} frame
 * @property {"on-light" | "on-dark"} background
 * @property {string} [href]
 * @property {Curve[]} [rings]
 * @property {Curve[]} [strokes]
 */

/**
 * Gives undefined for a format that the browser cannot show.
 * A data URL has no origin, so an SVG could not act as this site even in a tab of its own.
 * @param {string | undefined} base64 @param {{ width: number, height: number }} [size] @returns {Promise<Picture | undefined>}
 */
export async function decoded(base64, size) {
  if (!base64) return undefined;
  const isSvg = /^[\s\0\xef\xbb\xbf\xff\xfe]*</.test(atob(base64.slice(0, 400)));
  const href = `data:image/${isSvg ? "svg+xml" : "png"};base64,${base64}`;
  const image = html("img", { src: href });
  try {
    await image.decode();
    const { width, height } = size ?? image;
    return { href, frame: { x: 0, y: 0, width, height }, background: backgroundFor(image) };
  } catch {
    return undefined;
  }
}

/** The background that an image stands out from. @param {HTMLImageElement} image */
function backgroundFor(image) {
  const context = new OffscreenCanvas(SAMPLE_SIDE, SAMPLE_SIDE).getContext("2d", { willReadFrequently: true });
  if (!context) return "on-light";
  context.drawImage(image, 0, 0, SAMPLE_SIDE, SAMPLE_SIDE);
  const { data } = context.getImageData(0, 0, SAMPLE_SIDE, SAMPLE_SIDE);
  /** @param {number[]} pixels */
  const mean = (pixels) => {
    let [cover, light] = [0, 0];
    for (const [red, green, blue, alpha] of pixels.map((at) => data.subarray(4 * at, 4 * at + 4))) {
      cover += alpha;
      light += (alpha * (red + 2 * green + blue)) / 4;
    }
    return { cover: cover / 255 / pixels.length, light: light / 255 / (cover || 1) };
  };
  const corners = mean([0, SAMPLE_SIDE - 1, SAMPLE_SIDE * (SAMPLE_SIDE - 1), SAMPLE_SIDE ** 2 - 1]);
  const whole = mean([...Array(SAMPLE_SIDE ** 2).keys()]);
  // An opaque picture has a background of its own, which the tile continues.
  if (whole.cover > 0.98) return corners.light < 0.35 ? "on-dark" : "on-light";
  return whole.light > 0.7 ? "on-dark" : "on-light";
}

/** @param {Api.Outline[]} outlines */
export const onPage = (outlines, page = outlines[0]?.page) =>
  outlines.filter((one) => one.page === page).slice(0, MAX_OUTLINES_SHOWN);

/** Stands in for a polygon, or for a file that the browser cannot show. @param {Api.InspectResponse} inspected @returns {Picture} */
export function silhouette({ outlines, width, height }) {
  const rings = onPage(outlines)
    .filter(({ filled }) => !filled)
    .map(curveOf);
  return {
    rings,
    frame: rings.length ? boundsOf(rings.flat()) : { x: 0, y: 0, width, height },
    background: "on-light",
  };
}

/**
 * A stored image, from its preview or, with `with_original`, from its file if that can still be had.
 * @param {string} collection @param {string} id @param {{ with_original?: boolean, signal?: AbortSignal }} options
 */
export async function storedImage(collection, id, { with_original = false, signal } = {}) {
  const { image, file, preview } = await call("Get", { collection, id, with_original }, { signal }).catch((error) => {
    if (error.reason !== "ORIGINAL_GONE") throw error;
    return call("Get", { collection, id }, { signal });
  });
  const picture =
    (await decoded(file, image)) ??
    (await decoded(preview, image)) ??
    silhouette(await call("Inspect", { collection, query: { id } }, { signal }));
  return { record: /** @type {Api.Image} */ (image), file, picture };
}

/** @param {Picture} picture */
export function layerOf({ href, frame, rings, strokes }) {
  if (href) return svg("image", { href, ...frame });
  return svg(
    "path",
    strokes ? { class: "pen", d: pathThrough(strokes, false) } : { class: "solid", d: pathThrough(rings ?? []) },
  );
}

/** @param {Picture} picture @param {import("./dom.js").Child[]} marks @param {string} viewBox */
export const thumbnail = (picture, marks = [], viewBox = viewBoxOf(picture.frame)) =>
  html(
    "span",
    { class: `thumb ${picture.background}` },
    svg("svg", { viewBox, "aria-hidden": true }, layerOf(picture), marks),
  );

/** @param {string} kind @param {Api.Region | undefined} box */
export const boxMark = (kind, box) => box && svg("rect", { class: kind, ...box });
