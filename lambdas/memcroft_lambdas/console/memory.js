// The side panel: one memory in full, with its sources, facts and history, or else one field of the profile.

import { call, mayRead, memories, refusal, store } from "./api.js";
import { card, memoryText, shownText } from "./card.js";
import { corrector } from "./correct.js";
import { button, cut, fill, h, hint, section, state, when } from "./dom.js";
import { hasDraft } from "./editor.js";
import { fieldDetails, titleOf } from "./field.js";
import { forget, preview } from "./forget.js";
import { loaded } from "./loading.js";
import { change, link, place } from "./place.js";

export function panel({ space, memory: id, in: holder = space, field }) {
  if (!(id || field) || !space || !mayRead(space)) return null;
  const title = id ? "Memory" : titleOf(field);
  const heading = h("div.row", {}, h("h2", {}, title), button("Close", closePanel));
  const aside = h("aside", { "aria-label": id ? title : "Field", tabindex: -1 }, heading, loaded(() => (id ? details(holder, id) : fieldDetails(space, field))));
  queueMicrotask(() => aside.focus({ preventScroll: true }));
  return aside;
}

// The last link in the view that opened the panel. Focus goes back to it.
let opener = null;
document.addEventListener("click", (event) => (opener = event.target.closest("main a") ?? opener));

export async function closePanel() {
  const marked = document.querySelector("main a[aria-current]:not(.pick, .filter)");
  await change({ memory: null, in: null, field: null });
  if (!place.memory && !place.field) (marked ?? (opener?.isConnected ? opener : document.querySelector("main .grow .loaded, main .loaded")))?.focus({ preventScroll: true });
}

async function details(space, id) {
  const { memory } = await call("get", { space, id });
  const refused = refusal("update", space);
  const isEdited = () => !refused && place.memory === id && hasDraft([space, "memory", id]);
  if (!memory) return [state("This memory has been forgotten, or has expired."), isEdited() && corrector(space, id, null)];
  const hasHistory = memory.supersedes.length || memory.superseded_by;
  const [sources, facts, history, mayForget] = await Promise.all([
    memories(space, memory.source.memories),
    memories(space, memory.facts),
    hasHistory ? call("versions", { space, id }).then((reply) => reply.memories) : [],
    refused || !store.info.end_user || preview(space, { ids: [id] }).then((found) => found.memories.length > 0),
  ]);
  const listed = (title, all) => all.length > 0 && section(title, all.map((one) => card(space, one)));
  const body = h("div");
  const correct = () => fill(body, corrector(space, id, memory));
  const forgetIt = async () => {
    if ((await forget(space, `“${cut(shownText(memory), 80)}”`, { ids: [id] })) && place.memory === id) closePanel();
  };
  const toField = memory.field && link("a", (here) => ({ ...here, space, memory: null, in: null, field: memory.field }), "Open its field");
  const actions = [mayCorrect(memory) && button(memory.masked_text == null ? "Correct" : "Reveal and correct", correct), mayForget && button("Forget", forgetIt, ".danger")];
  if (isEdited()) correct();
  else fill(body, memoryText(memory), memory.quote && hint(`Their words: “${memory.quote}”`), h("div.row", {}, refused ? hint(refused) : actions, toField));
  return [body, listed("Sources", sources), listed("Facts drawn from it", facts), listed("History", history), fields(space, memory)];
}

// An action or a summary is worded from its messages, and a value is changed through its field.
function mayCorrect({ kind, field, source }) {
  return !field && (store.info.end_user ? source.role === "user" : ["turn", "note", "fact"].includes(kind));
}

function fields(space, memory) {
  const { session, seq, surface } = memory.source;
  const metadata = JSON.stringify(memory.metadata);
  const values = {
    Id: memory.id,
    Space: space,
    Said: when(memory.at),
    Session: session && link("a", { space, view: "sessions", session, message: seq }, seq ? `${session}, message ${seq}` : session),
    Surface: surface,
    Scope: link("a", { space, view: "memories", scope: memory.scope }, memory.scope),
    Categories: memory.categories.join(", "),
    // The store masks no secret in it.
    Metadata: metadata !== "{}" && button("Show metadata", (event) => event.target.replaceWith(metadata)),
    Owner: memory.owner,
    Version: String(memory.version),
    Superseded: when(memory.superseded_at),
    Expires: when(memory.expires_at),
  };
  const shown = Object.entries(values).filter(([, value]) => value);
  return h("dl", {}, shown.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}
