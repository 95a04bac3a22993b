// The form of a recall or a briefing. What was asked is in the address, so its link asks the same again.

import { form, h, labelled, state } from "./dom.js";
import { loaded, reread } from "./loading.js";
import { go, place, watching } from "./place.js";

const lines = (text) => text.split("\n").filter((line) => line.trim());
// Fields of a request: the label, the input, and how its text is read.
export const COMMON = {
  scope: ["Scope", "input", { placeholder: "/" }, String],
  also: ["Shared spaces, one on each line", "textarea", {}, lines],
  limit: ["Most hits", "input", { type: "number", min: 0, placeholder: 10 }, Number],
  budget: ["Most characters", "input", { type: "number", min: 0, placeholder: 4000 }, Number],
  min_similarity: ["Least cosine", "input", { type: "number", min: -1, max: 1, step: "any" }, Number],
};

// `inputs` are those of the first row, by their names in the address. `answer(options, here)` gives what to show.
// `carried(typed)` gives more of the address, with which there is something to answer though nothing was typed.
export function asking({ inputs, verb, options, idle, answer, carried = () => ({}) }) {
  const more = Object.entries(options).map(([name, [label, tag, attributes, read]]) => ({ name, label, read, input: h(tag, attributes) }));
  const all = [...Object.entries(inputs), ...more.map(({ name, input }) => [name, input])];
  const details = h("details", {}, h("summary", {}, "Options"), h("div.fields", {}, more.map(({ label, input }) => labelled(label, input))));
  let box;
  const results = watching([...all.map(([name]) => name), "message"], (here) => {
    for (const [name, input] of all) {
      if (input.options && here[name] && ![...input.options].some(({ value }) => value === here[name])) input.append(h("option", { value: here[name] }, here[name]));
      input.value = here[name] ?? "";
    }
    const given = more.filter(({ name }) => here[name]);
    details.open ||= given.length > 0;
    if (here.query || carried(here).message) return (box = loaded(() => answer(Object.fromEntries(given.map(({ name, read }) => [name, read(here[name])])), here)));
    queueMicrotask(() => inputs.query.focus());
    box = null;
    return state(idle);
  });
  const ask = async () => {
    const [typed, before] = [Object.fromEntries(all.map(([name, input]) => [name, input.value])), box];
    await go({ space: place.space, view: place.view, ...typed, ...carried(typed) });
    if (box && box === before) reread(box);
  };
  return [form(ask, h("div.row.asking", {}, Object.values(inputs), h("button.primary", {}, verb)), details), results];
}
