// A list to search, for things that the API lists in no useful order: they are read first, and sorted here.

import { replies } from "./api.js";
import { button, counted, fill, form, h, hint } from "./dom.js";
import { loaded, reread } from "./loading.js";
import { change, place } from "./place.js";

const PAGES_AT_ONCE = 10;
const SHOWN_AT_ONCE = 100;

// `operation` gives the entries in a member of its own name. `words` is the text to search in an entry.
// `below(search, complete)` is drawn under the matches.
export function finder({ operation, fields, noun, label, order, orderName, words, show, empty, below }) {
  const search = h("input.grow", { type: "search", "aria-label": label, placeholder: label, value: place.find });
  const results = h("div");
  let [entries, complete, pages, shown] = [[], true, PAGES_AT_ONCE, SHOWN_AT_ONCE];

  const draw = () => {
    const asked = search.value.trim().toLowerCase();
    const isExact = (entry) => words(entry).toLowerCase() === asked;
    const matches = entries.filter((entry) => words(entry).toLowerCase().includes(asked)).sort((a, b) => isExact(b) - isExact(a));
    const among = `${complete ? (entries.length === 1 ? "" : "all ") : "an arbitrary "}${counted(entries.length, noun)}`;
    const showMore = () => {
      shown += SHOWN_AT_ONCE;
      draw();
      results.querySelectorAll("li a")[shown - SHOWN_AT_ONCE].focus();
    };
    const lookFurther = () => {
      pages += PAGES_AT_ONCE;
      reread(list);
    };
    if (!entries.length && complete) return fill(results, empty);
    fill(
      results,
      hint(asked ? `${counted(matches.length, "match", "matches")} in ${among}.` : `Listing ${among}, ${orderName}.`, !complete && " There are more."),
      !complete && button("Look further", lookFurther),
      h("ul", {}, matches.slice(0, shown).map((entry) => h("li", {}, show(entry)))),
      matches.length > shown && button(`Show more ${noun}s`, showMore),
      below?.(search.value, complete),
    );
  };
  const list = loaded(async () => {
    const all = await replies(operation, { ...fields, limit: 1000 }, pages);
    [entries, complete] = [all.flatMap((page) => page[operation]).sort(order), !all.at(-1).cursor];
    draw();
    return results;
  });
  search.addEventListener("input", () => {
    shown = SHOWN_AT_ONCE;
    change({ find: search.value }, { replace: true });
    draw();
  });
  return [form(() => results.querySelector("a")?.click(), h("div.row", {}, search)), list];
}
