// Page through a collection, find images by name, and add to it.
import { edition } from "../api/freshness.js";
import { Loader } from "../api/loader.js";
import { call, collectionNamed, server } from "../api/requests.js";
import { go, state } from "../state.js";
import { chosenFiles } from "../uploads/files.js";
import { addFiles } from "../uploads/queue.js";
import { button, byId, count, input, onFilesChosen, plural, setField, setText } from "../view/dom.js";
import { notice, showLoaded } from "../view/notices.js";
import { grid, pendingDeletions } from "../view/tiles.js";

const PAGE_SIZE = 60;
const TYPING_MS = 200;

/** @typedef {Api.ListResponse & { collection: string, isNarrowed: boolean }} Listed */
/** @type {Loader<Listed>} */
const list = new Loader();
let typing = 0;

/** @param {Listed} listed */
function images({ images, collection, isNarrowed, total_size }) {
  if (total_size) {
    return grid(
      collection,
      images.map(({ id }) => ({ id, open: () => go({ open: id }) })),
    );
  }
  if (isNarrowed) return notice("No image matches", "Try a shorter name, or a looser filter.");
  return notice("No images here", !server.isReadOnly && "Drop files or a folder on this page, or choose Add images.");
}

/** @param {Listed | undefined} listed */
function heading(listed) {
  if (!listed) return "Images";
  const all = collectionNamed(listed.collection)?.images ?? 0;
  const { total_size: passing, isNarrowed } = listed;
  return isNarrowed ? `${count(passing)} of ${plural(Math.max(all, passing), "image")}` : plural(passing, "image");
}

export function draw() {
  const { collection, filter, name, page } = state;
  const request = { collection, filter, id_contains: name, page_size: PAGE_SIZE, offset: (page - 1) * PAGE_SIZE };
  const listed = list.ask([request, edition.any], async (signal) => {
    return { ...(await call("List", request, { signal })), collection, isNarrowed: Boolean(filter || name) };
  });
  const pages = Math.ceil((list.last?.total_size ?? 0) / PAGE_SIZE) || 1;
  if (listed && page > pages) return go({ page: pages }, { replace: true });
  setField("browse-name", name);
  setField("browse-filter", filter);
  setText("count", heading(server.outage ? listed : list.last));
  showLoaded(byId("images"), list, images, [pendingDeletions()]);
  byId("adding").hidden = Boolean(server.isReadOnly);
  byId("pager").hidden = pages === 1;
  setField("page-number", page);
  input("page-number").max = String(pages);
  setText("page-count", `of ${count(pages)}`);
  // A disabled button would drop the keyboard's focus.
  button("previous").ariaDisabled = String(page === 1);
  button("next").ariaDisabled = String(page >= pages);
}

/** @param {number} page */
function turnTo(page) {
  if (!(Number.isInteger(page) && page >= 1 && page <= Number(input("page-number").max))) {
    input("page-number").value = String(state.page);
    return;
  }
  go({ page });
  scrollTo(0, 0);
}

button("previous").onclick = () => turnTo(state.page - 1);
button("next").onclick = () => turnTo(state.page + 1);
input("page-number").onchange = () => turnTo(input("page-number").valueAsNumber);
input("browse-name").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    // A whole name is one step in the history, and not one for each letter.
    const name = input("browse-name").value;
    if (state.screen === "browse") go({ name, page: 1 }, { replace: Boolean(state.name && name) });
  }, TYPING_MS);
};
input("browse-filter").onchange = () => go({ filter: input("browse-filter").value, page: 1 });
input("browse-filter").oninput = () => input("browse-filter").value || go({ filter: "", page: 1 });
for (const kind of ["files", "folder"]) {
  button(`choose-${kind}`).onclick = () => input(`add-${kind}`).click();
  onFilesChosen(`add-${kind}`, (files) => addFiles(state.collection, chosenFiles(files)));
}
