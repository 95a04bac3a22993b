// Correcting a memory's text. A draft is lost only when its author says so.

import { call } from "./api.js";
import { memoryText } from "./card.js";
import { confirmed } from "./dialog.js";
import { button, failure, fill, form, h, notify, section, warnings } from "./dom.js";
import { listed, preview } from "./forget.js";
import { refresh } from "./loading.js";
import { leaving, place } from "./place.js";

let draft = null;

export const hasDraft = () => draft !== null;
export const dropDraft = () => (draft = leaving.ask = null);

addEventListener("beforeunload", (event) => draft?.isChanged() && event.preventDefault());

async function mayDiscard() {
  const ask = () => confirmed({ question: "Discard your correction?", body: "It has not been saved.", verb: "Discard", decline: "Keep editing" });
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (draft?.isChanged() && !(await ask())) return false;
  dropDraft();
  return true;
}

// With no arguments, the editor that is already open.
export function editor(space, memory) {
  if (!memory) return draft.element;
  const text = h("textarea", { "aria-label": "Text" }, memory.text);
  const problem = h("div");
  let { version } = memory;

  const replace = async () => {
    try {
      const reply = await call("update", { space, id: memory.id, text: text.value, if_version: version });
      if (draft?.element === element) dropDraft();
      notify("Corrected.", reply.warnings);
      refresh();
    } catch (error) {
      const theirs = error.status === 409 && (await call("get", { space, id: memory.id })).memory;
      if (!theirs || draft?.element !== element) throw error;
      version = theirs.version;
      const advice = "Someone changed this memory while you were editing. Your text is above. Save again to replace theirs, or cancel to keep it.";
      fill(problem, failure(advice), section("Their text", memoryText(theirs)));
    }
  };
  const save = async () => {
    if (!text.value.trim()) return fill(problem, failure("A memory needs some text. To remove it, cancel and choose Forget."));
    if (!draft.isChanged() && version === memory.version) return fill(problem, failure("The text has not changed."));
    try {
      const body = consequences(space, memory, await preview(space, { ids: [memory.id] }));
      if (draft?.element === element && !document.querySelector("dialog")) confirmed({ question: "Replace this memory's text?", body, verb: "Replace", act: replace });
    } catch (error) {
      fill(problem, failure(error.message));
    }
  };
  const cancel = async () => (await mayDiscard()) && refresh();
  const element = form(save, text, problem, h("div.row", {}, h("button.primary", {}, "Save"), button("Cancel", cancel)));

  const original = text.value;
  draft = { element, isChanged: () => text.value !== original };
  leaving.ask = (to) => ["space", "in", "memory"].every((key) => (to[key] ?? null) === (place[key] ?? null)) || mayDiscard();
  queueMicrotask(() => text.focus());
  return element;
}

// New words take with them the facts that forgetting would, but the memory goes on superseding what it did.
function consequences(space, memory, found) {
  const going = found.dependent_facts;
  return [
    h("p", {}, `In the space ${space}. The old text is not kept.`, memory.kind === "turn" && " The transcript changes too."),
    warnings(found.warnings),
    listed("Facts that depend on the old text, and will go", going),
    listed("Will be current again", found.current_again.filter((old) => going.some((fact) => fact.id === old.superseded_by))),
  ];
}
