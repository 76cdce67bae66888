// What stands in a list's place while it loads, when it is empty and when it has failed.
import { refresh } from "../api/freshness.js";
import { go, state } from "../state.js";
import { fill, html } from "./dom.js";

/** @typedef {import("./dom.js").Content} Content */

/** @param {string} title @param {Content[]} text */
export const notice = (title, ...text) => html("p", { class: "state" }, html("strong", {}, title), ...text);

/** @param {import("../api/requests.js").Failure} error */
export function failureNotice({ reason, message, status }) {
  if (reason === "COLLECTION_NOT_FOUND") return notice("No such collection", message);
  const again = status >= 500 && html("button", { click: () => refresh() }, "Try again");
  const title = reason === "INVALID_FILTER" ? "The filter is not valid" : "That did not work";
  return Object.assign(notice(title, message, again), { role: "alert" });
}

/**
 * Show a loader's answer. An earlier answer stays, dimmed, until the next is here.
 * @template T
 * @param {HTMLElement} container @param {import("../api/loader.js").Loader<T>} loader
 * @param {(answer: T) => Content} build @param {unknown[]} causes What else the content is drawn from.
 */
export function showLoaded(container, { last, error, isLoading }, build, causes = []) {
  container.ariaBusy = String(isLoading);
  fill(container, [last, error, ...causes], () => {
    if (error) return failureNotice(error);
    return last === undefined ? notice("Loading…") : build(last);
  });
}

export function moreButton() {
  const click = () => go({ page: state.page + 1 }, { replace: true });
  return html("button", { class: "more", "data-key": "more", click }, "Show more");
}

/** @param {string} id @param {Content} cause */
export const failureItem = (id, cause) => html("li", {}, html("strong", {}, id), html("span", {}, cause));
