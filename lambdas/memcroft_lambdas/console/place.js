// Where the reader is. All of it is in the address, so a reload, Back and a shared link show the same.

import { fill, h } from "./dom.js";

const watchers = new WeakMap();
const changes = new WeakMap();
const read = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const address = (to) => `#${new URLSearchParams(Object.entries(to).filter(([, value]) => value != null && value !== ""))}`;

export let place = read();

// Whoever has unsaved work sets `ask(to)`, which resolves to whether it is all right to go there.
export const leaving = { ask: null };

export async function go(to, { replace = false } = {}) {
  if (leaving.ask && !(await leaving.ask(to))) return;
  saveScroll();
  const sameView = ["space", "view", "session", "from", "scope"].every((key) => (to[key] ?? "") === (place[key] ?? ""));
  history[replace || address(to) === address(place) ? "replaceState" : "pushState"]({ scroll: sameView ? scrollY : 0 }, "", address(to));
  arrive();
  if (!sameView) scrollTo(0, 0);
}

export const change = (fields, options) => go({ ...place, ...fields }, options);

// After Back, Forward or an edit of the address, which cannot be stopped but can be undone.
export async function followAddress() {
  const to = read();
  if (leaving.ask && !(await leaving.ask(to))) return history.pushState({ scroll: scrollY }, "", address(place));
  wantedScroll = history.state?.scroll ?? 0;
  arrive();
  if (!document.querySelector("[aria-busy]")) restoreScroll();
}

export function arrive() {
  place = read();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  for (const box of document.querySelectorAll(".watching")) if (box.isConnected) watchers.get(box)();
  relink();
}

function relink() {
  for (const anchor of document.querySelectorAll("a")) changes.get(anchor)?.();
}

// A set of names in the address, such as what is unfolded. Changing it draws nothing, and is no step for Back.
export function marks(key) {
  const all = () => place[key]?.split(",") ?? [];
  return {
    has: (name) => all().includes(encodeURIComponent(name)),
    set(name, isMarked) {
      const names = new Set(all());
      names[isMarked ? "add" : "delete"](encodeURIComponent(name));
      history.replaceState(history.state, "", address({ ...place, [key]: [...names].join(",") }));
      place = read();
      relink();
    },
  };
}

// A part of the page that is drawn again when one of `keys` changes in the address, and only then.
export function watching(keys, draw) {
  const box = h("div.watching");
  let drawn;
  const check = () => {
    const now = JSON.stringify(keys.map((key) => place[key]));
    if (now === drawn) return;
    drawn = now;
    fill(box, draw(place));
  };
  watchers.set(box, check);
  check();
  return box;
}

// A link to `to`, which is a place or a function of the present one. `current` says when to mark it.
export function link(tag, to, children, current = () => false) {
  const target = () => (typeof to === "function" ? to(place) : to);
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(target());
  };
  const anchor = h(tag, { onclick }, children);
  const update = () => {
    anchor.href = address(target());
    anchor.ariaCurrent = current(place) ? "true" : null;
  };
  changes.set(anchor, update);
  update();
  return anchor;
}

// The browser would restore the scroll position before the lists have loaded.
history.scrollRestoration = "manual";
let wantedScroll = history.state?.scroll ?? null;
let scrollTimer;

function saveScroll() {
  clearTimeout(scrollTimer);
  if (wantedScroll === null && address(read()) === address(place)) history.replaceState({ scroll: scrollY }, "");
}

export function restoreScroll() {
  if (wantedScroll) scrollTo(0, wantedScroll);
  wantedScroll = null;
}

addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(saveScroll, 200);
});
