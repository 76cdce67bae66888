// Page through a collection, and add to it.
import { base64Of, call, collection, write } from "./api.js";
import { openDetail } from "./detail.js";
import { byId, count, failureItem, notice, plural, show } from "./dom.js";
import { grid } from "./pictures.js";

const PAGE_SIZE = 60;
const UPLOADS_AT_ONCE = 4;
let tokens = [""];
let nextToken = "";
let listed;

export function browse() {
  const filter = byId("browse-filter").value;
  if (listed !== (listed = `${collection()}/${filter}`)) tokens = [""];
  return show(byId("images"), async (signal) => {
    byId("next").disabled = byId("previous").disabled = true;
    const page = await call("List", { filter, page_size: PAGE_SIZE, page_token: tokens.at(-1) }, signal);
    nextToken = page.next_page_token;
    byId("next").disabled = !nextToken;
    byId("previous").disabled = tokens.length === 1;
    byId("next").parentElement.hidden = !nextToken && tokens.length === 1;
    byId("page-number").textContent = `Page ${count(tokens.length)}`;
    if (page.images.length) return grid(page.images.map(({ id }) => ({ id, open: () => openDetail(id) })));
    return filter ? notice("Nothing passes this filter") : notice("No images here", "Drop files on this page, or choose Add images.");
  });
}

// Each file's name is its id. An image is replaced only if the user agrees.
export async function addFiles(files) {
  const [into, waiting, progress] = [collection(), [...files], byId("adding-progress")];
  let [added, mayReplace] = [0, undefined];
  Object.assign(progress, { max: waiting.length, value: 0, hidden: false });
  byId("add").disabled = true;
  byId("adding").hidden = false;
  byId("adding-failures").replaceChildren();
  byId("adding-text").textContent = `Adding ${plural(waiting.length, "image")}…`;
  const add = async (file) => {
    const isTaken = await call("Get", { collection: into, id: file.name }).then(() => true, () => false);
    if (isTaken && !(mayReplace ??= confirm(`“${file.name}” is already here. Replace such images, and their metadata?`))) {
      throw new Error("An image of this name is already here, and was kept.");
    }
    await write("Upsert", { collection: into, items: [{ id: file.name, image: await base64Of(file) }] });
    added++;
  };
  const work = async () => {
    for (let file; (file = waiting.shift()); progress.value++) {
      await add(file).catch((error) => byId("adding-failures").append(failureItem(file.name, error.message)));
    }
  };
  await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, work));
  byId("adding-text").textContent = `Added ${count(added)} of ${plural(progress.max, "image")}.`;
  progress.hidden = true;
  byId("add").disabled = false;
  dispatchEvent(new Event("written"));
}

const turn = () => (scrollTo(0, 0), browse());
byId("next").onclick = () => turn(tokens.push(nextToken));
byId("previous").onclick = () => turn(tokens.pop());
byId("browse-form").onsubmit = (event) => (event.preventDefault(), browse());
byId("browse-filter").oninput = ({ target }) => target.value || browse();
byId("add").onclick = () => byId("add-files").click();
byId("add-files").onchange = ({ target }) => {
  if (target.files.length) addFiles(target.files);
  target.value = "";
};
