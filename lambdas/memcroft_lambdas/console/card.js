// A memory in a list, and a text that may be long or hold a secret.

import { button, counted, cut, fill, h, meta, notify, when } from "./dom.js";
import { link, marks } from "./place.js";

const [IN_A_CARD, AT_FIRST] = [320, 2000];
const OUTCOMES = { succeeded: "succeeded", failed: "failed", unknown: "unfinished" };
const opened = marks("open");

export const shownText = (memory) => memory.masked_text ?? memory.text;
export const outcomeBadge = ({ outcome }) => h(`span.badge.${outcome}`, {}, OUTCOMES[outcome]);

// A part that is shown on request. `name` stands for it in the address.
export function folded(name, title, ...children) {
  const details = h("details", { open: opened.has(name) }, h("summary", { onclick: () => opened.set(name, !details.open) }, title), children);
  return details;
}

// Draws `text()` into `element`, cut at `most` until the button that it returns is pressed.
function opener(name, element, text, most) {
  let whole = opened.has(name);
  const open = button("", () => {
    opened.set(name, (whole = !whole));
    draw();
  });
  const draw = () => {
    const all = text();
    fill(element, whole ? all : cut(all, most));
    fill(open, whole ? "Show less" : `Show all ${counted(all.length, "character")}`);
    open.hidden = all.length <= most;
  };
  draw();
  return [open, draw];
}

// `frame` is a tag, or makes the element from its parts.
export function summary(frame, memory, ...more) {
  const { source, action } = memory;
  const text = h("span.text");
  const [open] = opener(memory.id, text, () => shownText(memory) || "(no text)", IN_A_CARD);
  const about = meta(
    h(`span.badge.${memory.kind}`, {}, memory.kind),
    action && outcomeBadge(action),
    memory.superseded_by && h("span.badge.warning", {}, "superseded"),
    memory.outdated && h("span.badge.warning", {}, "outdated"),
    memory.private && h("span.badge", {}, "private"),
    source.name ?? source.role,
    source.session && `session ${source.session}`,
    memory.scope !== "/" && memory.scope,
    when(memory.at),
  );
  const element = typeof frame === "string" ? h(frame, {}, text, about, more) : frame([text, about, more]);
  return open.hidden ? element : h("div.long", {}, element, open);
}

// `space` is the memory's own, which for a shared one is not the space that is open.
export function memoryLink(tag, space, id, children) {
  const to = (here) => ({ ...here, field: null, memory: id, in: space === here.space ? null : space });
  return link(tag, to, children, (here) => here.memory === id && (here.in ?? here.space) === space);
}

export const card = (space, memory, ...more) => summary((parts) => memoryLink("a.card", space, memory.id, parts), memory, more);

// `exact`, if there is one, gives the text with its secrets. Until it is asked for, they are not in the page.
export function fullText(tag, name, masked, exact) {
  const text = h(tag);
  let revealed = null;
  const [open, draw] = opener(name, text, () => revealed ?? masked, AT_FIRST);
  const reveal = button("Reveal secrets", async () => {
    try {
      revealed = revealed === null ? await exact() : null;
      if (revealed === masked) notify("The store holds it just as it is shown.");
    } catch (error) {
      notify("", [error.message]);
    }
    fill(reveal, revealed === null ? "Reveal secrets" : "Mask secrets");
    draw();
  });
  return [text, (exact || !open.hidden) && h("div.row.small", {}, open, exact && reveal)];
}

export const memoryText = (memory) => fullText("p.text", memory.id, shownText(memory), memory.masked_text != null && (() => memory.text));
