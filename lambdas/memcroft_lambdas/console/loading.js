// Parts of the page that are read from the API, and read again in place when something changes.

import { button, failure, fill, h, state } from "./dom.js";
import { change, place, restoreScroll } from "./place.js";

const MOST_PAGES = 50;
const CARDS = ":scope > .card, :scope > .long > .card";
const rereads = new WeakMap();

// Shows what `load` gives, or its failure with a way to retry. `shown` is called once it is first on the page.
export function loaded(load, shown) {
  const box = h("div.loaded", { tabindex: -1 }, h("p.state", { role: "status" }, "Loading…"));
  let latest = 0;
  const run = async () => {
    const mine = ++latest;
    box.ariaBusy = "true";
    const content = await load().catch((error) => [failure(error.message), error.status !== 403 && button("Try again", run)]);
    if (mine !== latest) return;
    const focused = box.contains(document.activeElement) && document.activeElement;
    const isFocused = (one) => one === focused || (one.href ? one.href === focused.href : one.type === "checkbox" && one.value === focused.value);
    fill(box, content);
    box.ariaBusy = null;
    if (focused) ([...box.querySelectorAll("a, input, textarea")].find(isFocused) ?? box).focus({ preventScroll: true });
    if (mine === 1) shown?.(box);
    if (box.isConnected && !document.querySelector("[aria-busy]")) restoreScroll();
  };
  rereads.set(box, run);
  run();
  return box;
}

export const reread = (box) => rereads.get(box)();

// After a write. What is on the page stays until its replacement has come, so nothing jumps.
export const refresh = () => Promise.all([...document.querySelectorAll("#columns .loaded")].map(reread));

// A list that grows a page at a time. `read(cursor)` gives `{ entries, cursor }`, and `show` draws all entries.
export function paged(read, show, empty, shown) {
  let pages = [];
  const readNext = async (into) => {
    let page = await read(into.at(-1)?.cursor ?? null);
    while (!page.entries.length && page.cursor) page = await read(page.cursor);
    into.push(page);
  };
  let kept = [];
  const load = async () => {
    const [found, wanted] = [kept, Math.min(Number(place.pages) || 1, MOST_PAGES)];
    kept = [];
    do await readNext(found);
    while (found.length < wanted && found.at(-1).cursor);
    pages = found;
    const entries = pages.flatMap((page) => page.entries);
    return entries.length ? [show(entries), pages.at(-1).cursor && button("Show more", more)] : state(empty);
  };
  const more = async (event) => {
    event.target.disabled = true;
    const seen = box.querySelectorAll(CARDS).length;
    kept = [...pages];
    await change({ pages: pages.length + 1 }, { replace: true });
    await reread(box);
    const next = box.querySelectorAll(CARDS)[seen];
    (next?.querySelector("a") ?? next)?.focus({ preventScroll: true });
  };
  const box = loaded(load, shown);
  return box;
}
