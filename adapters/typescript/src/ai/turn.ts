/** One question, the model calls and tool calls that it leads to, and its answer. */

import type { NewMessage } from "../api.ts";
import { now } from "../connection.ts";
import { failure } from "../errors.ts";
import { type SdkMessage, toolCall, wordsOf } from "../messages.ts";
import { aligned, idOf } from "./branches.ts";
import type { Session, Stage } from "./session.ts";
import { INCOMPLETE, isMemoryCall, NOTHING_KNOWN } from "./tools.ts";

const UNAVAILABLE =
  "Long-term memory is unavailable right now. Things that the user said before may be missing.";
// Bounds how long a turn can go on showing what another process has deleted.
const FRESH_MS = 120_000;

export class Turn {
  /** The briefing. */
  text = "";
  /** All its writes count as made with the question, so that an erase during the turn stops them. */
  readonly madeAt: string;
  readonly #session: Session;
  /** The conversation up to the question. */
  readonly #asked: readonly SdkMessage[];
  readonly #failed = new Set<Stage>();
  #briefed: { edits: number; until: number } | undefined;
  #sending: Promise<void> = Promise.resolve();

  constructor(session: Session, messages: readonly SdkMessage[], madeAt = now()) {
    this.madeAt = madeAt;
    this.#session = session;
    this.#asked = messages.slice(0, messages.findLastIndex((one) => one.role === "user") + 1);
  }

  /** Forget what the history has replaced. Gives the user's messages that are not stored yet. */
  align() {
    return aligned(this.#session, this.#asked, (stage, work) => this.#attempt(stage, work));
  }

  isFresh(): boolean {
    return performance.now() < (this.#briefed?.until ?? 0);
  }

  /** Get the briefing, unless the turn has one that still holds. True if the text has changed. */
  async brief(signal: AbortSignal | undefined, again = false): Promise<boolean> {
    const [session, last] = [this.#session, this.#briefed];
    if (!again && last?.edits === session.edits && this.isFresh()) return false;
    this.#briefed = { edits: session.edits, until: performance.now() + FRESH_MS };
    const said = this.#asked
      .filter((one) => one.role === "user" || one.role === "assistant")
      .map((one) => ({ role: one.role, content: wordsOf(one) }));
    const options = { ...session.recallOptions, session: session.name, signal };
    const found = await this.#attempt("recall", () => session.forRecall.briefing(said, options));
    let text = found?.context ?? UNAVAILABLE;
    if (text && found?.sections.every((one) => !one.lines.length)) {
      text = found.complete ? NOTHING_KNOWN : INCOMPLETE;
    }
    // Another text costs the turn its cache and its thinking, which only a memory that has gone is worth.
    const lines = this.text.split("\n").filter((line) => line.startsWith("- ["));
    if (last && lines.every((line) => text.includes(line))) return false;
    this.text = text;
    return true;
  }

  /** After one failure, messages are only held until the turn's `last` write. Rejects if `onError` threw. */
  write(messages: NewMessage[], last = false): Promise<void> {
    const holding = this.#session.hold(messages, this.madeAt);
    this.#sending = Promise.all([this.#sending, holding]).then(async () => {
      if (!last && this.#failed.has("persist")) return;
      await this.#attempt("persist", () =>
        this.#session.send().then(() => this.#session.sendOtherSessions()),
      );
    });
    this.#sending.catch(() => {});
    return this.#sending;
  }

  /** Wait for the writes that are under way. */
  settled(): Promise<void> {
    return this.#sending;
  }

  answer(text: string): NewMessage[] {
    const id = idOf(this.#asked.at(-1));
    const answer = { role: "assistant", content: text.toWellFormed() } as const;
    return text.trim() ? [{ ...answer, ...(id && { metadata: { answers: id } }) }] : [];
  }

  /** A memory tool's traffic is not stored: it is a copy of memories. */
  call(id: string, name: string, input: unknown): NewMessage[] {
    return isMemoryCall(name, input) ? [] : [toolCall(id, name, input)];
  }

  async #attempt<T>(stage: Stage, work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (caught) {
      const error = failure(caught);
      if (this.#failed.has(stage)) return undefined;
      this.#failed.add(stage);
      await this.#session.report(error, stage);
      return undefined;
    }
  }
}
