// The memories under the scope that is picked.

import { call, refusal, store } from "./api.js";
import { card } from "./card.js";
import { button, h } from "./dom.js";
import { forget } from "./forget.js";
import { paged } from "./loading.js";
import { change, place, watching } from "./place.js";
import { scopes } from "./scopes.js";

const KINDS = [["", "All kinds"], ["fact", "Facts"], ["note", "Notes"], ["turn", "Turns"], ["action", "Actions"], ["summary", "Summaries"]];

export function browse({ space }) {
  const kind = h(
    "select",
    { "aria-label": "Kind", onchange: () => change({ kind: kind.value, pages: null }) },
    KINDS.filter(([value]) => value !== "action" || !store.info.end_user).map(([value, name]) => h("option", { value }, name)),
  );
  const superseded = h("input", { type: "checkbox", onchange: () => change({ superseded: superseded.checked ? 1 : null, pages: null }) });
  const title = watching(["scope"], ({ scope = "/" }) => [
    h("h2", {}, scope === "/" ? "All memories" : scope),
    scope !== "/" && !refusal("forget", space) && button("Forget scope", () => forget(space, `everything under ${scope}`, { scope }), ".danger"),
  ]);
  const list = watching(["scope", "kind", "superseded"], () => {
    [kind.value, superseded.checked] = [place.kind ?? "", Boolean(place.superseded)];
    const filter = { space, scope: place.scope, kinds: place.kind && [place.kind], include_superseded: superseded.checked };
    const read = async (cursor) => {
      const page = await call("list", { ...filter, limit: 50, cursor });
      return { entries: page.memories, cursor: page.cursor };
    };
    return paged(read, (all) => all.map((memory) => card(space, memory)), "No memories here.");
  });
  const side = h("div.side", {}, h("h2", {}, "Scopes"), watching(["superseded"], () => scopes(space)));
  const controls = h("div.row", {}, title, kind, h("label", {}, superseded, " Superseded too"));
  return h("div.split", {}, side, h("div.grow", {}, controls, list));
}
