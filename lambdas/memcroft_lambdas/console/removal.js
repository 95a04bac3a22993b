// The Forget view: the three ways to remove something that do not start from one memory.

import { call, exists, refusal, replies, sum } from "./api.js";
import { confirmed } from "./dialog.js";
import { button, counted, fill, form, h, hint, labelled, notify, section, state, warnings } from "./dom.js";
import { choice, forget, preview, traffic } from "./forget.js";
import { loaded, reread } from "./loading.js";
import { change, go, link, marks, place, watching } from "./place.js";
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
      section("Forget a topic", unless("forget", topic)),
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
    const [offered, kept] = [[...found.memories, ...found.replies], marks("keep")];
    const picked = new Set(offered.map(({ id }) => id).filter((id) => !kept.has(id)));
    const tick = (id) => (isTicked) => {
      picked[isTicked ? "add" : "delete"](id);
      kept.set(id, !isTicked);
    };
    const review = () => (picked.size ? forget(space, `what you ticked about “${words}”`, { ids: [...picked] }) : notify("Tick at least one memory."));
    return [
      warnings(found.warnings),
      hint("A search can miss things, and can find too much. Untick what should stay."),
      offered.map((memory) => choice(memory, picked.has(memory.id), tick(memory.id))),
      traffic("Tool calls and results, which go with their question and its reply", found),
      button("Review and forget", review, ".danger"),
    ];
  };
  let box;
  const results = watching(["about"], ({ about: words = "" }) => {
    about.value = words;
    return (box = words && loaded(() => matches(words)));
  });
  const find = () => (about.value === place.about ? reread(box) : change({ about: about.value, keep: null }));
  return [form(find, h("div.row", {}, about, h("button", {}, "Find"))), results];
}

// A change to a whole space. `count()` says what it would do, and `act(if_version)` does it while that is still so.
function counting(space, count, act) {
  let seen;
  const read = async () => ({ version: (await call("sessions", { space, limit: 1 })).version, text: await count() });
  const body = loaded(async () => {
    seen = undefined;
    seen = await read();
    return h("p", {}, seen.text);
  });
  const attempt = async () => {
    if (!seen) throw new Error("Nothing was changed, because the count has not loaded.");
    try {
      await act(seen.version);
    } catch (error) {
      if (error.status !== 409) throw error;
      await reread(body);
      throw new Error("This try changed nothing, because the space has changed since it was counted. Check the count again.");
    }
  };
  return [body, attempt];
}

function redaction(space) {
  const text = h("textarea.line", { required: true, minlength: 3, autocomplete: "off", spellcheck: "false" });
  const replacement = h("input", { value: "[redacted]", required: true });
  const outcome = h("div");
  const run = (fields) => replies("redact", { space, text: text.value, replacement: replacement.value, ...fields });
  const totals = (all) => `${counted(sum(all, "memories"), "memory", "memories")} and ${counted(sum(all, "messages"), "message")}`;
  const redact = async (version) => {
    const all = await run({ if_version: version });
    const changed = `Redacted ${totals(all)} in ${space}.`;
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
    const [found, act] = counting(space, async () => `It is in ${totals(await run({ dry_run: true }))}.`, redact);
    const body = [found, h("p", {}, `Wherever the space ${space} holds these ${counted(text.value.length, "character")}, they become ${replacement.value}. This cannot be undone.`)];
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
    const count = async () => {
      const [pages, counts] = await Promise.all([replies("sessions", { space, limit: 1000 }), replies("count", { space, include_superseded: true })]);
      return `It holds ${counted(sum(counts, "count"), "memory", "memories")} and ${counted(pages.flatMap((page) => page.sessions).length, "session")}.`;
    };
    const [held, erase] = counting(space, count, async (version) => {
      notify(`Erased ${counted((await call("erase", { space, if_version: version })).count, "memory", "memories")} in ${space}.`);
    });
    const act = () => {
      if (name.value !== space) throw new Error("That is not the space's name.");
      return erase();
    };
    const body = [held, h("p", {}, "All of it goes, for good. Type the space's name to go ahead."), h("div.row", {}, name)];
    if ((await confirmed({ question: `Erase ${space}?`, body, verb: "Erase", act })) && place.space === space) go({});
  };
  return [hint("Removes every memory and transcript at once."), button("Erase space", ask, ".danger")];
}
