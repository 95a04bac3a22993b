// Calls to the API, and what it lets this caller do.

import { credential } from "./credential.js";
import { randomName } from "./dom.js";

// What the store said of itself and of this caller, and the time of its last reply.
export const store = { info: null, now: Date.now() };

// Sent twice with one key, these are applied once.
const KEYED = ["update", "remember", "set-profile", "erase"];
const WRITES = [...KEYED, "forget", "redact", "retry-jobs"];

// An error `isLost` if a write may have been applied all the same.
export async function call(operation, fields = {}) {
  const isKeyed = KEYED.includes(operation);
  const body = JSON.stringify(isKeyed ? { ...fields, key: randomName() } : fields);
  const isInDoubt = (error) => WRITES.includes(operation) && !fields.dry_run && !(error.status < 500);
  const lost = ({ message }) => Object.assign(new Error(`${message} The console cannot tell whether the change was made. It is safe to try again.`, { cause: message }), { isLost: true });
  try {
    return await post(operation, body);
  } catch (error) {
    if (!isInDoubt(error)) throw error;
    if (!isKeyed) throw lost(error);
    return post(operation, body).catch((again) => Promise.reject(again.status === 409 ? again : lost(again)));
  }
}

async function post(operation, body) {
  const sent = credential.get();
  const headers = { "Content-Type": "application/json", ...(sent && { Authorization: `Bearer ${sent}` }) };
  let response;
  try {
    response = await fetch(`v1/${operation}`, { method: "POST", headers, body, signal: AbortSignal.timeout(35000) });
    store.now = Date.parse(response.headers.get("Date")) || Date.now();
    if (response.ok) return await response.json();
  } catch {
    throw new Error("The server could not be reached, or its reply was lost.");
  }
  const reply = await response.json().catch(() => ({}));
  const { status } = response;
  // The gateway's own refusals, of a JWT or of an unsigned request, have no detail.
  const unknown = status === 401 || (status === 403 && !reply.detail);
  const fallback = unknown ? "The API refused this credential. It may have expired." : `The gateway answered with status ${status}.`;
  const error = Object.assign(new Error(reply.detail ?? fallback), { status, unknown, byLink: reply.details?.by_link });
  if (unknown && store.info && sent === credential.get()) document.dispatchEvent(new CustomEvent("refused", { detail: error }));
  throw error;
}

// For a change's `if_shown`.
export const versionsOf = (shown) => Object.fromEntries(shown.map(({ id, version }) => [id, version]));

// The replies of an operation that stops with a cursor, up to `most` of them.
export async function replies(operation, fields, most = Infinity) {
  const all = [await call(operation, fields)];
  while (all.at(-1).cursor && all.length < most) all.push(await call(operation, { ...fields, cursor: all.at(-1).cursor }));
  return all;
}

export const sum = (all, name) => all.reduce((total, reply) => total + reply[name], 0);

export async function memories(space, ids) {
  if (!ids.length) return [];
  const pages = await replies("list", { space, ids: [...new Set(ids)], include_superseded: true, oldest_first: true });
  return pages.flatMap((page) => page.memories);
}

export async function exists(space) {
  const [listed, talked] = await Promise.all([
    call("list", { space, limit: 1, include_superseded: true }),
    call("sessions", { space, limit: 1 }),
  ]);
  return Boolean(listed.memories.length || listed.cursor || talked.sessions.length || talked.cursor);
}

export const mayRead = (space) => !store.info.space || [store.info.space, ...store.info.also].includes(space);

// Why the caller may not make this change, or null. The API decides: this saves filling in a form in vain.
export function refusal(operation, space) {
  const { info } = store;
  if (info.read_only) return "This credential is read-only. Sign in with one that may write to change anything.";
  if (info.space && space && space !== info.space) return "This credential may only read this shared space.";
  if (info.end_user && !["update", "forget", "set-profile"].includes(operation)) return "An end user's credential cannot do this. Use your server's key.";
  return null;
}
