// One session's messages, with each tool's result inside the call that asked for it.

import { call, refusal } from "./api.js";
import { fullText, memoryLink } from "./card.js";
import { button, counted, fill, h, hint, meta, when } from "./dom.js";
import { forget } from "./forget.js";
import { paged } from "./loading.js";
import { go, link, place } from "./place.js";

const PAGE = 100;
const BEFORE_CITED = 10;
const MASK = /\[redacted [a-z ]+\]/i;

// An end user's transcript has plain text.
export const partsOf = ({ content }) => (Array.isArray(content) ? content : [{ type: "text", text: content ?? "" }]);

export function transcript({ space, session, from, message }) {
  const cited = Math.trunc(message) || 0;
  const first = Math.max(1, Math.trunc(from) || cited - BEFORE_CITED);
  const at = (fields) => ({ space, view: "sessions", session, find: place.find, ...fields });
  const heading = h("div.row");
  const read = async (cursor) => {
    const page = await call("history", { space, session, after: first - 1, limit: PAGE, cursor, masked: true, readable: true });
    const { count, last_seq: last } = page.session;
    const forgetIt = async () => {
      const done = await forget(space, `the session ${session}`, { session }, `Every message of the session goes (${count} now), tool calls too.`);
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
    return { entries: page.messages, cursor: page.cursor };
  };

  const show = (messages) => {
    const waiting = [];
    return messages.map((one) => {
      const number = () => link("a", at({ message: one.seq }), `#${one.seq}`);
      const marked = { "aria-current": one.seq === cited && "true" };
      const parts = partsOf(one).flatMap((part, index) => {
        const drawn = draw(part, MASK.test(part.text) && (() => exactText(space, session, one.seq, index)));
        if (part.type === "tool_call") waiting.push({ part, drawn });
        const asked = part.type === "tool_result" ? waiting.findLastIndex((other) => answers(part, other.part)) : -1;
        if (asked < 0) return [drawn];
        waiting.splice(asked, 1)[0].drawn.append(h("div.result", marked, drawn, meta(number(), when(one.at))));
        return [];
      });
      if (!parts.length && partsOf(one).length) return null;
      const asks = one.role === "user" && partsOf(one).some((part) => part.type === "text");
      const links = [
        one.turn && memoryLink("a", space, one.turn, "Its memory"),
        asks && link("a", { space, view: "recall", session, message: one.seq }, "What it recalls now"),
      ];
      const marks = meta(h("span.badge", {}, one.name ?? one.role), number(), when(one.at), one.surface, one.archived && "archived", links);
      return h(one.role === "user" ? "div.card.user" : "div.card", marked, parts.length ? parts : hint("(no text)"), marks);
    });
  };
  const toCited = (box) => box.querySelector("div[aria-current]")?.scrollIntoView({ block: "center" });
  const empty = first > 1 ? "There are no messages from here on." : `The session ${session} has no messages. It may have been forgotten.`;
  return h("div.transcript", {}, link("a.phone", at({ session: null }), "All sessions"), heading, paged(read, show, empty, toCited));
}

const answers = (result, asked) => (result.id ? result.id === asked.id : !result.name || result.name === asked.name);

function draw({ type, text, name }, exact) {
  if (type === "tool_call") return h("div.call", {}, h("b", {}, `Calls ${name ?? "a tool"}`), fullText("pre", text, exact));
  if (type === "tool_result") return h("div", {}, h("b", {}, name ? `Result of ${name}` : "Result"), fullText("pre", text, exact));
  if (type === "reasoning") return h("details", {}, h("summary", {}, "Reasoning"), fullText("p.text", text, exact));
  if (type === "attachment") return hint(`Not shown: ${text}`);
  return h("div", {}, fullText("p.text", text, exact));
}

async function exactText(space, session, seq, index) {
  const [message] = (await call("history", { space, session, after: seq - 1, limit: 1, readable: true })).messages;
  if (message?.seq !== seq) throw new Error("This message has been forgotten.");
  return partsOf(message)[index].text;
}
