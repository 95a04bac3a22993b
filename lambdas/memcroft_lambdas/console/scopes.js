// The tree of scopes, with how many memories of all kinds are under each.

import { replies, store } from "./api.js";
import { button, fill, h, hint } from "./dom.js";
import { loaded } from "./loading.js";
import { link, marks, place } from "./place.js";

const CHILDREN_AT_ONCE = 100;
const MOST_PAGES = 5;
const unfolded = marks("unfolded");

export function scopes(space) {
  if (store.info.end_user) return hint("An end user's credential cannot list scopes.");
  return loaded(async () => {
    const counts = (await replies("scopes", { space })).flatMap((page) => page.scopes);
    // The store counts only what is current.
    const fields = { space, kinds: ["fact", "note"], include_superseded: true, limit: 1000 };
    const pages = place.superseded ? await replies("list", fields, MOST_PAGES) : [];
    const superseded = pages.flatMap((page) => page.memories).filter((memory) => memory.superseded_by);
    return [
      h("ul", {}, branch(tree([...counts, ...superseded.map(({ scope }) => ({ scope, count: 1 }))]))),
      pages.at(-1)?.cursor && hint("These counts leave out the oldest superseded memories."),
    ];
  });
}

function tree(counts) {
  const node = (name, path) => ({ name, path, count: 0, children: new Map() });
  const root = node("/", "/");
  for (const { scope, count } of counts) {
    let at = root;
    at.count += count;
    for (const name of scope.split("/").filter(Boolean)) {
      if (!at.children.has(name)) at.children.set(name, node(name, `${at === root ? "" : at.path}/${name}`));
      at = at.children.get(name);
      at.count += count;
    }
  }
  return root;
}

// Children are drawn only when their parent is unfolded, and a hundred at a time.
function branch(node) {
  const below = h("div");
  const sorted = [...node.children.values()].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const picked = sorted.findIndex((child) => `${place.scope}/`.startsWith(`${child.path}/`));
  const more = (from) => {
    const next = Math.max(from + CHILDREN_AT_ONCE, picked + 1);
    const name = `${node.path}#${next}`;
    const showMore = (event) => {
      unfolded.set(name, true);
      event.target.replaceWith(...more(next));
    };
    const children = h("ul", {}, sorted.slice(from, next).map(branch));
    if (next >= sorted.length) return [children];
    return [children, ...(unfolded.has(name) ? more(next) : [button("More scopes", showMore)])];
  };
  const unfold = (open) => {
    twist.ariaExpanded = open;
    fill(twist, open ? "▾" : "▸");
    fill(below, open && more(0));
  };
  const toggle = () => {
    unfolded.set(node.path, !below.firstChild);
    unfold(!below.firstChild);
  };
  const twist = h("button.twist", { "aria-label": `Scopes under ${node.name}`, onclick: toggle });
  unfold(node.path === "/" || unfolded.has(node.path) || picked >= 0);
  const name = link(
    "a.pick",
    (here) => ({ ...here, scope: node.path === "/" ? null : node.path, pages: null }),
    [h("span", {}, node.name), " ", h("span.count", {}, node.count.toLocaleString("en"))],
    (here) => (here.scope ?? "/") === node.path,
  );
  return h("li", {}, h("div.branch", {}, sorted.length ? twist : h("span.twist"), name), below);
}
