// The side panel: one memory in full, with its sources, facts and history.

import { call, mayRead, memories, refusal } from "./api.js";
import { card, memoryText, shownText } from "./card.js";
import { editor, hasDraft } from "./correct.js";
import { button, cut, fill, h, hint, section, state, when } from "./dom.js";
import { forget } from "./forget.js";
import { loaded } from "./loading.js";
import { change, link, place } from "./place.js";

export function panel({ space, memory: id, in: holder = space }) {
  if (!id || !space || !mayRead(space)) return null;
  const heading = h("div.row", {}, h("h2", {}, "Memory"), button("Close", closePanel));
  const aside = h("aside", { "aria-label": "Memory", tabindex: -1 }, heading, loaded(() => details(holder, id)));
  queueMicrotask(() => aside.focus({ preventScroll: true }));
  return aside;
}

// The last link in the view that opened the panel. Focus goes back to it.
let opener = null;
document.addEventListener("click", (event) => (opener = event.target.closest("main a") ?? opener));

export async function closePanel() {
  const marked = document.querySelector("main a[aria-current][href*='memory=']:not(.pick)");
  await change({ memory: null, in: null });
  if (!place.memory) (marked ?? (opener?.isConnected ? opener : document.querySelector("main .grow .loaded, main .loaded")))?.focus({ preventScroll: true });
}

async function details(space, id) {
  const { memory } = await call("get", { space, id });
  if (!memory) return hasDraft() ? editor() : state("This memory has been forgotten, or has expired.");
  const hasHistory = memory.supersedes.length || memory.superseded_by;
  const [sources, facts, history] = await Promise.all([
    memories(space, memory.source.memories),
    memories(space, memory.facts),
    hasHistory ? call("versions", { space, id }).then((reply) => reply.memories) : [],
  ]);
  const listed = (title, all) => all.length > 0 && section(title, all.map((one) => card(space, one)));
  const body = h("div");
  const correct = () => fill(body, editor(space, memory));
  const forgetIt = async () => {
    if ((await forget(space, `“${cut(shownText(memory), 80)}”`, { ids: [id] })) && place.memory === id) closePanel();
  };
  const actions = [!memory.field && button(memory.masked_text == null ? "Correct" : "Reveal and correct", correct), button("Forget", forgetIt, ".danger")];
  const refused = refusal("update", space);
  fill(body, hasDraft() ? editor() : [memoryText(memory), refused ? hint(refused) : h("div.row", {}, actions)]);
  return [body, listed("Sources", sources), listed("Facts drawn from it", facts), listed("History", history), fields(space, memory)];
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
