// The tree of scopes, with how many memories of all kinds are under each.

import { replies, store } from "./api.js";
import { button, fill, h, hint } from "./dom.js";
import { loaded } from "./loading.js";
import { link, place } from "./place.js";

const CHILDREN_AT_ONCE = 100;
const MOST_PAGES = 5;

export function scopes(space) {
  if (store.info.end_user) return hint("An end user's credential cannot list scopes.");
  const unfolded = new Set(["/"]);
  return loaded(async () => {
    const counts = (await replies("scopes", { space })).flatMap((page) => page.scopes);
    // The store counts only what is current.
    const fields = { space, kinds: ["fact", "note"], include_superseded: true, limit: 1000 };
    const pages = place.superseded ? await replies("list", fields, MOST_PAGES) : [];
    const superseded = pages.flatMap((page) => page.memories).filter((memory) => memory.superseded_by);
    return [
      h("ul", {}, branch(tree([...counts, ...superseded.map(({ scope }) => ({ scope, count: 1 }))]), unfolded)),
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
function branch(node, unfolded) {
  const below = h("div");
  const sorted = [...node.children.values()].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const picked = sorted.findIndex((child) => `${place.scope}/`.startsWith(`${child.path}/`));
  const more = (from) => {
    const next = Math.max(from + CHILDREN_AT_ONCE, picked + 1);
    const children = h("ul", {}, sorted.slice(from, next).map((child) => branch(child, unfolded)));
    return next < sorted.length ? [children, button("More scopes", (event) => event.target.replaceWith(...more(next)))] : [children];
  };
  const unfold = (open) => {
    unfolded[open ? "add" : "delete"](node.path);
    twist.ariaExpanded = open;
    fill(twist, open ? "▾" : "▸");
    fill(below, open && more(0));
  };
  const twist = h("button.twist", { "aria-label": `Scopes under ${node.name}`, onclick: () => unfold(!below.firstChild) });
  unfold(unfolded.has(node.path) || picked >= 0);
  const name = link(
    "a.pick",
    (here) => ({ ...here, scope: node.path === "/" ? null : node.path, pages: null }),
    [h("span", {}, node.name), " ", h("span", {}, node.count.toLocaleString("en"))],
    (here) => (here.scope ?? "/") === node.path,
  );
  return h("li", {}, h("div.branch", {}, sorted.length ? twist : h("span.twist"), name), below);
}
