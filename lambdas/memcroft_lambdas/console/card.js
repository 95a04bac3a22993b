// A memory in a list, and a text that may be long or hold a secret.

import { button, counted, cut, fill, h, meta, notify, when } from "./dom.js";
import { link } from "./place.js";

const AT_FIRST = 2000;

export const shownText = (memory) => memory.masked_text ?? memory.text;

export function summary(memory, ...marks) {
  const { source } = memory;
  return [
    h("span.text", {}, cut(shownText(memory), 320) || "(no text)"),
    meta(
      h(`span.badge.${memory.kind}`, {}, memory.kind),
      memory.superseded_by && h("span.badge.warning", {}, "superseded"),
      memory.outdated && h("span.badge.warning", {}, "outdated"),
      memory.private && h("span.badge", {}, "private"),
      marks,
      source.name ?? source.role,
      source.session && `session ${source.session}`,
      memory.scope !== "/" && memory.scope,
      when(memory.at),
    ),
  ];
}

// `space` is the memory's own, which for a shared one is not the space that is open.
export function memoryLink(tag, space, id, children) {
  const to = (here) => ({ ...here, memory: id, in: space === here.space ? null : space });
  return link(tag, to, children, (here) => here.memory === id && (here.in ?? here.space) === space);
}

export const card = (space, memory, ...more) => memoryLink("a.card", space, memory.id, [summary(memory), more]);

// `exact`, if there is one, gives the text with its secrets. Until it is asked for, they are not in the page.
export function fullText(tag, masked, exact) {
  const [text, buttons] = [h(tag), h("div.row.small")];
  let [whole, revealed] = [false, null];
  const open = button("", () => {
    whole = !whole;
    draw();
  });
  const reveal = button("", async () => {
    try {
      revealed = revealed === null ? await exact() : null;
      if (revealed === masked) notify("The store holds it just as it is shown.");
    } catch (error) {
      notify("", [error.message]);
    }
    draw();
  });
  const draw = () => {
    const all = revealed ?? masked;
    fill(text, whole ? all : cut(all, AT_FIRST));
    fill(open, whole ? "Show less" : `Show all ${counted(all.length, "character")}`);
    fill(reveal, revealed === null ? "Reveal secrets" : "Mask secrets");
    [open.hidden, reveal.hidden] = [all.length <= AT_FIRST, !exact];
    buttons.hidden = open.hidden && reveal.hidden;
  };
  draw();
  fill(buttons, open, reveal);
  return [text, buttons];
}

export const memoryText = (memory) => fullText("p.text", shownText(memory), memory.masked_text != null && (() => memory.text));
