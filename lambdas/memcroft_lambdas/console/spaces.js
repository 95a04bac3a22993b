// Picking a space.

import { store } from "./api.js";
import { credential } from "./credential.js";
import { h, hint, state } from "./dom.js";
import { finder } from "./finder.js";
import { link } from "./place.js";

export function spaces() {
  const served = new URL(".", location.href).href.slice(0, -1);
  const command = store.info.command ?? `memcroft --url '${served}'${credential.get() ? " --api-key KEY" : ""}`;
  const list = finder({
    operation: "spaces",
    noun: "space",
    label: "Any part of a name",
    order: new Intl.Collator("en", { numeric: true }).compare,
    orderName: "by name",
    name: (space) => space,
    show: (space) => link("a.card.text", { space }, space),
    empty: [state("Nothing is stored yet. Try:"), h("pre", {}, `${command} remember "I fly aisle" --space ann`)],
    below: (space, complete) => !complete && space.trim() && hint(link("a", { space }, `Open the space that is named exactly ${space}`)),
  });
  queueMicrotask(() => list[0].querySelector("input").focus());
  return h("div.narrow", {}, h("h2", {}, "Pick a space"), list);
}

export const noSuchSpace = (space) => state(`There is no space named ${space}, or it holds nothing. Capitals matter in a name.`);
