// A list to search, for things that the API lists in no useful order: they are read first, and sorted here.

import { replies } from "./api.js";
import { button, counted, fill, form, h, hint } from "./dom.js";
import { loaded, reread } from "./loading.js";
import { change, place, watching } from "./place.js";

const PAGES_AT_ONCE = 10;
const SHOWN_AT_ONCE = 100;

// The part of an address that is a finder's.
export const finding = ({ find, shown, looked }) => ({ find, shown, looked });

// Without capitals or accents.
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[łøđßı]/g, (letter) => PLAIN[letter]);
const PLAIN = { ł: "l", ø: "o", đ: "d", ß: "ss", ı: "i" };

// `operation` gives the entries in a member of its own name. An entry is searched by its `name`, its further `words`,
// and `fits(entry, search)`. `below(search, complete)` is drawn under the matches.
export function finder({ operation, fields, noun, label, order, orderName, name, words = name, fits, show, empty, below }) {
  const search = h("input.grow", { type: "search", "aria-label": label, placeholder: label });
  const results = h("div");
  let [entries, complete] = [null, true];

  const draw = () => {
    const [typed, shown] = [place.find ?? "", Number(place.shown) || SHOWN_AT_ONCE];
    if (search.value !== typed) search.value = typed;
    if (!entries) return;
    const asked = plain(typed.trim());
    const likeness = (entry) => [name(entry) === typed, name(entry) === typed.trim(), plain(name(entry)) === asked].filter(Boolean).length;
    const found = asked && entries.filter((entry) => plain(words(entry)).includes(asked) || fits?.(entry, asked));
    const matches = found ? found.sort((a, b) => likeness(b) - likeness(a)) : entries;
    const among = `${complete ? (entries.length === 1 ? "" : "all ") : "an arbitrary "}${counted(entries.length, noun)}`;
    const showMore = async () => {
      await change({ shown: shown + SHOWN_AT_ONCE }, { replace: true });
      results.querySelectorAll("li a")[shown].focus();
    };
    const lookFurther = async () => {
      await change({ looked: pages() + PAGES_AT_ONCE }, { replace: true });
      reread(list);
    };
    if (!entries.length && complete) return fill(results, empty);
    fill(
      results,
      hint(asked ? `${counted(matches.length, "match", "matches")} in ${among}.` : `Listing ${among}, ${orderName}.`, !complete && " There are more."),
      !complete && button("Look further", lookFurther),
      h("ul", {}, matches.slice(0, shown).map((entry) => h("li", {}, show(entry)))),
      matches.length > shown && button(`Show more ${noun}s`, showMore),
      below?.(typed, complete),
    );
  };
  const pages = () => Number(place.looked) || PAGES_AT_ONCE;
  const { promise: isRead, resolve: wasRead } = Promise.withResolvers();
  const list = loaded(async () => {
    const all = await replies(operation, { ...fields, limit: 1000 }, pages());
    [entries, complete] = [all.flatMap((page) => page[operation]).sort(order), !all.at(-1).cursor];
    draw();
    wasRead();
    return results;
  });
  search.addEventListener("input", () => change({ find: search.value, shown: null }, { replace: true }));
  const openFirst = () => isRead.then(() => search.isConnected && results.querySelector("a")?.click());
  return [form(openFirst, h("div.row", {}, search)), list, watching(["find", "shown"], draw)];
}
