/** Puts the briefing into each request of a turn, and saves the turn as it happens. */

import type { LanguageModelMiddleware, wrapLanguageModel } from "ai";
import type { NewMessage } from "../api.ts";
import { hashed } from "../connection.ts";
import { type SdkMessage, toolOutput, toolResult, wordsOf } from "../messages.ts";
import type { Session } from "./session.ts";
import { isMemoryCall, offered } from "./tools.ts";
import { Turn } from "./turn.ts";

export type Model = ReturnType<typeof wrapLanguageModel>;
type Params = Parameters<Model["doGenerate"]>[0];
type Prompt = Params["prompt"];
type Generated = Awaited<ReturnType<Model["doGenerate"]>>;
type Streamed = Awaited<ReturnType<Model["doStream"]>>;
type Chunk = Streamed["stream"] extends ReadableStream<infer T> ? T : never;

interface Open {
  turn: Turn;
  /** The words of the prompt's message that the briefing goes with. */
  beside: string;
  /** The tool calls whose signed thinking was over this briefing. */
  current: Set<string>;
  /** Names the words of its latest request. */
  request: string;
}

interface Saving {
  /** The tools that record their own calls. */
  wrapped: ReadonlySet<string>;
  /** The conversation of its one turn, if the application gave that. */
  messages: readonly SdkMessage[] | undefined;
}

const MOST_KEPT = 256;

/** A middleware is not told which run a request is of, so it goes by what the prompt holds. */
export class Turns {
  readonly #session: Session;
  readonly #saving: Saving | undefined;
  // A retry has the words of a request that did not finish. A next step has the last step's tool calls.
  readonly #unfinished = new Map<string, Open>();
  readonly #byCall = new Map<string, Open>();
  #latest: Open | undefined;

  constructor(session: Session, saving?: Saving) {
    this.#session = session;
    this.#saving = saving;
  }

  /** A call that was approved in a later request runs before any model call, and has no turn yet. */
  turnOf(callId: string): Turn {
    return this.#byCall.get(callId)?.turn ?? new Turn(this.#session, []);
  }

  /** When the last turn began, if this was its question. */
  askedAt(question: SdkMessage | undefined): string | undefined {
    return question && this.#latest?.beside === wordsOf(question) ? this.#latest.turn.madeAt : undefined;
  }

  middleware(): LanguageModelMiddleware {
    return {
      specificationVersion: "v4",
      wrapGenerate: ({ model, params }) => this.generate(model, params),
      wrapStream: ({ model, params }) => this.stream(model, params),
    };
  }

  async generate(model: Model, params: Params): Promise<Generated> {
    const [open, result] = await this.#call(params, (request) => model.doGenerate(request));
    await this.#finish(open, params, result.content, result.finishReason);
    return result;
  }

  async stream(model: Model, params: Params): Promise<Streamed> {
    const [open, result] = await this.#call(params, (request) => model.doStream(request));
    const reader = result.stream.getReader();
    const content: Generated["content"] = [];
    let failed = false;
    const see = async (chunk: Chunk) => {
      const last = content.at(-1);
      if (chunk.type === "text-start") content.push({ type: "text", text: "" });
      if (chunk.type === "text-delta" && last?.type === "text") last.text += chunk.delta;
      else if (chunk.type === "text-delta") content.push({ type: "text", text: chunk.delta });
      if (chunk.type === "tool-call" || chunk.type === "tool-result") content.push(chunk);
      if (chunk.type === "error") failed = true;
      // Tools run, and the result resolves, only once this chunk is let through.
      if (chunk.type === "finish" && !failed) await this.#finish(open, params, content, chunk.finishReason);
      if (failed) await open.turn.settled();
    };
    const stream = new ReadableStream<Chunk>({
      async pull(controller) {
        const { done, value } = await reader.read().catch(async (error) => {
          await open.turn.settled();
          throw error;
        });
        await (done ? open.turn.settled() : see(value));
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: (reason) => reader.cancel(reason),
    });
    return { ...result, stream };
  }

  async #call<T>(params: Params, send: (request: Params) => PromiseLike<T>): Promise<[Open, T]> {
    const [open, tools] = await Promise.all([this.#open(params), offered(this.#session, params.tools)]);
    try {
      return [open, await send({ ...params, ...(tools && { tools }), prompt: briefed(params.prompt, open) })];
    } catch (error) {
      await open.turn.settled();
      throw error;
    }
  }

  async #open({ prompt, abortSignal }: Params): Promise<Open> {
    const request = await hashed(prompt.map(wordsOf));
    const step = prompt.findLast((one) => one.role === "assistant");
    const calls = prompt.at(-1)?.role === "user" ? [] : callsOf(step);
    const stepping = calls.map((call) => this.#byCall.get(call.toolCallId)).find(Boolean);
    const retried = this.#unfinished.get(request);
    const only = this.#saving?.messages && this.#latest;
    const known = only ?? stepping ?? (retried?.turn.isFresh() ? retried : undefined);
    const open = known ?? (await this.#begin(prompt, abortSignal));
    if (known && (await open.turn.brief(abortSignal))) open.current.clear();
    const results = this.#saving ? await this.#results(prompt, this.#saving) : [];
    if (results.length) void open.turn.write(results);
    open.request = request;
    keep(this.#unfinished, request, open);
    return open;
  }

  async #begin(prompt: Prompt, signal: AbortSignal | undefined): Promise<Open> {
    const messages = this.#saving?.messages ?? prompt;
    const turn = new Turn(this.#session, messages);
    const question = prompt.findLast((one) => one.role === "user");
    const open = { turn, beside: question ? wordsOf(question) : "", current: new Set<string>(), request: "" };
    // A history that ends otherwise goes on with a turn whose question an earlier request has stored.
    const isNew = messages.findLast((one) => one.role !== "system" && !isPrefill(one))?.role === "user";
    const aligning = this.#saving && isNew ? turn.align() : undefined;
    // The question is stored while the model works, and whatever becomes of the call.
    const [aligned, briefing] = await Promise.allSettled([aligning, turn.brief(signal)]);
    if (aligned.status === "rejected") throw aligned.reason;
    if (aligned.value) void turn.write(aligned.value.fresh);
    if (briefing.status === "rejected") {
      await turn.settled();
      throw briefing.reason;
    }
    if (aligned.value?.forgot) await turn.brief(signal, true);
    this.#latest = open;
    return open;
  }

  /** The results that the prompt ends in, of tools that ran elsewhere, as in the browser. */
  async #results(prompt: Prompt, { wrapped }: Saving): Promise<NewMessage[]> {
    const step = prompt.findLastIndex((one) => one.role !== "tool");
    const inputs = new Map(callsOf(prompt[step]).map((call) => [call.toolCallId, call.input]));
    const results: NewMessage[] = [];
    for (const part of prompt.slice(step + 1).flatMap((one) => (one.role === "tool" ? one.content : []))) {
      if (part.type !== "tool-result" || wrapped.has(part.toolName)) continue;
      if (isMemoryCall(part.toolName, inputs.get(part.toolCallId))) continue;
      const result = toolOutput(part.toolCallId, part.output);
      // Some providers use a call's id again in each turn.
      const turn = this.#byCall.get(part.toolCallId)?.turn.madeAt;
      results.push({ ...result, key: await hashed(result, prompt.length, turn) });
    }
    return results;
  }

  async #finish(
    open: Open,
    params: Params,
    content: Generated["content"],
    reason: Generated["finishReason"],
  ) {
    this.#unfinished.delete(open.request);
    const messages: NewMessage[] = [];
    let words: string[] = [];
    let goesOn = false;
    for (const part of content) {
      if (part.type === "text") words.push(part.text);
      if (part.type === "tool-result" && !part.preliminary) {
        messages.push(toolResult(part.toolCallId, part.result, part.isError));
      }
      if (part.type !== "tool-call") continue;
      open.current.add(part.toolCallId);
      keep(this.#byCall, part.toolCallId, open);
      words = [];
      goesOn ||= !part.providerExecuted;
      if (!this.#saving?.wrapped.has(part.toolName)) {
        messages.push(...open.turn.call(part.toolCallId, part.toolName, part.input));
      }
    }
    if (!this.#saving) return;
    // A provider gives "other" with no reason of its own when its stream breaks off.
    const ended = ["stop", "length"].includes(reason.unified) || (reason.unified === "other" && reason.raw);
    const isAnswer =
      ended && !goesOn && !params.abortSignal?.aborted && params.responseFormat?.type !== "json";
    if (isAnswer) messages.push(...open.turn.answer(words.join("")));
    await open.turn.write(messages, !goesOn);
  }
}

function keep(turns: Map<string, Open>, key: string, open: Open): void {
  turns.delete(key);
  turns.set(key, open);
  const [oldest] = turns.keys();
  if (oldest && turns.size > MOST_KEPT) turns.delete(oldest);
}

function callsOf(message: Prompt[number] | undefined) {
  return message?.role === "assistant" ? message.content.filter((part) => part.type === "tool-call") : [];
}

/** The start of an answer, which the application has written for the model to go on from. */
function isPrefill(message: SdkMessage): boolean {
  if (message.role !== "assistant" || "parts" in message) return false;
  return typeof message.content === "string" || message.content.every((part) => part.type === "text");
}

/** A copy of the prompt, with the briefing in front of the question. */
function briefed(prompt: Prompt, { turn, beside, current }: Open): Prompt {
  const same = prompt.findLastIndex((one) => one.role === "user" && wordsOf(one) === beside);
  const place = same < 0 ? prompt.findLastIndex((one) => one.role === "user") : same;
  return prompt.flatMap((message, index): Prompt => {
    if (message.role === "user" && index === place && turn.text) {
      const text = `<memory>\n${turn.text}\n</memory>\n\n`;
      return [{ ...message, content: [{ type: "text", text }, ...message.content] }];
    }
    if (message.role !== "assistant") return [message];
    if (index > place && callsOf(message).some((call) => current.has(call.toolCallId))) return [message];
    // Claude signs its thinking over all that came before, and the briefing that it saw then has gone.
    const content = message.content.filter(
      (part) => !(part.type === "reasoning" && isSigned(part.providerOptions)),
    );
    return content.length || !message.content.length ? [{ ...message, content }] : [];
  });
}

/** Other models' reasoning stays, since some refuse a history that lacks it. */
function isSigned(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return Object.entries(value).some(
    ([name, inner]) => (["signature", "redactedData"].includes(name) && inner) || isSigned(inner),
  );
}
