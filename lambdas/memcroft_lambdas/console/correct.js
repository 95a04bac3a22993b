// Correcting a memory's text, against the version that was shown.

import { call, store, versionsOf } from "./api.js";
import { memoryText } from "./card.js";
import { confirmed } from "./dialog.js";
import { h, notify, warnings } from "./dom.js";
import { editor } from "./editor.js";
import { lists, preview } from "./forget.js";
import { loaded, refresh, reread } from "./loading.js";
import { change, place } from "./place.js";

// A fact's correction is a later version of it, so that recall knows its message to be outdated.
const isVersioned = (memory) => memory.kind === "fact" && !memory.superseded_by && memory.source.memories.length > 0;
const baseOf = (memory) => ({ id: memory.id, version: memory.version, isVersioned: isVersioned(memory) });

// `memory` is null if it has gone, and only a draft is left.
export function corrector(space, id, memory) {
  const save = (text, base, isOpen) => correct(space, id, text, base, isOpen);
  return editor([space, "memory", id], { label: "Text", text: memory?.text, base: memory && baseOf(memory), save });
}

async function correct(space, id, text, base, isOpen) {
  const done = (now, problems) => ({
    async after() {
      notify("Corrected.", problems);
      if (now.id !== id && place.memory === id) await change({ memory: now.id }, { replace: true });
      refresh();
    },
  });
  let memory;
  // Null while it is as it was shown.
  const overtaken = async () => {
    memory = await latest(space, base);
    if (memory.id === base.id && memory.version === base.version) return null;
    return memory.text === text ? done(memory) : { theirs: memoryText(memory), base: baseOf(memory) };
  };
  let outcome = await overtaken();
  if (outcome || !isOpen()) return outcome;

  const listed = lists();
  let shown;
  const body = loaded(async () => {
    shown = undefined;
    if (base.isVersioned) {
      shown = [memory];
      return h("p", {}, "The old text stays in the fact's history, and recall treats its message as outdated.");
    }
    const found = await preview(space, { ids: [memory.id] });
    const going = found.dependent_facts.filter((one) => one.kind === "fact");
    shown = [...found.dependent_facts, ...found.replies];
    return [
      h("p", {}, "The old text is not kept.", memory.kind === "turn" && " The transcript changes too, and a reply that repeats the old words leaves recall."),
      warnings(found.warnings),
      listed("Facts that depend on the old text, and will go", going),
      listed("Will be current again", found.current_again.filter((old) => going.some((fact) => fact.id === old.superseded_by))),
    ];
  });
  const act = async () => {
    if (!shown) throw new Error("Nothing was replaced, because the list of what will go has not loaded.");
    const agreed = versionsOf(shown);
    if ((outcome = await overtaken())) return;
    try {
      const reply = await (base.isVersioned ? supersede : update)({ space, if_shown: agreed }, memory, text);
      outcome = done(reply.memory, reply.warnings);
    } catch (error) {
      if (error.status !== 409) throw error;
      if ((outcome = await overtaken())) return;
      await reread(body);
      throw new Error("Nothing was replaced, because someone has changed what depends on this text. Check the list again.");
    }
  };
  const intro = h("p", {}, "In the space ", h("b", {}, space), ".");
  return (await confirmed({ question: "Replace this memory's text?", body: [intro, body], verb: "Replace", act })) && outcome;
}

async function latest(space, base) {
  const { memory } = await call("get", { space, id: base.id });
  if (!memory) throw new Error("This memory has been forgotten, so your text was not saved.");
  if (!base.isVersioned || !memory.superseded_by) return memory;
  return (await call("versions", { space, id: base.id })).memories.findLast((one) => !one.superseded_by) ?? memory;
}

const update = (fields, { id, version }, text) => call("update", { ...fields, id, text, if_version: version });

async function supersede(fields, fact, text) {
  const { scope, categories, metadata, payload, importance, owner, expires_at, show_secrets, source } = fact;
  const kept = { scope, categories, metadata, payload, importance, owner, expires_at, show_secrets, private: fact.private };
  // The server's clock is known to the second. Citing the message makes the correction go when that does.
  const at = new Date(Math.max(store.now + 1000, Date.parse(fact.at) + 1)).toISOString();
  const note = { ...kept, text, at, supersedes: fact.id, sources: source.memories.slice(0, 1) };
  const { saved, warnings: problems } = await call("remember", { ...fields, surface: source.surface, notes: [note] });
  if (!saved[0].memory) throw new Error("This memory has been forgotten, so your text was not saved.");
  return { memory: saved[0].memory, warnings: problems };
}
