// The Forget view: the three ways to remove something that do not start from one memory.

import { call, exists, refusal, replies, sum } from "./api.js";
import { typed } from "./credential.js";
import { confirmed } from "./dialog.js";
import { button, counted, fill, form, h, hint, labelled, notify, section, state, warnings } from "./dom.js";
import { choice, forget, preview } from "./forget.js";
import { loaded, reread } from "./loading.js";
import { change, go, link, place, watching } from "./place.js";
import { noSuchSpace } from "./spaces.js";

export function removal({ space }) {
  const unless = (operation, draw) => (refusal(operation, space) ? hint(refusal(operation, space)) : draw(space));
  let parts;
  return loaded(async () => {
    if (!(await exists(space))) return noSuchSpace(space);
    // Drawn once, so that what has been typed outlasts a refresh.
    parts ??= h(
      "div.ways",
      {},
      section("Forget a topic", topic(space)),
      section("Redact a text", unless("redact", redaction)),
      section("Erase the space", unless("erase", erasure)),
    );
    return parts;
  });
}

function topic(space) {
  const about = h("input.grow", { type: "search", "aria-label": "Topic", placeholder: "A topic, such as: my divorce", required: true });
  const matches = async (words) => {
    const found = await preview(space, { about: words });
    if (!found.memories.length) return [warnings(found.warnings), state("Nothing was found about that.")];
    const picked = new Set([...found.memories, ...found.replies].map((memory) => memory.id));
    const review = () => (picked.size ? forget(space, `what you ticked about “${words}”`, { ids: [...picked] }) : notify("Tick at least one memory."));
    const refused = refusal("forget", space);
    return [
      warnings(found.warnings),
      hint("A search can miss things, and can find too much. Untick what should stay."),
      [...found.memories, ...found.replies].map((memory) => choice(memory, picked)),
      refused ? hint(refused) : button("Review and forget", review, ".danger"),
    ];
  };
  const results = watching(["asked"], ({ asked }) => {
    const words = (about.value = typed.get(asked).about ?? "");
    return words && loaded(() => matches(words));
  });
  return [form(() => change({ asked: typed.keep({ about: about.value }) }), h("div.row", {}, about, h("button", {}, "Find"))), results];
}

function redaction(space) {
  const text = h("textarea.line", { required: true, minlength: 3, autocomplete: "off", spellcheck: "false" });
  const replacement = h("input", { value: "[redacted]", required: true });
  const outcome = h("div");
  const act = async () => {
    const all = await replies("redact", { space, text: text.value, replacement: replacement.value });
    const changed = `Redacted ${counted(sum(all, "memories"), "memory", "memories")} and ${counted(sum(all, "messages"), "message")} in ${space}.`;
    const unreadable = all.flatMap((reply) => reply.unreadable);
    const where = ({ session, seq, id }) =>
      h("li", {}, id ? link("a", { space, view: "forget", memory: id }, `memory ${id}`) : link("a", { space, view: "sessions", session, message: seq }, `${session}, message ${seq}`));
    const problems = [...new Set(all.flatMap((reply) => reply.warnings))];
    notify(changed, problems);
    fill(outcome, unreadable.length > 0 && [warnings(["These have binary payloads, which may still hold the text. Forget them to be sure."]), h("ul", {}, unreadable.map(where))]);
    text.value = "";
    document.querySelectorAll(".ways .loaded").forEach(reread);
  };
  const ask = () => {
    const body = `Wherever the space ${space} holds these ${counted(text.value.length, "character")}, they become ${replacement.value}. This cannot be undone.`;
    confirmed({ question: "Redact this text?", body, verb: "Redact", act });
  };
  return [
    hint("Replaces an exact text, such as a password, in every memory, message and tool result. Capitals matter."),
    form(ask, h("div.fields", {}, labelled("Text to remove", text), labelled("Replace it with", replacement)), h("button.danger", {}, "Redact")),
    outcome,
  ];
}

function erasure(space) {
  const ask = async () => {
    const name = h("input.grow", { "aria-label": "The space's name", autofocus: true });
    const act = async () => {
      if (name.value !== space) throw new Error("That is not the space's name.");
      notify(`Erased ${counted((await call("erase", { space })).count, "memory", "memories")} in ${space}.`);
    };
    const body = [h("p", {}, "Every memory and transcript in this space goes, for good. Type its name to go ahead."), h("div.row", {}, name)];
    if ((await confirmed({ question: `Erase ${space}?`, body, verb: "Erase", act })) && place.space === space) go({});
  };
  return [hint("Removes every memory and transcript at once."), button("Erase space", ask, ".danger")];
}
