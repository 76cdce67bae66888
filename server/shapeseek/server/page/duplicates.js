// Groups of near-identical images.
import { call } from "./api.js";
import { openDetail } from "./detail.js";
import { byId, count, html, notice, plural, show } from "./dom.js";
import { grid } from "./pictures.js";

const GROUPS_AT_ONCE = 40;
const MEMBERS_SHOWN = 24;

function card({ ids, scores }) {
  const members = ids.slice(0, MEMBERS_SHOWN).map((id, at) => ({ id, score: scores[at], open: () => openDetail(id) }));
  const cut = ids.length > MEMBERS_SHOWN ? `; these are the first ${MEMBERS_SHOWN}` : "";
  return html("section", { class: "card group" }, html("p", { class: "hint" }, `${count(ids.length)} alike${cut}`), grid(members));
}

function cards(groups) {
  const rest = groups.slice(GROUPS_AT_ONCE);
  const more = html("button", { class: "more", click: () => more.replaceWith(...cards(rest)) }, "Show more");
  return [...groups.slice(0, GROUPS_AT_ONCE).map(card), ...(rest.length ? [more] : [])];
}

export function duplicates() {
  byId("group-count").textContent = "Duplicates";
  return show(byId("groups"), async (signal) => {
    const { groups } = await call("FindDuplicates", { min_score: Number(byId("strictness").value) }, signal);
    byId("group-count").textContent = `${plural(groups.length, "group")} of duplicates`;
    return groups.length ? cards(groups) : notice("No duplicates", "No two images here are that much alike.");
  });
}

byId("strictness").onchange = duplicates;
