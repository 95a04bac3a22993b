/** The tests need MEMCROFT_URL and MEMCROFT_API_KEY to name a `memcroft serve`: `make typescript` starts one. */

import { mock } from "node:test";
import { simulateReadableStream, tool, type UIMessage } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { z } from "zod";
import { MemcroftMemory, type MemoryOptions } from "../src/ai/index.ts";
import { Memcroft } from "../src/index.ts";

type Generated = Awaited<ReturnType<MockLanguageModelV4["doGenerate"]>>;
type Streamed = Awaited<ReturnType<MockLanguageModelV4["doStream"]>>;
export type Chunk = Streamed["stream"] extends ReadableStream<infer T> ? T : never;
type Reply = string | Generated["content"] | Error;

export const warnings = mock.method(console, "warn", () => {});

const usage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

export const finish = (unified: Generated["finishReason"]["unified"]) =>
  ({ type: "finish", usage, finishReason: { unified, raw: undefined } }) as const;

export const calling = (toolName: string, input: object, toolCallId = "call-1") =>
  ({ type: "tool-call", toolCallId, toolName, input: JSON.stringify(input) }) as const;

/** A model that gives these replies in turn, streamed or not. A function is called when its turn comes. */
export function scripted(...replies: (Reply | (() => Promise<Reply>))[]) {
  const next = async (): Promise<Generated> => {
    const step = replies.shift() ?? "Noted.";
    const reply = typeof step === "function" ? await step() : step;
    if (reply instanceof Error) throw reply;
    const content = typeof reply === "string" ? [{ type: "text", text: reply } as const] : reply;
    const calls = content.some((part) => part.type === "tool-call" && !part.providerExecuted);
    return { ...finish(calls ? "tool-calls" : "stop"), content, warnings: [] };
  };
  const chunksOf = (part: Generated["content"][number]): Chunk[] => {
    if (part.type !== "text" && part.type !== "reasoning") return [part];
    const { type, text, providerMetadata } = part;
    const deltas = text.split(/(?= )/).map((delta) => ({ type: `${type}-delta`, id: type, delta }) as const);
    return [
      { type: `${type}-start`, id: type, providerMetadata },
      ...deltas,
      { type: `${type}-end`, id: type },
    ];
  };
  return new MockLanguageModelV4({
    doGenerate: next,
    doStream: async () => {
      const { content, finishReason } = await next();
      const chunks = [...content.flatMap(chunksOf), finish(finishReason.unified)];
      return { stream: simulateReadableStream({ chunks, initialDelayInMs: null, chunkDelayInMs: null }) };
    },
  });
}

export const requestsOf = (model: MockLanguageModelV4) => [...model.doGenerateCalls, ...model.doStreamCalls];

/** What each of the model's requests had in front of the question. */
export const briefingsOf = (model: MockLanguageModelV4) =>
  requestsOf(model).map(({ prompt }) =>
    prompt
      .flatMap((message) => (message.role === "user" ? message.content : []))
      .flatMap((part) => (part.type === "text" && part.text.startsWith("<memory>") ? [part.text] : []))
      .join(""),
  );

export const ui = (id: string, role: UIMessage["role"], text: string): UIMessage => ({
  id,
  role,
  parts: [{ type: "text", text }],
});

export const inputSchema = z.object({ city: z.string() });
export const book = tool({ inputSchema, execute: ({ city }) => `Booked ${city}.` });

type Fault = (name: string, send: () => Promise<Response>) => Promise<Response>;

export const down: Fault = () => Promise.reject(new TypeError("fetch failed"));

/** The way to the server, which records each request and can be given a fault. */
export class Network {
  fault: Fault | undefined;
  readonly sent: { name: string; body: Record<string, unknown> }[] = [];

  readonly fetch = (url: string, init: RequestInit) => {
    const name = url.split("/").at(-1) ?? "";
    this.sent.push({ name, body: JSON.parse(String(init.body)) });
    return this.fault ? this.fault(name, () => fetch(url, init)) : fetch(url, init);
  };

  bodies(name: string) {
    return this.sent.filter((one) => one.name === name).map((one) => one.body);
  }
}

/** A new user, with a direct view of their space. */
export function user() {
  const [userId, network, errors] = [crypto.randomUUID(), new Network(), [] as string[]];
  const space = new Memcroft().space(userId);
  const memory = (options: Partial<MemoryOptions> = {}) =>
    new MemcroftMemory({
      ...{ userId, sessionId: "trip", fetch: network.fetch, timeoutMs: 60_000, recallTimeoutMs: 60_000 },
      onError: (error, stage) => errors.push(`${stage} ${error.code}`),
      ...options,
    });
  const transcript = async (session = "trip") =>
    (await space.history(session)).map(({ role, content, tool_calls }) => {
      const call = tool_calls?.[0]?.function as { name: string } | undefined;
      return call ? `call: ${call.name}` : `${role}: ${content}`;
    });
  const actions = async () =>
    (await Array.fromAsync(space.memories({ oldest_first: true }))).flatMap(({ action }) =>
      action ? [`${action.tool} ${action.outcome}: ${action.result}`] : [],
    );
  return { userId, space, network, errors, memory, transcript, actions };
}
