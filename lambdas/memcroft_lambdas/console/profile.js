// What is known about a person, with each correction beside what it corrects.

import { call, exists, memories, store } from "./api.js";
import { card } from "./card.js";
import { h, hint, section, state, warnings } from "./dom.js";
import { loaded } from "./loading.js";
import { link } from "./place.js";
import { noSuchSpace } from "./spaces.js";

const MOST = 40;

export function profile({ space }) {
  return loaded(async () => {
    const found = await call("profile", { space, limit: MOST, budget: 0 });
    const all = link("a", { space, view: "memories" }, "Memories");
    const ids = Object.values(found.fields).flatMap((held) => held.map(({ id }) => id));
    if (!found.hits.length && !ids.length) {
      return (await exists(space)) ? state("Nothing lasting is known yet. Small talk, questions and private memories are under ", all, ".") : noSuchSpace(space);
    }
    const replaced = await memories(space, found.hits.flatMap((hit) => hit.memory.supersedes));
    const values = (await memories(space, ids)).sort((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id));
    const earlier = (hit) => [
      ...replaced.filter((old) => hit.memory.supersedes.includes(old.id)).map((old) => ["Replaces", old]),
      ...found.hits.filter((old) => old.updated_by.includes(hit.memory.id)).map((old) => ["Said earlier", old.memory]),
    ];
    const entry = (hit) => {
      const olds = earlier(hit).map(([how, old]) => h("div", { role: "group", "aria-label": how }, hint(how), card(space, old)));
      return h("li.known", {}, card(space, hit.memory), olds.length > 0 && h("div.earlier", {}, olds));
    };
    // One that is itself corrected stands alone too, if it corrects a third.
    const current = found.hits.filter((hit) => !hit.updated_by.length || earlier(hit).length);
    const group = (title, hits) => hits.length > 0 && section(title, h("ul", {}, hits.map(entry)));
    return [
      h("h2", {}, `What is known about ${space}`),
      hint(`What matters most comes first, up to ${MOST} memories. The rest, and private ones, are under `, all, "."),
      found.hits.some((hit) => hit.updated_by.length) && hint("What was said earlier may still be true. A model is given both."),
      store.info.secrets === "keep" && hint("This store's secrets setting is keep, so memories are shown unmasked, as a model gets them."),
      warnings(found.warnings),
      values.length > 0 && section("Profile", h("ul", {}, values.map((value) => h("li.known", {}, card(space, value))))),
      group("Facts and notes", current.filter((hit) => hit.memory.kind !== "turn")),
      group("In their own words", current.filter((hit) => hit.memory.kind === "turn")),
    ];
  });
}
