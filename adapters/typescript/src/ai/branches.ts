/**
 * Follows a history of `UIMessage`s by their ids, so that what was edited, regenerated or rewound is forgotten.
 *
 * A message goes only when another has taken its place. One that was merely trimmed away stays.
 */

import type { Message, NewMessage } from "../api.ts";
import { hashed, newKey } from "../connection.ts";
import { type SdkMessage, wordsOf } from "../messages.ts";
import { type Session, type Stage, SURFACE } from "./session.ts";

type Attempt = <T>(stage: Stage, work: () => Promise<T>) => Promise<T | undefined>;

// How many of the newest messages are read, and how many if those do not settle it.
const TAILS = [20, 1000];

export const idOf = (message: SdkMessage | undefined) => (message && "id" in message && message.id) || null;

/** `history` ends in the question. Gives the messages to store, and whether any were forgotten. */
export async function aligned(session: Session, history: readonly SdkMessage[], attempt: Attempt) {
  const start = history.findLastIndex((one) => one.role !== "user") + 1;
  const asked = history.slice(start).map((message, index) => {
    const before = history.slice(0, start + index);
    const after = idOf(before.findLast((one) => one.role === "user"));
    const link = { id: idOf(message), after, follows: idOf(before.at(-1)) };
    return { content: wordsOf(message).toWellFormed(), ...link };
  });
  const question = asked.at(-1);
  let stored: Message[] = [];
  let going: Message[] = [];
  // With no ids, the one thing to learn is which of several questions in a row a failed turn has stored.
  if (question?.id || asked.length > 1) {
    const isStored = (id: unknown) => stored.some((one) => id && one.metadata.message_id === id);
    await attempt("persist", () => session.send());
    await attempt("history", async () => {
      for (const last of TAILS) {
        const tail = await session.space.history(session.name, { last });
        stored = tail.filter((one) => one.surface === SURFACE);
        if (tail.length < last || !question?.after || isStored(question.after)) break;
      }
      if (question?.id)
        going = replaced(stored, question, new Set(history.map(idOf)), isStored(question.after));
      if (!going.length) return;
      const where = { space: session.space.name, session: session.name };
      await session.forDeleting.client.call("remove-messages", {
        ...where,
        seqs: going.map((one) => one.seq),
      });
    });
  }
  const kept = stored.filter((one) => !going.includes(one));
  const unanswered = kept.slice(kept.findLastIndex((one) => one.role === "assistant" && one.content) + 1);
  const fresh: NewMessage[] = [];
  for (const one of asked) {
    const { id, content, after, follows } = one;
    const isKept = id
      ? kept.some((other) => other.metadata.message_id === id)
      : one !== question && unanswered.some((other) => other.content === content);
    if (isKept || !content.trim()) continue;
    // A message that was edited keeps its id, and is a new event, even if it is changed back.
    const edited = going.find((other) => other.metadata.message_id === id)?.seq;
    const key = id ? await hashed(id, content, edited) : newKey();
    fresh.push({ role: "user", content, key, ...(id && { metadata: { message_id: id, after, follows } }) });
  }
  return { fresh, forgot: going.length > 0 };
}

/** The earlier answers to this question, what stood in its place, and all that was said after either. */
function replaced(
  stored: Message[],
  question: { id: string | null; content: string; after: string | null; follows: string | null },
  shown: Set<unknown>,
  hasParent: boolean,
): Message[] {
  const gone = new Set<unknown>([question.id]);
  return stored.filter(({ content, metadata: { message_id, answers, after, follows } }) => {
    if (!message_id) return gone.has(answers);
    if (message_id === question.id) return content !== question.content;
    const isRival = hasParent && after === question.after && follows === question.follows;
    if (shown.has(message_id) || !(isRival || gone.has(after))) return false;
    gone.add(message_id);
    return true;
  });
}
