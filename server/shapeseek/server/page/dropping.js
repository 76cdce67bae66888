// Take the files that are dropped or pasted anywhere on the page.
import { server } from "./api/requests.js";
import { searchByFile } from "./search/query.js";
import { state } from "./state.js";
import { transferredFiles } from "./uploads/files.js";
import { addFiles } from "./uploads/queue.js";
import { confirmed } from "./view/confirm.js";
import { plural } from "./view/dom.js";

/** Browse adds files. Elsewhere one file is a query, and several are added if the user agrees. @param {DataTransfer} transfer */
async function take(transfer) {
  const { collection, screen } = state;
  const files = await transferredFiles(transfer);
  if (!files.length) return;
  if (screen === "browse" && !server.isReadOnly) return addFiles(collection, files);
  if (files.length === 1 || server.isReadOnly) return files[0].file && searchByFile(files[0].file);
  const question = `Add ${plural(files.length, "file")} to ${collection}?`;
  const names = files.map(({ path }) => path);
  if (await confirmed({ question, names, action: "Add", isDangerous: false })) addFiles(collection, files);
}

/** Dragged or pasted text is left to the browser. @param {Event} event @param {DataTransfer | null} transfer */
function offer(event, transfer) {
  document.body.classList.remove("dropping");
  if (!transfer?.types.includes("Files")) return;
  // A spreadsheet's cell is copied both as text and as a picture.
  if (event.type === "paste" && event.target instanceof HTMLInputElement && transfer.types.includes("text/plain"))
    return;
  event.preventDefault();
  if (!document.querySelector("dialog[open]:not(#detail)")) take(transfer);
}

addEventListener("paste", (event) => offer(event, event.clipboardData));
addEventListener("drop", (event) => offer(event, event.dataTransfer));
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
