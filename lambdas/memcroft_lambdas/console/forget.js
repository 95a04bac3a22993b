// Forgetting, after showing exactly what will go, what will stay and what will come back.

import { call, memories, replies, sum, versionsOf } from "./api.js";
import { shownText, summary } from "./card.js";
import { confirmed } from "./dialog.js";
import { counted, h, hint, meta, notify, section, state, warnings } from "./dom.js";
import { loaded, refresh, reread } from "./loading.js";

export const preview = (space, filter) => call("preview-forget", { space, ...filter });

// Gives a function that draws a titled list. A memory that it has drawn before with another text shows both.
export function lists() {
  const first = new Map();
  const entry = (memory) => {
    if (!first.has(memory.id)) first.set(memory.id, shownText(memory));
    const before = first.get(memory.id);
    return summary("div.card", memory, before !== shownText(memory) && h("span.text.warning", {}, `Changed by someone else. It was: ${before}`));
  };
  return (title, all) => all.length > 0 && section(title, all.map(entry));
}

// A memory with a box, which calls `ticked(isTicked)`.
export function choice(memory, checked, ticked) {
  const box = h("input", { type: "checkbox", checked, value: memory.id, onchange: () => ticked(box.checked) });
  return summary((parts) => h("label.card.choice", {}, box, h("span", {}, parts)), memory);
}

export const traffic = (title, { messages }) =>
  messages.length > 0 && section(title, messages.map(({ text, role, session, seq }) => h("div.card", {}, h("code.text", {}, text), meta(role, `session ${session}, message ${seq}`))));

const touched = (found) => [...found.memories, ...found.dependent_facts, ...found.replies];
// A summary is written again by itself.
const effects = (found) => JSON.stringify([touched(found), found.current_again].map((all) => versionsOf(all.filter(({ kind }) => kind !== "summary"))).concat(found.messages));

// Resolves to whether it was done.
export function forget(space, what, filter, note) {
  const [offered, added, listed] = [new Map(), new Set(), lists()];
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
    seen = found;
    const staying = [...sources, ...found.replies].filter((memory) => !isGoing(memory.id));
    for (const memory of staying) offered.set(memory.id, memory);
    const tick = (id) => (isTicked) => {
      added[isTicked ? "add" : "delete"](id);
      reread(body);
    };
    const choices = [...offered.values()].map((memory) => choice(memory, added.has(memory.id), tick(memory.id)));
    const said = going.filter((memory) => memory.kind === "turn").length + found.messages.length;
    return [
      warnings(found.complete ? [] : ["More may go than is listed here.", ...found.warnings]),
      going.length || said ? h("p", {}, `${counted(going.length, "memory", "memories")} will go`, said > 0 && `, with ${counted(said, "message")} of the transcript`, ".") : state("No memory matches."),
      found.current_again.length > 0 && h("p.warning", {}, `${counted(found.current_again.length, "superseded memory", "superseded memories")} will be current again.`),
      listed("Will be current again", found.current_again),
      listed("Will go", found.memories),
      listed("Rests on them, and will go too", found.dependent_facts),
      traffic("Other messages that go too", found),
      filter.ids ? choices.length > 0 && section("Will stay unless you tick them", hint("A reply leaves recall either way."), choices) : listed("Replies that will stay, but leave recall", staying),
    ];
  });

  const act = async () => {
    if (seen === undefined) throw new Error("Nothing was forgotten, because the list of what will go has not loaded.");
    const [agreed, fields] = [seen, chosen()];
    const again = async (message) => {
      await reread(body);
      throw new Error(message);
    };
    if (effects(await preview(space, fields)) !== effects(agreed)) await again("Nothing was forgotten, because the memories have changed since they were listed. Check the list again.");
    try {
      const all = await replies("forget", { space, ...fields, if_shown: agreed.complete ? versionsOf(touched(agreed)) : null });
      notify(`Forgot ${counted(sum(all, "count"), "memory", "memories")} in ${space}.`);
    } catch (error) {
      if (error.status === 409) await again("The forget stopped, because the memories have changed since they were listed. What is listed now is still stored.");
      const left = error.isLost && (await preview(space, fields).catch(() => null));
      if (!left) throw error;
      if (left.memories.length || left.messages.length) await again(`${error.cause} Some or all of it is still stored, and the forget may be running yet. It is safe to try again.`);
      notify(`The reply was lost, but a check shows that it is forgotten in ${space}.`);
    } finally {
      refresh();
    }
  };
  const intro = h("p", {}, "In the space ", h("b", {}, space), ". This cannot be undone. ", note);
  return confirmed({ question: `Forget ${what}?`, body: [intro, body], verb: "Forget", act });
}
