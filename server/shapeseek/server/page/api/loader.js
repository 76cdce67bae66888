// Hold the answer to one question, so that a screen can be drawn at any moment from what is known.
import { redraw } from "../state.js";
import { edition } from "./freshness.js";
import { asFailure } from "./requests.js";

const RETRY_MS = 5000;

/** @template T */
export class Loader {
  /** The last answer. While the next one loads, it is that of an earlier question. @type {T | undefined} */
  last;
  /** @type {import("./requests.js").Failure | undefined} */
  error;
  isLoading = false;
  #question = "";
  #failedAt = 0;
  #edition = 0;
  #control = new AbortController();

  /**
   * Give the answer if it is here. A new question cancels the one before, and its answer redraws the page.
   * @param {unknown} question @param {(signal: AbortSignal) => Promise<T>} load
   */
  ask(question, load) {
    const text = JSON.stringify(question);
    const isRetryDue = this.error?.isTransient && Date.now() > this.#failedAt + RETRY_MS;
    if (text !== this.#question || isRetryDue || (this.error && this.#edition !== edition.any)) {
      this.#edition = edition.any;
      this.#control.abort();
      this.#control = new AbortController();
      this.#question = text;
      this.#run(load, this.#control.signal);
    }
    return this.isLoading ? undefined : this.last;
  }

  /** Drop the question and its answer. */
  clear() {
    this.#control.abort();
    this.#question = "";
    Object.assign(this, { last: undefined, error: undefined, isLoading: false });
  }

  /** @param {(signal: AbortSignal) => Promise<T>} load @param {AbortSignal} signal */
  async #run(load, signal) {
    Object.assign(this, { error: undefined, isLoading: true });
    const outcome = await load(signal).then(
      (last) => ({ last }),
      (error) => ({ last: undefined, error: asFailure(error) }),
    );
    if (signal.aborted) return;
    Object.assign(this, outcome, { isLoading: false });
    this.#failedAt = Date.now();
    redraw();
  }
}
