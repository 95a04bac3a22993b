// A space's first screen: who the person is, what they talked about, and what the agent did.

import { call, exists, memories, replies, store } from "./api.js";
import { card, outcomeBadge, shownText } from "./card.js";
import { counted, cut, h, hint, meta, section, state, warnings, when } from "./dom.js";
import { fieldRefusal, readFields, titleOf, valueEntry } from "./field.js";
import { loaded, paged } from "./loading.js";
import { link, watching } from "./place.js";
import { lastSaidFirst, span } from "./sessions.js";
import { noSuchSpace } from "./spaces.js";

const [MOST_KNOWN, MOST_CONVERSATIONS, SESSION_PAGES] = [20, 4, 10];
const [ACTIONS_AT_ONCE, ACTIONS_COUNTED] = [8, 200];
const OUTCOMES = [[undefined, "All"], ["failed", "Failed"], ["unknown", "Unfinished"]];

export function overview({ space }) {
  let parts;
  return loaded(async () => {
    if (!(await exists(space))) return noSuchSpace(space);
    // Each part is read again by itself.
    parts ??= h(
      "div.overview",
      {},
      section("Profile", loaded(() => profile(space))),
      h("div.events", {}, section("Conversations", loaded(() => conversations(space))), !store.info.end_user && section("Actions", actions(space))),
      section("Also known", loaded(() => known(space))),
    );
    return parts;
  });
}

async function profile(space) {
  const fields = await readFields(space);
  const opener = (tag, { name }, text) => link(tag, (here) => ({ ...here, memory: null, in: null, field: name }), text, (here) => here.field === name);
  const row = (field) => {
    const earlier = field.others.filter((value) => value.superseded_by).length;
    const open = opener("a", field, fieldRefusal(space, field) ? "History" : "Change");
    open.ariaLabel = `${open.textContent}: ${titleOf(field.name)}`;
    return h(
      "div.entry",
      { role: "group", "aria-label": titleOf(field.name) },
      h("b", {}, titleOf(field.name)),
      h("div", {}, field.given.length ? field.given.map((value) => valueEntry(space, value)) : hint("None that every briefing has.")),
      meta(open, earlier > 0 && `${earlier} earlier`),
    );
  };
  const [filled, empty] = [fields.filter((field) => field.held.length), fields.filter((field) => !field.held.length)];
  const named = (field) => (fieldRefusal(space, field) ? titleOf(field.name) : opener("a", field, titleOf(field.name)));
  return [filled.length > 0 && h("div.card.profile", {}, filled.map(row)), empty.length > 0 && meta("Not known:", empty.map(named))];
}

async function conversations(space) {
  const pages = await replies("sessions", { space, limit: 1000 }, SESSION_PAGES);
  const all = pages.flatMap((page) => page.sessions).sort(lastSaidFirst);
  const entry = async (session) => {
    const page = session.summary ? null : await call("list", { space, session: session.name, kinds: ["turn"], oldest_first: true, limit: 1 });
    const told = session.summary ?? (page.memories[0] && `No summary. It began: “${cut(shownText(page.memories[0]), 160)}”`);
    const parts = [h("b.text", {}, session.name), told && h("span.text", {}, told), meta(span(session), counted(session.count, "message"))];
    return link("a.card", { space, view: "sessions", session: session.name }, parts);
  };
  if (!all.length) return state("None yet.");
  return [
    await Promise.all(all.slice(0, MOST_CONVERSATIONS).map(entry)),
    pages.at(-1).cursor && hint(`These are the latest of an arbitrary ${counted(all.length, "session")}. There are more.`),
    all.length > MOST_CONVERSATIONS && hint(link("a", { space, view: "sessions" }, "All sessions")),
  ];
}

function actions(space) {
  const page = (limit, cursor) => call("list", { space, kinds: ["action"], limit, cursor });
  const filters = loaded(async () => {
    const { memories: latest, cursor } = await page(ACTIONS_COUNTED);
    const filter = ([outcome, name]) => {
      const count = latest.filter(({ action }) => !outcome || action.outcome === outcome).length;
      const to = (here) => ({ ...here, outcome, pages: null });
      return link(count && outcome ? `a.filter.${outcome}` : "a.filter", to, `${name} ${count}`, (here) => here.outcome === outcome);
    };
    return latest.length > 0 && h("div.row", {}, OUTCOMES.map(filter), cursor && hint(`Counted in the latest ${latest.length}.`));
  });
  const entry = ({ action, source, at }) =>
    link(`a.card.${action.outcome}`, { space, view: "sessions", session: source.session, message: source.seq }, [
      h("span.row", {}, h("b.name", {}, action.tool), outcomeBadge(action)),
      h("code.text", {}, cut(action.arguments, 160)),
      action.result === null ? h("span.text.warning", {}, "No result was recorded. It may have taken effect.") : h("code.text", {}, `→ ${cut(action.result, 160)}`),
      meta(when(at), `session ${source.session}`),
    ]);
  const list = watching(["outcome"], ({ outcome }) => {
    const read = async (cursor) => {
      const found = await page(outcome ? ACTIONS_COUNTED : ACTIONS_AT_ONCE, cursor);
      return { entries: found.memories.filter(({ action }) => !outcome || action.outcome === outcome), cursor: found.cursor };
    };
    return paged(read, (all) => all.map(entry), outcome ? "None." : "No tool call has been recorded.");
  });
  return [filters, list];
}

// Each correction stands above what it corrects.
async function known(space) {
  const found = await call("profile", { space, limit: MOST_KNOWN, budget: 0 });
  const all = link("a", { space, view: "memories" }, "Memories");
  if (!found.hits.length) return state("Nothing else that lasts. Small talk, questions and private memories are under ", all, ".");
  const replaced = await memories(space, found.hits.flatMap((hit) => hit.memory.supersedes));
  const earlier = (hit) => [
    ...replaced.filter((old) => hit.memory.supersedes.includes(old.id)).map((old) => ["Replaces", old]),
    ...found.hits.filter((old) => old.updated_by.includes(hit.memory.id)).map((old) => ["Said earlier", old.memory]),
  ];
  const entry = (hit) => {
    const olds = earlier(hit).map(([how, old]) => h("div.earlier", { role: "group", "aria-label": how }, hint(how), card(space, old)));
    return h("li.known", {}, card(space, hit.memory), olds);
  };
  // One that is itself corrected stands alone too, if it corrects a third.
  const current = found.hits.filter((hit) => !hit.updated_by.length || earlier(hit).length);
  return [
    warnings(found.warnings),
    h("ul", {}, current.map(entry)),
    found.hits.some((hit) => hit.updated_by.length) && hint("What was said earlier may still be true. A model is given both."),
    hint(`What matters most comes first, up to ${MOST_KNOWN} memories. The rest, and private ones, are under `, all, "."),
    store.info.secrets === "keep" && hint("This store's secrets setting is keep, so memories are shown unmasked, as a model gets them."),
  ];
}
