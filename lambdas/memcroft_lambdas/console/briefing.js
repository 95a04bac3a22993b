// What an adapter would add to a prompt, for a new message or for one of a transcript.

import { briefed, framed, rendered } from "./adapter.js";
import { call, replies, store } from "./api.js";
import { asking, COMMON } from "./asking.js";
import { folded, memoryLink } from "./card.js";
import { counted, cut, h, hint, randomName, state, warnings } from "./dom.js";
import { hits } from "./hits.js";
import { link, place } from "./place.js";
import { lastSaidFirst } from "./sessions.js";
import { partsOf } from "./transcript.js";

const LOOK_BACK = 200;
const TITLES = { profile: "Profile", last_conversation: "Last conversation", actions: "Recently done", recalled: "Recalled" };
const OPTIONS = { speaker: ["Speaker's name, if several share the space", "input", {}, String], ...COMMON };

const lengthOf = (text) => counted([...text].length, "character");

export function briefing({ space }) {
  const query = h("input.grow", { type: "search", "aria-label": "Message", placeholder: "What the user says next" });
  const session = h("select", { "aria-label": "Session" }, h("option", { value: "" }, "In a new session"));
  const offer = ({ sessions }) => {
    const picked = session.value;
    const names = new Set([...sessions.sort(lastSaidFirst).map(({ name }) => name), picked].filter(Boolean));
    session.replaceChildren(session.firstChild, ...[...names].map((name) => h("option", { value: name }, name)));
    session.value = picked;
  };
  call("sessions", { space, limit: 1000 }).then(offer, (error) => session.append(h("option", { disabled: true }, error.message)));
  return asking({
    inputs: { query, session },
    verb: "Show",
    options: OPTIONS,
    idle: "Type a message and pick its session, to see what an adapter would add to the prompt. Nothing is stored.",
    carried: (typed) => (!typed.query && typed.session && typed.session === place.session ? { message: place.message } : {}),
    answer: (options, here) => (here.query ? forNew : forStored)(space, here, options),
  });
}

async function forNew(space, { session, query }, { speaker, ...options }) {
  const earlier = session ? spoken((await replies("history", { space, session, last: LOOK_BACK, readable: true })).flatMap((page) => page.messages)) : [];
  const said = [...earlier.map(({ role, content }) => ({ role, content })), { role: "user", content: query, name: speaker }];
  return shown(space, await briefed(space, session ?? randomName(), said, options), options);
}

async function forStored(space, { session, message }, { speaker, ...options }) {
  const seq = Number(message);
  const read = async (after, masked) => {
    const [found, limit] = [[], seq - after];
    let page = { cursor: null };
    do {
      page = await call("history", { space, session, after, limit, cursor: page.cursor, masked, readable: true });
      found.push(...page.messages.filter((one) => one.seq <= seq));
    } while (page.cursor && (page.messages.at(-1)?.seq ?? 0) < seq);
    if (spoken(found).at(-1)?.seq !== seq) throw new Error("That message has been forgotten, or has no words to recall by.");
    return spoken(found);
  };
  const [exact, [masked]] = await Promise.all([read(Math.max(0, seq - LOOK_BACK), false), read(seq - 1, true)]);
  const turn = masked.turn && (await call("get", { space, id: masked.turn })).memory;
  const said = exact.map((one) => ({ role: one.role, content: one.content, name: one.seq === seq ? (speaker ?? one.name) : null }));
  const asked = { scope: turn && turn.scope !== "/" ? turn.scope : null, ...options, window: session, window_start: 1 };
  const back = link("a", { space, view: "sessions", session, message }, `message ${message} of ${session}`);
  return [
    h("div.card.user", {}, h("p.text", {}, cut(masked.content, 500)), hint("What ", back, " would get now, from today's memories. The session's own turns are not recalled.")),
    shown(space, await briefed(space, session, said, asked), options),
  ];
}

// The user's words and the assistant's answers.
function spoken(messages) {
  const words = (parts) => (parts.some(({ type }) => type === "tool_call") ? "" : parts.filter(({ type }) => type === "text").map(({ text }) => text).join("\n"));
  const said = messages.filter(({ role }) => ["user", "assistant"].includes(role)).map((one) => ({ ...one, content: words(partsOf(one)) }));
  return said.filter(({ content }) => content.trim());
}

function shown(space, found, { budget = 4000 }) {
  if (!found.text) return [warnings(found.warnings), state("An adapter adds nothing: this message needs no memory.")];
  const part = (one) => {
    const title = TITLES[one.name] ?? one.name;
    const lines = one.lines.map((line) => memoryLink("a.line", line.space ?? space, line.id, line.rendered));
    return h("section", { "aria-label": title }, h("h3", {}, title, h("span.size", {}, lengthOf(rendered(one)))), h("pre", {}, one.heading && h("span.heading", {}, one.heading), lines));
  };
  return [
    warnings(found.warnings),
    h("p.total", {}, h("b", {}, lengthOf(found.text)), ` of the ${budget.toLocaleString("en")} allowed.`, found.sections.length > 0 && " Each line opens its memory."),
    store.info.end_user && hint("This is an end user's briefing, so it has no actions."),
    found.sections.length ? found.sections.map(part) : h("pre", {}, found.text),
    folded("text", "The whole text, as it goes before the message", h("pre.context", {}, framed(found.text))),
    found.hits.length > 0 && folded("scores", "Why these were recalled", hits(space, found.hits)),
  ];
}
