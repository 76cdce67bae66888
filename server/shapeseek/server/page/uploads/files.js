// List the files that were dropped, pasted or chosen, with everything inside any folders.

/** A file or a folder that cannot be read has only its path. @typedef {{ path: string, file?: File }} NamedFile */

/** As in an indexed folder, hidden files and folders are left out. @param {string} path */
const isHidden = (path) => path.includes("/.");
/** @param {NamedFile[]} some */
const inOrder = (some) => some.sort((one, other) => one.path.localeCompare(other.path, "en", { numeric: true }));

/** macOS gives names decomposed, which no typed text would match. @param {File} file @returns {NamedFile} */
const named = (file, path = file.webkitRelativePath || file.name) => ({ path: path.normalize(), file });

/** @param {File[]} files */
export const chosenFiles = (files) => inOrder(files.map((file) => named(file)).filter(({ path }) => !isHidden(path)));

/** @param {FileSystemEntry} entry @returns {Promise<NamedFile[]>} */
async function filesUnder(entry) {
  const path = entry.fullPath.slice(1);
  if (isHidden(path)) return [];
  try {
    if (entry.isFile) {
      const file = await new Promise((...ends) => /** @type {FileSystemFileEntry} */ (entry).file(...ends));
      return [named(file, path)];
    }
    const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
    const found = [];
    // A reader gives a hundred entries at a time.
    for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
      for (const inner of some) found.push(await filesUnder(inner));
    }
    return inOrder(found.flat());
  } catch {
    return [{ path }];
  }
}

/** Call this during the event, since the browser empties a transfer after it. @param {DataTransfer} transfer */
export async function transferredFiles(transfer) {
  const found = [...transfer.items]
    .filter(({ kind }) => kind === "file")
    .map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      if (entry?.isDirectory) return filesUnder(entry);
      return file ? [named(file)] : [];
    });
  return (await Promise.all(found)).flat();
}
