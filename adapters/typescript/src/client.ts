import type * as api from "./api.ts";
import { BATCH, PAGE, PAGE_BYTES } from "./api.ts";
import { type CallOptions, Connection, hashed, newKey, now, type RequestOf } from "./connection.ts";
import { MemcroftError } from "./errors.ts";
import { type AnyMessage, converted, spoken } from "./messages.ts";

/** A request's fields under the API's names, less those that the client fills in. */
type Options<Name extends keyof api.Operations, Filled extends string = never> = CallOptions &
  Omit<RequestOf<Name>, "space" | "cursor" | "sent_at" | Filled>;

/** A client of a deployed stack or of `memcroft serve`. Making one sends nothing. */
export class Memcroft extends Connection {
  /** One end user's memory, or one team's. */
  space(name: string): Space {
    return new Space(this, name);
  }
}

/** Each method rejects with a `MemcroftError`. Only if that is `retryable` may a write have happened. */
export class Space {
  readonly client: Memcroft;
  readonly name: string;

  constructor(client: Memcroft, name: string) {
    if (typeof name !== "string" || !name.trim()) {
      throw new MemcroftError("invalid-request", "No user is named. Give the user's id as text.");
    }
    this.client = client;
    this.name = name;
  }

  /** All that the model should be told before it replies to the last message. Put `context` in the prompt. */
  async briefing(messages: readonly AnyMessage[], options: Options<"briefing", "messages"> = {}) {
    return this.#call("briefing", { ...options, messages: spoken(messages) });
  }

  /** The memories that bear on a query. */
  async recall(
    query: string,
    options: Options<"recall", "query" | "conversation"> & { conversation?: readonly AnyMessage[] } = {},
  ) {
    const conversation = options.conversation && spoken(options.conversation);
    return this.#call("recall", { ...options, query, conversation });
  }

  /** Add messages to a session. With a `key`, the call is stored once even if your process restarts. */
  async persist(
    messages: readonly AnyMessage[],
    options: Options<"persist", "messages" | "continuation" | "more"> = {},
  ): Promise<api.Persisted> {
    const { mode, if_version, ...shared } = options;
    const key = options.key ?? newKey();
    const made_at = options.made_at ?? now();
    const all = converted(messages).map((one) => (mode === "replace" ? { ...one, key: null } : one));
    const [first = [], ...rest] = batches(all);
    const opening = { mode, if_version, messages: first, key, more: rest.length > 0 };
    let whole = await this.#call("persist", { ...shared, ...opening, made_at });
    for (const [index, messages] of rest.entries()) {
      const next = { messages, key: `${await hashed(key)}/${index + 1}`, more: index < rest.length - 1 };
      const part = await this.#call("persist", {
        ...shared,
        ...next,
        made_at,
        continuation: whole.continuation,
      });
      whole = {
        ...part,
        receipts: [...whole.receipts, ...part.receipts],
        redacted: [...new Set([...whole.redacted, ...part.redacted])],
        warnings: [...new Set([...whole.warnings, ...part.warnings])],
      };
    }
    return whole;
  }

  /** Save a note or, with `sources`, a fact. */
  async remember(
    text: string,
    options: Omit<api.NewNote, "text"> & Options<"remember", "notes" | "key"> = {},
  ): Promise<api.Memory> {
    const { signal, made_at, surface, embed, lasting_keys, ...note } = options;
    const writing = { signal, made_at, surface, embed, lasting_keys };
    const { saved } = await this.#call("remember", { ...writing, notes: [{ ...note, text }] });
    if (saved[0]?.memory) return saved[0].memory;
    throw new MemcroftError("not-found", "This note was saved, and has been forgotten since.");
  }

  /** Who the user is: the profile's `fields`, then as hits their notes, facts and own statements. */
  async profile(options: Options<"profile"> = {}) {
    return this.#call("profile", options);
  }

  /** Set the named fields of the profile, and leave the others. Null clears one. */
  async setProfile(fields: Record<string, unknown>, options: Options<"set-profile", "fields"> = {}) {
    await this.#call("set-profile", { ...options, fields });
  }

  /** A session's messages, oldest first. */
  async history(session = "default", options: Options<"history", "session" | "limit"> = {}) {
    const messages: api.Message[] = [];
    let last: number | undefined;
    for await (const page of this.#pages("history", { ...options, session })) {
      last ??= page.session.last_seq;
      for (const message of page.messages) if (message.seq <= last) messages.push(message);
    }
    return messages;
  }

  /** Every matching memory, newest first, read a page at a time. */
  async *memories(filters: Options<"list", "limit"> = {}): AsyncGenerator<api.Memory> {
    for await (const page of this.#pages("list", filters)) yield* page.memories;
  }

  /** Delete the matching memories, their messages and the facts derived from them. Gives how many. */
  async forget({ signal, ...filters }: Options<"forget">): Promise<number> {
    // JSON would drop a filter that is undefined, and more would be deleted. Null is refused.
    const given: object = JSON.parse(JSON.stringify(filters, (_, value) => value ?? null));
    const ids = Array.isArray(filters.ids) ? filters.ids : [];
    let count = 0;
    for (let start = 0; start === 0 || start < ids.length; start += PAGE) {
      const part = ids.length ? { ids: ids.slice(start, start + PAGE) } : {};
      for await (const page of this.#pages("forget", { ...given, ...part, signal })) count += page.count;
    }
    return count;
  }

  /** Delete the whole space, and stop the writes that are under way. Gives how many memories it held. */
  async erase(options: Options<"erase"> = {}): Promise<number> {
    return (await this.#call("erase", options)).count;
  }

  #call<Name extends keyof api.Operations>(name: Name, { signal, ...fields }: Options<Name>) {
    return this.client.call(name, { ...fields, space: this.name } as RequestOf<Name>, { signal });
  }

  #pages<Name extends keyof api.Operations>(name: Name, { signal, ...fields }: Options<Name>) {
    return this.client.pages(name, { ...fields, space: this.name } as RequestOf<Name>, { signal });
  }
}

/** The messages in groups that each fit one request. */
function batches(messages: api.NewMessage[]): api.NewMessage[][] {
  const groups: api.NewMessage[][] = [];
  let size = 0;
  for (const message of messages) {
    const weight = new TextEncoder().encode(JSON.stringify(message)).length;
    const group = groups.at(-1);
    if (group && group.length < BATCH && size + weight <= PAGE_BYTES) {
      group.push(message);
      size += weight;
    } else {
      groups.push([message]);
      size = weight;
    }
  }
  return groups;
}
