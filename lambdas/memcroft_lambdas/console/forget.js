// Forgetting, after showing exactly what will go, what will stay and what will come back.

import { call, memories, replies, sum } from "./api.js";
import { summary } from "./card.js";
import { confirmed } from "./dialog.js";
import { counted, h, notify, section, state, warnings } from "./dom.js";
import { loaded, refresh, reread } from "./loading.js";

export const preview = (space, filter) => call("preview-forget", { space, ...filter });

export const listed = (title, all) => all.length > 0 && section(title, all.map((memory) => h("div.card", {}, summary(memory))));

// A memory with a box that adds its id to the set `picked`, or takes it out.
export function choice(memory, picked, changed) {
  const onchange = (event) => {
    picked[event.target.checked ? "add" : "delete"](memory.id);
    changed?.();
  };
  return h("label.card.choice", {}, h("input", { type: "checkbox", checked: picked.has(memory.id), onchange }), h("span", {}, summary(memory)));
}

const effects = (found) => JSON.stringify([found.memories, found.dependent_facts, found.current_again].map((all) => all.map(({ id, text }) => [id, text])));

// Resolves to whether it was done.
export function forget(space, what, filter, note) {
  const [offered, added] = [new Map(), new Set()];
  const chosen = () => (filter.ids ? { ids: [...filter.ids, ...added] } : filter);
  let seen;

  const body = loaded(async () => {
    seen = undefined;
    const asked = JSON.stringify(chosen());
    const found = await preview(space, chosen());
    const going = [...found.memories, ...found.dependent_facts];
    const isGoing = (id) => going.some((memory) => memory.id === id);
    const sources = filter.ids ? await memories(space, found.memories.flatMap((memory) => memory.source.memories).slice(0, 1000)) : [];
    if (asked !== JSON.stringify(chosen())) return null;
    seen = effects(found);
    const staying = [...sources, ...found.replies].filter((memory) => !isGoing(memory.id));
    for (const memory of staying) offered.set(memory.id, memory);
    const choices = [...offered.values()].map((memory) => choice(memory, added, () => reread(body)));
    const turns = going.filter((memory) => memory.kind === "turn").length;
    return [
      warnings(found.complete ? [] : ["More may go than is listed here.", ...found.warnings]),
      going.length ? h("p", {}, `${counted(going.length, "memory", "memories")} will go`, turns > 0 && `, with ${counted(turns, "message")} of the transcript`, ".") : state("No memory matches."),
      found.current_again.length > 0 && h("p.warning", {}, `${counted(found.current_again.length, "superseded memory", "superseded memories")} will be current again.`),
      listed("Will be current again", found.current_again),
      listed("Will go", found.memories),
      listed("Facts that depend on them, and will go too", found.dependent_facts),
      found.messages.length > 0 && section("Other messages that go too", found.messages.map((message) => h("div.card", {}, `${message.role}: ${message.text}`))),
      filter.ids ? choices.length > 0 && section("Will stay unless you tick them, though a reply leaves recall", choices) : listed("Replies that will stay, but leave recall", staying),
    ];
  });

  const act = async () => {
    if (seen === undefined) throw new Error("Nothing was forgotten, because the list of what will go has not loaded.");
    const [agreed, fields] = [seen, chosen()];
    if (effects(await preview(space, fields)) !== agreed) {
      await reread(body);
      throw new Error("Nothing was forgotten, because the memories have changed since they were listed. Check the list again.");
    }
    try {
      notify(`Forgot ${counted(sum(await replies("forget", { space, ...fields }), "count"), "memory", "memories")} in ${space}.`);
    } finally {
      refresh();
    }
  };
  const intro = h("p", {}, "In the space ", h("b", {}, space), ". This cannot be undone. ", note);
  return confirmed({ question: `Forget ${what}?`, body: [intro, body], verb: "Forget", act });
}
