// Review groups of near-identical images: keep one of each, and delete the rest or export their list.
import { edition } from "../api/freshness.js";
import { Loader } from "../api/loader.js";
import { call, collectionNamed, server } from "../api/requests.js";
import { deleted, deleteImages, isBeingDeleted, pathOf } from "../api/writes.js";
import { turnText } from "../detail/facts.js";
import { alignmentLimits } from "../search/options.js";
import { go, state } from "../state.js";
import { confirmed } from "../view/confirm.js";
import { button, byId, count, html, input, plural, setMenu, setText } from "../view/dom.js";
import { moreButton, notice, showLoaded } from "../view/notices.js";
import { storedImage } from "../view/pictures.js";
import { grid, pendingDeletions } from "../view/tiles.js";

const PAGE_SIZE = 40;
const MEMBERS_SHOWN = 48;
const VARIANT_SCORE = 0.7;
// An upright copy is seldom aligned at exactly 0°.
const UPRIGHT_DEGREES = 5;
const KINDS = [
  { value: "copies", label: "Copies only" },
  { value: "variants", label: "Also close variants" },
];

/** @typedef {{ id: string, score: number, rotation: number, mirrored: boolean, scale: number }} Member */
/** @typedef {{ collection: string, groups: Member[][] }} Grouped */
/** @type {Loader<Grouped>} */
const grouped = new Loader();

/** The members that have not been deleted since. @param {string} collection @param {Member[]} group */
const remaining = (collection, group) => group.filter(({ id }) => !deleted.has(pathOf(collection, id)));
/** @param {Member[]} members */
const keptOf = (members) => members.find(({ id }) => state.keep.includes(id)) ?? members[0];
/** @param {string} collection @param {string} id */
const isInFolder = (collection, id) => collectionNamed(collection)?.sources.some((name) => id.startsWith(`${name}/`));

/** @param {Member[]} members @param {string} id */
function keep(members, id) {
  const others = state.keep.filter((one) => !members.some((member) => member.id === one));
  go({ keep: [...others, id] }, { replace: true });
}

/** @param {string} collection @param {string[]} ids @param {string} kept */
async function deleteOthers(collection, ids, kept) {
  const question = `Keep “${kept}”, and delete ${ids.length === 1 ? "this" : `these ${count(ids.length)}`} for good?`;
  if (await confirmed({ question, names: ids, action: "Delete" })) deleteImages(collection, ids, kept);
}

/** @param {string} collection @param {Member[]} members @param {number} number */
function actionFor(collection, members, number) {
  const kept = keptOf(members);
  const others = members.filter((one) => one !== kept).map(({ id }) => id);
  const uploads = others.filter((id) => !isInFolder(collection, id));
  if (!uploads.length) return html("span", { class: "hint" }, "A folder's files: export the list");
  const isBusy = members.some(({ id }) => isBeingDeleted(collection, id));
  const click = () => isBusy || deleteOthers(collection, uploads, kept.id);
  const attributes = { class: "small danger", "aria-disabled": String(isBusy), "data-key": `group/${number}`, click };
  const label = uploads.length === others.length ? "the rest" : plural(uploads.length, "upload");
  return !server.isReadOnly && html("button", attributes, `Delete ${label}`);
}

/** A group that has been dealt with keeps its place and its size, so that nothing moves under the pointer.
 * @param {string} collection @param {Member[]} group @param {number} number */
function card(collection, group, number) {
  const members = remaining(collection, group);
  const [kept, isDone] = [keptOf(members), members.length < 2];
  const tiles = group.slice(0, MEMBERS_SHOWN).map((member) => {
    const { id, score } = member;
    const isGone = !members.includes(member);
    const against = members.find((one) => one !== member)?.id ?? "";
    const choice = { type: "radio", name: `keep-${number}`, "aria-label": `Keep ${id}`, "data-key": `keep/${id}` };
    const radio = html("input", {
      ...choice,
      checked: member === kept,
      disabled: isDone || isGone,
      change: () => keep(group, id),
    });
    const below = [
      html("label", { class: "check" }, radio, isGone ? "Deleted" : "Keep"),
      html("small", { class: "hint" }, turnText(member)),
    ];
    return { id, isGone, below, score: member === group[0] ? undefined : score, open: () => go({ open: id, against }) };
  });
  const cut = group.length > MEMBERS_SHOWN ? `; these are the first ${MEMBERS_SHOWN}` : "";
  const done = isDone && html("span", { class: "hint", tabindex: -1, "data-key": `group/${number}` }, "Done");
  const title = html("h2", {}, `${count(group.length)} alike${cut}`);
  const top = html("div", { class: "bar" }, title, done || actionFor(collection, members, number));
  return html("section", { class: "card group" }, top, grid(collection, tiles));
}

/** @param {Grouped} found */
function cards({ collection, groups }) {
  if (!groups.length) return notice("No duplicates", "No two images here are that much alike.");
  const shown = groups.slice(0, state.page * PAGE_SIZE);
  return [
    ...shown.map((group, number) => card(collection, group, number)),
    shown.length < groups.length && moreButton(),
  ];
}

/** @param {Grouped} found */
const openGroups = ({ collection, groups }) =>
  groups.map((group) => remaining(collection, group)).filter(({ length }) => length > 1);

export function draw() {
  const { collection, variants } = state;
  const request = { collection, min_score: variants ? VARIANT_SCORE : undefined, ...alignmentLimits() };
  const found = grouped.ask([request, edition.arrivals], async (signal) => {
    const known = [...deleted];
    const { groups } = await call("FindDuplicates", request, { signal });
    for (const path of known) deleted.delete(path);
    const membersOf = (/** @type {Api.DuplicateGroup} */ { ids, scores, rotations, mirrored, scales }) =>
      ids.map((id, at) => ({
        id,
        score: scores[at],
        rotation: rotations[at],
        mirrored: mirrored[at],
        scale: scales[at],
      }));
    return { collection, groups: groups.map(membersOf) };
  });
  setMenu("strictness", KINDS, variants ? "variants" : "copies").onchange = () => narrow({ variants: !variants });
  input("count-rotated").checked = state.rotation > UPRIGHT_DEGREES;
  input("count-mirrored").checked = state.mirror;
  const left = found ? openGroups(found).length : 0;
  setText("group-count", found ? `${plural(left, "group")} of duplicates` : "Duplicates");
  button("export").disabled = !left;
  showLoaded(byId("groups"), grouped, cards, [
    state.page,
    JSON.stringify(state.keep),
    deleted.size,
    pendingDeletions(),
  ]);
}

/** @type {import("../detail/dialog.js").PairSource} */
export function pairFor(id) {
  const [{ collection, against }, limits] = [state, alignmentLimits()];
  if (!against) return undefined;
  const [first, second] = [{ id: against }, { id }];
  return {
    key: JSON.stringify([against, limits]),
    async load(signal) {
      const [{ picture }, { verified, query_covered, covered, difference_box }] = await Promise.all([
        storedImage(collection, against, { with_original: true, signal }),
        call("Compare", { collection, first, second, ...limits }, { signal }),
      ]);
      const hit = { id, match: verified, query_covered, covered, difference_box, homography: [], instances: [] };
      return { name: "other", title: against, shape: first, picture, hit, mode: "figure", limits };
    },
  };
}

/** A spreadsheet would run a cell that starts as a formula does. After `./` it is still the same path. @param {string} id */
const cellOf = (id) => `"${id.replace(/^(?=[=+\-@\t\r])/, "./").replaceAll('"', '""')}"`;

/** @param {Grouped} found */
function csvOf(found) {
  const rows = openGroups(found).flatMap((members, at) => {
    const kept = keptOf(members);
    return members.map((one) => {
      const match = [one.score.toFixed(3), Math.round(one.rotation), one.mirrored, one.scale.toFixed(3)];
      return [at + 1, cellOf(one.id), one === kept, ...match];
    });
  });
  return ["group,id,keep,score,rotation,mirrored,scale", ...rows, ""].join("\r\n");
}

/** @param {Partial<import("../state.js").State>} changes */
const narrow = (changes) => go({ ...changes, page: 1 });
input("count-rotated").onchange = () => narrow({ rotation: input("count-rotated").checked ? 180 : UPRIGHT_DEGREES });
input("count-mirrored").onchange = () => narrow({ mirror: input("count-mirrored").checked });
button("export").onclick = () => {
  if (!grouped.last) return;
  // Without the byte order mark, Excel does not read the file as UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", csvOf(grouped.last)], { type: "text/csv" }));
  html("a", { href, download: `${grouped.last.collection}-duplicates.csv` }).click();
  URL.revokeObjectURL(href);
};
