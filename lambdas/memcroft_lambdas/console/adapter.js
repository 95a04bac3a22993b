// The text that the Python adapters add to a prompt, made as memcroft_agents/recall.py makes it. A test compares the two.

import { call, store } from "./api.js";

const [CONVERSATION, MOST_SPARE_HITS, MOST_HITS, SAME_EVENT_MS] = [6, 30, 1000, 12 * 3600 * 1000];
const NOTHING_KNOWN = "Nothing relevant is known about this user.";
const NOTHING_FOUND = "The memory search was incomplete, so something may be missing.";

export const framed = (text) => `<memory>\n${text}\n</memory>\n\n`;
export const rendered = ({ heading, lines }) => [heading, ...lines.map((line) => line.rendered)].join("\n").trimStart();

// `said` is the conversation, ending in the new message. Each line of the `sections` has its `rendered` text.
export async function briefed(space, session, said, { limit = 10, ...options }) {
  const inPrompt = new Set(said.map(({ content }) => content));
  const spare = limit ? Math.min(inPrompt.size, MOST_SPARE_HITS) : 0;
  const reply = await call("briefing", { space, session, messages: said.slice(-CONVERSATION - 1), limit: Math.min(MOST_HITS, limit + spare), ...options });
  const rows = reply.context.split("\n");
  const [texts, all] = [rows.filter((row) => row.startsWith("- [")), reply.sections.flatMap((section) => section.lines)];
  for (const [index, line] of all.entries()) line.rendered = texts[index];

  const hitOf = (line) => reply.hits.find((hit) => hit.space === line.space && hit.memory.id === line.id);
  const isInPrompt = (line) => {
    const { kind, text, at } = hitOf(line).memory;
    const isEarlier = line.session !== session && store.now - Date.parse(at) > SAME_EVENT_MS;
    return kind === "turn" && inPrompt.has(text) && !isEarlier && !line.other_days.length;
  };
  const held = [...inPrompt].map((text) => text.trim().replace(/\s+/g, " "));
  const isHeld = (line) => line.session === session && held.some((text) => text.startsWith(line.text.replace(/…+$/, "")));
  const linesOf = (sections, name) => sections.find((section) => section.name === name)?.lines ?? [];
  let sections = without(reply.sections, [...linesOf(reply.sections, "recalled").filter(isInPrompt), ...linesOf(reply.sections, "last_conversation").filter(isHeld)]);
  while (linesOf(sections, "recalled").length > limit) {
    const fewer = without(sections, weakest(sections));
    if (!fewer.length) break;
    sections = fewer;
  }

  const isSilent = Object.keys(reply.fields).length > 0 || !(reply.hits.length || reply.context);
  const nothing = isSilent ? "" : reply.complete ? NOTHING_KNOWN : NOTHING_FOUND;
  const remark = reply.complete ? "" : "\nThe memory search was incomplete; there may be more.";
  const text = sections.length ? sections.map(rendered).join("\n\n") + remark : nothing;
  return { text, sections, hits: linesOf(sections, "recalled").map(hitOf), warnings: reply.warnings };
}

// The last line, and those back to any that it follows, which must not stand alone.
function weakest(sections) {
  const kept = sections.flatMap(({ lines }) => lines);
  const gone = [kept.pop()];
  while (kept.some((line) => gone.some((later) => later.space === line.space && later.follows.includes(line.id)))) gone.push(kept.pop());
  return gone;
}

// The first heading opens with today's date, which stays when its section goes.
function without(sections, gone) {
  const left = sections.map((one) => ({ ...one, lines: one.lines.filter((line) => !gone.includes(line)) })).filter(({ lines }) => lines.length);
  if (left.length && left[0].name !== sections[0].name) left[0].heading = (sections[0].heading.match(/^.*\n/)?.[0] ?? "") + left[0].heading;
  return left;
}
