// One image, enlarged; and, for a hit, how it matches.
import { call, textOf, write } from "./api.js";
import { overlay, signatures } from "./comparison.js";
import { byId, count, html, show } from "./dom.js";
import { paint, previewOf } from "./pictures.js";

const dialog = byId("detail");
let shown;

function facts(image, hit) {
  const { score, rotation, scale, mirrored } = hit?.match ?? {};
  const degrees = Math.round(rotation);
  const rows = [
    hit && ["Score", score.toFixed(2)],
    hit?.covered != null && ["Edges in common", `${Math.round(100 * hit.query_covered)}% of the query, ${Math.round(100 * hit.covered)}% of this`],
    hit && ["Rotated", degrees ? `${Math.abs(degrees)}° ${degrees < 0 ? "clockwise" : "counter-clockwise"}` : "no"],
    hit && ["Mirrored", mirrored ? "yes" : "no"],
    hit && ["Scale", `${Number(scale.toPrecision(2))} times the query`],
    ["Size", `${count(image.width)} × ${count(image.height)}`],
    ["Outlines", count(image.outline_count)],
    ["From", image.source ? `the folder ${image.source}` : "an upload"],
    ...Object.entries(image.metadata).map(([name, value]) => [name, textOf(value)]).sort(),
  ];
  return html("dl", { class: "facts" }, ...rows.filter(Boolean).flatMap(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]));
}

export function openDetail(id, found) {
  shown = id;
  byId("detail-title").textContent = id;
  byId("detail-error").textContent = "";
  byId("detail-body").replaceChildren();
  Object.assign(byId("delete"), { textContent: "Delete", hidden: true, confirming: false });
  dialog.showModal();
  show(byId("detail-body"), async (signal) => {
    const hasOutlines = found && found.mode !== "MODE_EDGES";
    const [reply, laid, plots] = await Promise.all([
      call("Get", { id, with_original: true }, signal).catch(() => previewOf(id)),
      hasOutlines && overlay(found, signal),
      hasOutlines && !["MODE_PART", "MODE_SKETCH"].includes(found.mode) && signatures(found, signal),
    ]);
    const frame = html("span");
    await paint(frame, reply);
    if (!signal.aborted) byId("delete").hidden = Boolean(reply.image.source);
    const note = reply.image.source && html("figcaption", {}, "To remove it, remove its file.");
    return [html("figure", {}, frame, note), laid, facts(reply.image, found?.hit), plots].filter(Boolean);
  });
}

byId("detail-close").onclick = () => dialog.close();
dialog.onclick = ({ target, clientX, clientY }) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  if (target === dialog && (clientX < left || clientX > right || clientY < top || clientY > bottom)) dialog.close();
};
byId("more-like").onclick = () => {
  dialog.close();
  dispatchEvent(new CustomEvent("more-like", { detail: shown }));
};
byId("delete").onclick = async ({ target }) => {
  if (!target.confirming) return Object.assign(target, { confirming: true, textContent: "Delete for good?" });
  target.disabled = true;
  try {
    await write("Delete", { ids: [shown] });
    dialog.close();
    dispatchEvent(new Event("written"));
  } catch (error) {
    byId("detail-error").textContent = error.message;
  }
  target.disabled = false;
};
