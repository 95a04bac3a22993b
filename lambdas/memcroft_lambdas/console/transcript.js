// One session's messages, with each tool's result inside the call that asked for it.

import { call, refusal, store } from "./api.js";
import { folded, fullText, memoryLink, outcomeBadge, shownText } from "./card.js";
import { button, counted, fill, h, hint, meta, when } from "./dom.js";
import { finding } from "./finder.js";
import { forget } from "./forget.js";
import { loaded, paged } from "./loading.js";
import { go, link, place } from "./place.js";

const PAGE = 100;
const BEFORE_CITED = 10;
const MASK = /\[redacted [a-z ]+\]/i;

// An end user's transcript has plain text.
export const partsOf = ({ content }) => (Array.isArray(content) ? content : [{ type: "text", text: content ?? "" }]);

export function transcript({ space, session, from, message }) {
  const cited = Math.trunc(message) || 0;
  const first = Math.max(1, Math.trunc(from) || cited - BEFORE_CITED);
  const at = (fields) => ({ space, view: "sessions", session, ...finding(place), ...fields });
  let isWhole = false;
  const heading = h("div.row");
  const read = async (cursor) => {
    const page = await call("history", { space, session, after: first - 1, limit: PAGE, cursor, masked: true, readable: true });
    const { count, last_seq: last } = page.session;
    const forgetIt = async () => {
      const note = store.info.end_user ? "Your own messages go." : "Every message of the session goes, tool calls too.";
      const done = await forget(space, `the session ${session}`, { session }, note);
      if (done && place.space === space && place.session === session) go(at({ session: null }), { replace: true });
    };
    fill(
      heading,
      count > 0 && [
        h("h2", {}, session),
        hint(counted(count, "message")),
        first > 1 && [link("a", at({}), "From the start"), link("a", at({ from: Math.max(1, first - PAGE) }), "Earlier")],
        last >= first + PAGE && link("a", at({ message: last, from: last - PAGE + 1 }), "Latest"),
        !refusal("forget", space) && button("Forget session", forgetIt, ".danger"),
      ],
    );
    isWhole = !page.cursor;
    return { entries: page.messages, cursor: page.cursor };
  };

  const show = (messages) => {
    const waiting = [];
    const cards = messages.map((one) => {
      const number = () => link("a", () => at({ message: one.seq }), `#${one.seq}`);
      const marked = { "aria-current": one.seq === cited && "true" };
      const parts = partsOf(one).flatMap((part, index) => {
        const drawn = draw(part, `${one.seq}.${index}`, MASK.test(part.text) && (() => exactText(space, session, one.seq, index)));
        if (part.type === "tool_call") waiting.push({ ...part, seq: one.seq, drawn });
        const asked = part.type === "tool_result" && callOf(part, waiting);
        if (!asked) return [drawn];
        waiting.splice(waiting.indexOf(asked), 1);
        asked.drawn.append(h("div.result", marked, drawn, meta(number(), when(one.at))));
        return [];
      });
      if (!parts.length && partsOf(one).length) return null;
      const asks = one.role === "user" && partsOf(one).some((part) => part.type === "text");
      const links = [
        one.turn && memoryLink("a", space, one.turn, "Its memory"),
        asks && link("a", { space, view: "briefing", session, message: one.seq }, "Its briefing now"),
      ];
      const marks = meta(h("span.badge", {}, one.name ?? one.role), number(), when(one.at), one.surface, one.archived && "archived", links);
      return h(one.role === "user" ? "div.card.user" : "div.card", marked, parts.length ? parts : hint("(no text)"), marks);
    });
    for (const { drawn } of isWhole ? waiting : []) drawn.append(h("div.result.unknown", {}, outcomeBadge({ outcome: "unknown" }), " No result was recorded."));
    return cards;
  };
  const summaries = loaded(async () => {
    const { memories } = await call("list", { space, session, kinds: ["summary"], limit: 20 });
    const range = ({ seq, through }) => link("a", () => at({ message: seq }), `messages ${seq} to ${through}`);
    const told = (one) => h("div.told", {}, h("span.text", {}, shownText(one)), meta("Summary", range(one.source), memoryLink("a", space, one.id, "Its memory")));
    return memories.reverse().map(told);
  }, () => toCited(list));
  const toCited = (box) => box.querySelector("div[aria-current]")?.scrollIntoView({ block: "center" });
  const empty = first > 1 ? "There are no messages from here on." : `The session ${session} has no messages. It may have been forgotten.`;
  const list = paged(read, show, empty, toCited);
  return h("div.transcript", {}, link("a.phone", () => at({ session: null }), "All sessions"), heading, summaries, list);
}

// As the store pairs them: a call takes over the id of an earlier message's, and those of one message go in order.
function callOf(result, waiting) {
  const same = waiting.filter(({ id, name }) => (result.id ? id === result.id : !result.name || name === result.name));
  const latest = same.filter(({ seq }) => seq === same.at(-1).seq);
  return latest.find(({ name }) => name === result.name) ?? latest[0];
}

function draw({ type, text, name, failed }, key, exact) {
  const whole = (tag) => fullText(tag, key, text, exact);
  if (type === "tool_call") return h("div.call", {}, h("b", {}, `Calls ${name ?? "a tool"}`), whole("pre"));
  if (type === "tool_result") return h(failed ? "div.failed" : "div", {}, h("b", {}, name ? `Result of ${name}` : "Result"), failed && [" ", outcomeBadge({ outcome: "failed" })], whole("pre"));
  if (type === "reasoning") return folded(`reasoning ${key}`, "Reasoning", whole("p.text"));
  if (type === "attachment") return hint(`Not shown: ${text}`);
  return h("div", {}, whole("p.text"));
}

async function exactText(space, session, seq, index) {
  const [message] = (await call("history", { space, session, after: seq - 1, limit: 1, readable: true })).messages;
  if (message?.seq !== seq) throw new Error("This message has been forgotten.");
  return partsOf(message)[index].text;
}
