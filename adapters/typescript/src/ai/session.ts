/** One user's session as the adapter uses it: its options, and the writes that an outage has left held. */

import type { BriefingRequest, NewMessage, PersistRequest } from "../api.ts";
import { Memcroft, type Space } from "../client.ts";
import { type ConnectionOptions, host, newKey } from "../connection.ts";
import { failure, MemcroftError } from "../errors.ts";

export type Stage = "recall" | "history" | "persist";

export interface MemoryOptions extends Omit<ConnectionOptions, "retries"> {
  /** Whose memory. */
  userId: string;
  /** The conversation that the words are saved in. By default, `ai-sdk`. */
  sessionId?: string | undefined;
  /** Writes go here. The briefing and the tools stay within it. */
  scope?: string | undefined;
  /** Which tools' calls become memories: all, none, or those named. */
  actions?: PersistRequest["actions"];
  briefing?: Pick<BriefingRequest, "limit" | "budget" | "also" | "min_similarity"> | undefined;
  /** The limit of the briefing, by default 3,000. Other requests have `timeoutMs`, here 5,000, for two tries. */
  recallTimeoutMs?: number | undefined;
  /** Told of a failure that the turn goes on without. To end the turn after all, throw. */
  onError?: ((error: MemcroftError, stage: Stage) => unknown) | undefined;
}

export const SURFACE = "ai-sdk";
const MOST_HELD = 1000;
const REFUSALS = ["invalid-request", "too-large", "conflict"];
const CONSEQUENCES: Record<Stage, string> = {
  recall: "Recall failed, so the turn goes on without long-term memory.",
  history: "The session could not be checked for edits, so a replaced message may stay.",
  persist: "A write to memory failed.",
};

interface Held {
  message: NewMessage;
  by: Session;
  hasFailed?: boolean;
}

// Shared by a session's objects, since a server makes one for each request. There is no lock, which an edge
// runtime could not share between requests: every sender starts from the oldest, and keys stop duplicates.
const held = new Map<string, Held[]>();
let sendsAtExit = false;

export class Session {
  readonly name: string;
  readonly scope: string;
  readonly space: Space;
  readonly forRecall: Space;
  readonly forDeleting: Space;
  /** Counts the changes by tools, after which a briefing may show what has gone. */
  edits = 0;
  readonly #options: MemoryOptions;
  readonly #user: string;
  readonly #key: string;

  constructor(options: MemoryOptions) {
    const { userId, timeoutMs = 5000, recallTimeoutMs = 3000 } = options;
    const space = (timeoutMs: number, retries: number) =>
      new Memcroft({ ...options, timeoutMs, retries }).space(userId);
    this.#options = options;
    this.name = options.sessionId ?? SURFACE;
    this.scope = `/${(options.scope ?? "").split("/").filter(Boolean).join("/")}`;
    this.space = space(timeoutMs, 1);
    this.forRecall = space(recallTimeoutMs, 0);
    this.forDeleting = space(Math.max(timeoutMs, 30_000), 1);
    this.#user = JSON.stringify([this.space.client.identity(), userId]);
    this.#key = JSON.stringify([this.#user, this.scope, this.name]);
  }

  /** The filter of a read. */
  get within(): { scope?: string } {
    return this.scope === "/" ? {} : { scope: this.scope };
  }

  get recallOptions() {
    return { ...this.#options.briefing, ...this.within };
  }

  async report(error: MemcroftError, stage: Stage): Promise<void> {
    console.warn(`memcroft: ${CONSEQUENCES[stage]} ${error.message}`);
    await this.#options.onError?.(error, stage);
  }

  /** Queue messages for `send`. An erase that comes after `made_at` stops them, however late they arrive. */
  async hold(messages: NewMessage[], made_at: string): Promise<void> {
    const added = messages.map((one) => ({ message: { key: newKey(), made_at, ...one }, by: this }));
    const waiting = [...this.#waiting(), ...added];
    const lost = waiting.splice(0, waiting.length - MOST_HELD);
    if (waiting.length) held.set(this.#key, waiting);
    for (const [key, oldest] of held) {
      if (held.size <= MOST_HELD) break;
      lost.push(...oldest);
      held.delete(key);
    }
    const error = new MemcroftError(
      "unavailable",
      `Too many writes are waiting, so ${lost.length} were given up.`,
    );
    await lost[0]?.by.report(error, "persist");
  }

  /** Send all that is held, in order, or reject. A message that the store refuses is reported and dropped. */
  async send(signal?: AbortSignal): Promise<void> {
    let most = MOST_HELD;
    for (let batch = this.#waiting(); batch[0]; batch = this.#waiting().slice(0, most)) {
      const { by } = batch[0];
      const others = batch.findIndex((one) => one.by.#options.actions !== by.#options.actions);
      if (others > 0) batch = batch.slice(0, others);
      let refusal: MemcroftError | undefined;
      try {
        const where = { session: this.name, scope: this.scope, surface: SURFACE };
        const messages = batch.map((one) => one.message);
        await this.space.persist(messages, { ...where, actions: by.#options.actions, signal });
      } catch (error) {
        refusal = failure(error);
        if (!REFUSALS.includes(refusal.code)) {
          for (const one of batch) one.hasFailed = true;
          sendAtExit();
          throw refusal;
        }
        most = Math.ceil(batch.length / 2);
        if (batch.length > 1) continue;
        most = MOST_HELD;
      }
      const left = this.#waiting().filter((one) => !batch.includes(one));
      if (left.length) held.set(this.#key, left);
      else held.delete(this.#key);
      if (refusal) await by.report(refusal, "persist");
    }
  }

  /** For when the store is up: a session of this user's that ended in an outage may never write again. */
  async sendOtherSessions(): Promise<void> {
    for (const [first] of [...held.values()]) {
      if (first?.hasFailed && first.by.#user === this.#user) await first.by.send().catch(() => {});
    }
  }

  #waiting(): Held[] {
    return held.get(this.#key) ?? [];
  }
}

function sendAtExit(): void {
  if (sendsAtExit) return;
  sendsAtExit = true;
  try {
    host.process?.once?.("beforeExit", async () => {
      const signal = AbortSignal.timeout(5000);
      for (const [first] of [...held.values()]) await first?.by.send(signal).catch(() => {});
      const lost = [...held.values()].flat().length;
      if (lost) console.error(`memcroft: The process is ending with ${lost} writes that were never stored.`);
    });
  } catch {
    // An edge runtime may have a `process` whose methods only throw.
  }
}
