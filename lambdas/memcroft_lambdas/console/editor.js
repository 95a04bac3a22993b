// Editing a text. A draft is lost only when its author says so: it outlasts a reload and the end of a sign-in.

import { store } from "./api.js";
import { drafts } from "./credential.js";
import { confirmed } from "./dialog.js";
import { button, failure, fill, form, h, hint, notify, section } from "./dom.js";
import { refresh } from "./loading.js";
import { leaving, place } from "./place.js";

const CONFLICT = "Someone changed this while you were editing. Yours is above. Save again to replace theirs, or cancel to keep it.";
let open = null;

const keyOf = (name) => JSON.stringify([store.info.tenant, ...name]);
export const hasDraft = (name) => open?.key === keyOf(name) || drafts.get(keyOf(name)) !== null;
export const closeEditor = () => (open = leaving.ask = null);

addEventListener("beforeunload", (event) => open?.isChanged() && event.preventDefault());

function drop(key) {
  drafts.drop(key);
  if (open?.key === key) closeEditor();
}

async function mayDiscard() {
  const ask = () => confirmed({ question: "Discard your correction?", body: "It has not been saved.", verb: "Discard", decline: "Keep editing" });
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (open?.isChanged() && !(await ask())) return false;
  if (open) drop(open.key);
  return true;
}

// The editor of what `name` names. `base` says which version of it was shown, and is kept with the draft.
// `save(text, base, isOpen)` resolves to false if the reader declined, to `{ theirs, base }` if someone else has changed it,
// and else to `{ after }`, which is called once the draft has gone.
export function editor(name, { label, input = h("textarea"), advice, text, base, save }) {
  const key = keyOf(name);
  if (open?.key === key) return open.element;
  const draft = drafts.get(key) ?? { text, original: text, base };
  const problem = h("div");
  const keep = () => drafts.keep(key, Object.assign(draft, { text: input.value }));
  const isChanged = () => input.value !== draft.original;
  let isSaving = false;

  const submit = async () => {
    if (isSaving) return;
    // An earlier change's "Saved" must not pass for this one's.
    notify("");
    if (!input.value.trim()) return fill(problem, failure("It needs some text. To remove it, cancel first."));
    if (!isChanged()) return fill(problem, failure("Nothing has changed."));
    isSaving = true;
    try {
      const outcome = await save(input.value, draft.base, () => open?.element === element);
      if (outcome?.theirs && open?.element === element) {
        Object.assign(draft, { base: outcome.base, original: null });
        keep();
        fill(problem, failure(CONFLICT), section("Theirs", outcome.theirs));
      } else if (outcome?.after) {
        drop(key);
        await outcome.after();
      }
    } catch (error) {
      fill(problem, failure(error.message));
    }
    isSaving = false;
  };
  const cancel = async () => (await mayDiscard()) && refresh();
  const element = form(submit, input, advice && hint(advice), problem, h("div.row", {}, h("button.primary", {}, "Save"), button("Cancel", cancel)));
  element.className = "editor";
  input.ariaLabel = label;
  // A field may spell a text in its own way, as with the ends of lines.
  const isFresh = draft.text === draft.original;
  input.value = draft.text;
  if (isFresh) draft.original = input.value;
  input.addEventListener("input", keep);

  open = { key, element, isChanged };
  leaving.ask = (to) => ["space", "in", "memory", "field"].every((part) => (to[part] ?? null) === (place[part] ?? null)) || mayDiscard();
  setTimeout(() => input.focus({ preventScroll: true }));
  return element;
}
