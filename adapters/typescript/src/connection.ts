/** What every call shares: its key, the moment of a write, a deadline, retries and paging. */

import { API_LEVEL, DATED, KEYED, type Operations } from "./api.ts";
import { type ErrorCode, failure, MemcroftError } from "./errors.ts";

export interface ConnectionOptions {
  /** `https://HOST`. By default, `MEMCROFT_URL`. */
  url?: string | undefined;
  /** An API key or a JWT. By default, `MEMCROFT_API_KEY`. */
  apiKey?: string | undefined;
  /** The limit of each request, its retries included. By default, 120,000. */
  timeoutMs?: number | undefined;
  /** By default 4, and three times as many while the store is throttling. */
  retries?: number | undefined;
  /** In place of the global one, for example to sign requests for IAM. */
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
}

export interface CallOptions {
  /** Ends the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

export type RequestOf<Name extends keyof Operations> = Operations[Name]["request"];
export type ReplyOf<Name extends keyof Operations> = Operations[Name]["reply"];

// API Gateway gives up after 30 seconds.
const ONE_TRY_MS = 35_000;
const GATEWAY: Record<number, [ErrorCode, string]> = {
  401: ["authentication", "The gateway refused the credential. Pass a current token as apiKey."],
  403: ["access-denied", "The gateway denied the call. For an IAM API, pass a fetch that signs requests."],
  413: ["too-large", "The gateway refused the request as too large. Send it in parts."],
  429: ["throttled", "The gateway is throttling requests. Slow down, or raise its limit."],
};

export const host: {
  process?: { env?: Record<string, string | undefined>; once?(event: "beforeExit", run: () => void): void };
} = globalThis;

export const now = () => new Date().toISOString();

export const newKey = () => hex(crypto.getRandomValues(new Uint8Array(16)));

export async function hashed(...parts: unknown[]): Promise<string> {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(parts)));
  return hex(new Uint8Array(digest, 0, 16));
}

const hex = (bytes: Uint8Array) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

export class Connection {
  readonly url: string;
  readonly #apiKey: string;
  readonly #timeoutMs: number;
  readonly #retries: number;
  readonly #fetch: ConnectionOptions["fetch"];

  constructor({ url, apiKey, timeoutMs = 120_000, retries = 4, fetch }: ConnectionOptions = {}) {
    this.url = (url ?? host.process?.env?.MEMCROFT_URL ?? "").trim().replace(/\/+$/, "");
    this.#apiKey = (apiKey ?? host.process?.env?.MEMCROFT_API_KEY ?? "").trim();
    this.#timeoutMs = timeoutMs;
    this.#retries = retries;
    this.#fetch = fetch;
    if (!/^https?:\/\/[^\s/?#@]+(\/[^\s?#]*)?$/i.test(this.url)) {
      throw new MemcroftError(
        "configuration",
        "Set url or MEMCROFT_URL to https://HOST, with no query or password. " +
          "To use a file or a table, run `memcroft serve` and give its address.",
      );
    }
    if (!/^[!-~]*$/.test(this.#apiKey)) {
      throw new MemcroftError(
        "authentication",
        "The API key holds a space or a character that no key has. Copy it again.",
      );
    }
    if (!(timeoutMs > 0 && Number.isInteger(retries) && retries >= 0)) {
      throw new MemcroftError("configuration", "A timeout must be above 0, and retries a whole number.");
    }
  }

  /** The same for all connections to one tenant with one credential. */
  identity(): string {
    return `${this.url} ${this.#apiKey}`;
  }

  /** One request, sent again with the same key and moment until it is answered or its time is up. */
  async call<Name extends keyof Operations>(
    name: Name,
    request: RequestOf<Name>,
    { signal }: CallOptions = {},
  ): Promise<ReplyOf<Name>> {
    const body: Record<string, unknown> = { ...request, api: API_LEVEL };
    if (KEYED.includes(name)) body.key ??= newKey();
    if (DATED.includes(name)) body.made_at ??= now();
    const ends = performance.now() + this.#timeoutMs;
    for (let attempt = 0; ; attempt++) {
      if (DATED.includes(name)) body.sent_at = now();
      try {
        const limit = Math.min(ONE_TRY_MS, ends - performance.now());
        const reply = await this.#try(name, JSON.stringify(body), limit, signal);
        if (Array.isArray(reply.warnings)) for (const one of reply.warnings) console.warn(`memcroft: ${one}`);
        return reply as unknown as ReplyOf<Name>;
      } catch (caught) {
        const error = failure(caught);
        // A busy store is still a working one, and is worth waiting for longer.
        const most = this.#retries * (error.code === "throttled" ? 3 : 1);
        const jitter = Math.random() * Math.min(5000, 200 * 2 ** attempt);
        const pause = 1000 * Number(error.details.retry_after ?? 0) + jitter;
        if (!error.retryable || attempt >= most || performance.now() + pause >= ends) throw error;
        await within(pause, signal, () => new Promise<never>(() => {}));
      }
    }
  }

  /** Each page of a reply. The next is read only once it is asked for. */
  async *pages<Name extends keyof Operations>(
    name: Name,
    request: RequestOf<Name>,
    options: CallOptions = {},
  ): AsyncGenerator<ReplyOf<Name>> {
    for (let next = request; ; ) {
      const page: ReplyOf<Name> & { cursor?: string | null } = await this.call(name, next, options);
      yield page;
      if (!page.cursor) return;
      next = { ...request, cursor: page.cursor };
    }
  }

  async #try(name: string, body: string, ms: number, signal: AbortSignal | undefined) {
    const headers = {
      "Content-Type": "application/json",
      ...(this.#apiKey && { Authorization: `Bearer ${this.#apiKey}` }),
    };
    const answer = await within(ms, signal, async (signal) => {
      try {
        const init = { method: "POST", headers, body, signal, redirect: "manual" } as const;
        const response = await (this.#fetch ?? fetch)(`${this.url}/v1/${name}`, init);
        return { response, reply: parsed(await response.text()) };
      } catch {
        throw new MemcroftError(
          "unavailable",
          `${this.url} could not be reached. Check the URL and the network.`,
        );
      }
    });
    if (!answer) {
      throw new MemcroftError("deadline", `${this.url} did not answer in time. Resending the call is safe.`);
    }
    if (answer.response.status === 200 && answer.reply) return answer.reply;
    const error = this.#error(answer.response.status, answer.reply ?? {});
    const after = answer.response.headers.get("Retry-After") ?? "";
    if (/^\d+$/.test(after)) error.details.retry_after = Number(after);
    throw error;
  }

  #error(status: number, problem: Record<string, unknown>): MemcroftError {
    const code = /^urn:memcroft:(.+)/.exec(String(problem.type))?.[1] as ErrorCode | undefined;
    if (code && Number(problem.api ?? 1) < API_LEVEL) {
      return new MemcroftError(
        "configuration",
        `${this.url} runs an older Memcroft than this client, so nothing was read or written. Upgrade it first.`,
      );
    }
    if (code) return new MemcroftError(code, String(problem.detail), { ...(problem.details as object) });
    if (GATEWAY[status]) return new MemcroftError(...GATEWAY[status]);
    if (status >= 500) {
      return new MemcroftError(
        "unavailable",
        `${this.url} answered with status ${status}. Resending is safe.`,
      );
    }
    return new MemcroftError(
      "configuration",
      `${this.url} did not answer as a Memcroft API does (status ${status}). ` +
        "Give the URL from the stack's outputs, without /v1.",
    );
  }
}

/** The work's result, or undefined after `ms`, even if the work ignores its signal. */
async function within<T>(
  ms: number,
  signal: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
) {
  signal?.throwIfAborted();
  const stop = new AbortController();
  const abort = () => stop.abort();
  const stopped = new Promise<undefined>((resolve) => {
    stop.signal.addEventListener("abort", () => resolve(undefined));
  });
  const timer = setTimeout(abort, Math.max(0, ms));
  signal?.addEventListener("abort", abort);
  try {
    const result = await Promise.race([stopped, work(stop.signal)]);
    signal?.throwIfAborted();
    return result;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
}

export function parsed(text: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" ? (value ?? undefined) : undefined;
  } catch {
    return undefined;
  }
}
