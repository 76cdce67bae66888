// What is too large for the URL and must outlive a reload: query files, and the upload queue.
// A browser may refuse to store anything. The page then works on, and forgets these when it is closed.

/** @typedef {"queries" | "uploads" | "files"} Shelf */
/** @type {Shelf[]} */
const SHELVES = ["queries", "uploads", "files"];

/** @type {Promise<IDBDatabase>} */
const opened = new Promise((resolve, reject) => {
  // Servers behind one proxy share an origin.
  const request = indexedDB.open(`shapeseek${location.pathname}`);
  request.onupgradeneeded = () => SHELVES.forEach((name) => request.result.createObjectStore(name));
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

/**
 * Gives the result of the request that `work` returns, or undefined if the browser refused.
 * @param {Shelf} shelf @param {(store: IDBObjectStore) => IDBRequest | void} work @returns {Promise<any>}
 */
async function transact(shelf, work) {
  try {
    const transaction = (await opened).transaction(shelf, "readwrite");
    const request = work(transaction.objectStore(shelf));
    await new Promise((resolve, reject) => Object.assign(transaction, { oncomplete: resolve, onabort: reject }));
    return request?.result;
  } catch (error) {
    console.warn("The browser's storage is not available.", error);
  }
}

/** @param {Shelf} shelf @param {string} key */
export const read = (shelf, key) => transact(shelf, (store) => store.get(key));
/** @param {Shelf} shelf */
export const readAll = (shelf) => transact(shelf, (store) => store.getAll()).then((values) => values ?? []);
/** @param {Shelf} shelf @param {Map<string, unknown>} entries */
export const save = (shelf, entries) =>
  transact(shelf, (store) => entries.forEach((value, key) => store.put(value, key)));
/** @param {Shelf} shelf @param {string[]} keys */
export const remove = (shelf, keys) => transact(shelf, (store) => keys.forEach((key) => store.delete(key)));
export const forgetAll = () => Promise.all(SHELVES.map((shelf) => transact(shelf, (store) => store.clear())));
