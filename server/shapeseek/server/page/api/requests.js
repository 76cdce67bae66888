// The one way to the server. A call waits out an outage and is then sent again, so no screen needs to.
// That is safe, since each call either only reads or has a `request_id`.
import { redraw } from "../state.js";

const KEY = "shapeseek-key";
const HEARTBEAT_MS = 2000;
const HEARTBEAT_TIMEOUT_MS = 6000;
// The server's own deadline is a minute.
const CALL_TIMEOUT_MS = 65_000;
const SLOWEST_BYTES_A_MS = 30;
// A call that fails this often while the server is well is itself at fault.
const MAX_FAILURES = 3;
const FIRST_PAUSE_MS = 250;
const MAX_PAUSE_MS = 5000;

/** A failure with one of the API's reasons, or one of the page's own. */
export class Failure extends Error {
  /** @param {string} reason @param {string} message */
  constructor(reason, message, status = 0) {
    super(message);
    this.reason = reason;
    this.status = status;
  }

  /** Whether it may end without a change to the request. */
  get isTransient() {
    return this.reason === "NO_ANSWER" || [401, 408, 502, 503].includes(this.status);
  }
}

/** @param {unknown} error */
export const asFailure = (error) => (error instanceof Failure ? error : new Failure("PAGE", String(error)));

export const server = {
  /** The last status that it gave. @type {Api.StatusResponse | undefined} */
  status: undefined,
  /** Why it gave none just now. @type {Failure | undefined} */
  outage: undefined,
  /** Whether the key is read-only, once that is known. @type {boolean | undefined} */
  isReadOnly: undefined,
};

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

/** @typedef {{ signal?: AbortSignal, reviver?: Parameters<typeof JSON.parse>[1] }} CallOptions */

/** @param {string} method @param {string} body @param {number} timeout @param {CallOptions} options */
async function post(method, body, timeout, { signal, reviver } = {}) {
  const key = sessionStorage.getItem(KEY);
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const ending = AbortSignal.any([AbortSignal.timeout(timeout), ...(signal ? [signal] : [])]);
  let response, text, reply;
  try {
    response = await fetch(`v1/${method}?plain`, { method: "POST", headers, body, signal: ending });
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    throw new Failure("NO_ANSWER", "The server does not answer.");
  }
  try {
    reply = JSON.parse(text, reviver);
  } catch {
    // It is a proxy's own page.
  }
  if (response.ok && reply) return reply;
  const { reason = "PROXY", message = `The server's address answers with HTTP ${response.status}.` } =
    reply?.error ?? {};
  throw new Failure(reason, message, response.status);
}

/**
 * @template {keyof Api.Calls} Method
 * @param {Method} method @param {Api.Calls[Method]["request"]} request @param {CallOptions} options
 * @returns {Promise<Api.Calls[Method]["reply"]>}
 */
export async function call(method, request, options = {}) {
  const body = JSON.stringify(request);
  const timeout = Math.round(CALL_TIMEOUT_MS + body.length / SLOWEST_BYTES_A_MS);
  for (let failures = 0, wait = FIRST_PAUSE_MS; ; wait = Math.min(2 * wait, MAX_PAUSE_MS)) {
    if (server.outage) await new Promise((resume) => waiting.push(resume));
    try {
      return await post(method, body, timeout, options);
    } catch (error) {
      if (!(error instanceof Failure && (error.isTransient || error.status === 429))) throw error;
      await checkServer();
      if (server.outage) continue;
      if (error.isTransient && ++failures === MAX_FAILURES) throw error;
      await pause(wait);
    }
  }
}

/** The calls that wait for an outage to end. @type {((_: void) => void)[]} */
const waiting = [];
/** @type {Promise<void> | undefined} */
let checking;

/** Ask for the status, unless that is under way. */
export const checkServer = () => (checking ??= readStatus().finally(() => (checking = undefined)));

/** Get a status that is no older than this call. */
export async function checkServerAfresh() {
  await checking;
  await checkServer();
}

async function readStatus() {
  try {
    const status = await post("Status", "{}", HEARTBEAT_TIMEOUT_MS);
    server.isReadOnly ??= hasKey() && (await isRefusedWrites());
    Object.assign(server, { status, outage: undefined });
    for (const resume of waiting.splice(0)) resume();
  } catch (error) {
    server.outage = asFailure(error);
  }
  redraw();
}

/** A deletion of no images changes nothing, but needs the right to write. */
async function isRefusedWrites() {
  try {
    await post("Delete", "{}", HEARTBEAT_TIMEOUT_MS);
    return false;
  } catch (error) {
    if (asFailure(error).reason === "KEY_READ_ONLY") return true;
    throw error;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const needsKey = () => server.outage?.reason === "KEY_REQUIRED";

/** @param {string} key */
export async function useKey(key) {
  await checking;
  sessionStorage.setItem(KEY, key);
  server.isReadOnly = undefined;
  await checkServer();
}

export async function keepChecking() {
  addEventListener("online", checkServer);
  addEventListener("visibilitychange", checkServer);
  await checkServer();
  while (true) {
    await pause(HEARTBEAT_MS);
    if (!needsKey() && (!document.hidden || waiting.length)) await checkServer();
  }
}

/** @param {string} name */
export const collectionNamed = (name) => server.status?.collections.find((one) => one.name === name);
