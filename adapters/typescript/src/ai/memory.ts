import type { LanguageModel, LanguageModelMiddleware, ModelMessage, ToolSet, UIMessage } from "ai";
import type { NewMessage } from "../api.ts";
import { hashed, newKey } from "../connection.ts";
import { MemcroftError } from "../errors.ts";
import { fromSdk, type SdkMessage } from "../messages.ts";
import { recording } from "./actions.ts";
import { idOf } from "./branches.ts";
import { type Model, Turns } from "./middleware.ts";
import { type MemoryOptions, Session } from "./session.ts";
import { isMemoryCall, type MemoryToolName, type MemoryTools, memoryTools } from "./tools.ts";
import { Turn } from "./turn.ts";

type Messages = readonly UIMessage[] | readonly ModelMessage[];

interface Call {
  model: LanguageModel;
  /**
   * The conversation as the user has it, for one turn. The ids of `UIMessage`s make a retry or an edit known.
   * They must be unique in the session, and checking them costs a read of its end. An action goes only with its question.
   */
  originalMessages?: Messages;
}

/** One user's memory for the Vercel AI SDK. Making one sends nothing, so make one for each request. */
export class MemcroftMemory {
  /** For `wrapLanguageModel`: it gives the model the briefing, and saves nothing. */
  readonly middleware: LanguageModelMiddleware;
  readonly #session: Session;
  readonly #briefed: Turns;

  constructor(options: MemoryOptions) {
    this.#session = new Session(options);
    this.#briefed = new Turns(this.#session);
    this.middleware = this.#briefed.middleware();
  }

  /**
   * The model and the tools with memory: each turn is briefed, and its question, actions and answer are saved.
   * It sets no callback. A call that needs approval is saved once it runs, and tools that run in the browser or at
   * the provider are recorded too.
   *
   * @example streamText({ ...memory.wrap({ model, tools }), messages })
   */
  wrap<Tools extends ToolSet>(call: Call & { tools: Tools }): { model: Model; tools: Tools };
  wrap(call: Call & { tools?: undefined }): { model: Model };
  wrap<Tools extends ToolSet>(call: Call & { tools?: Tools | undefined }): { model: Model; tools?: Tools };
  wrap({ model, tools, originalMessages }: Call & { tools?: ToolSet }): { model: Model; tools?: ToolSet } {
    if (typeof model !== "object" || !["v3", "v4"].includes(model.specificationVersion)) {
      throw new MemcroftError(
        "configuration",
        "wrap needs a model object. Give gateway(id) for a name, or wrapLanguageModel's result for an old provider.",
      );
    }
    const inner = model as Model;
    const wrapped = new Set(Object.keys(tools ?? {}).filter((name) => tools?.[name]?.execute));
    const turns = new Turns(this.#session, { wrapped, messages: originalMessages && [...originalMessages] });
    const { specificationVersion, provider, modelId, supportedUrls } = inner;
    return {
      model: {
        ...{ specificationVersion, provider, modelId, supportedUrls },
        doGenerate: (params) => turns.generate(inner, params),
        doStream: (params) => turns.stream(inner, params),
      },
      ...(tools && { tools: recording(tools, turns) }),
    };
  }

  /** The tools with which the model manages this user's memory: those named, or all six. */
  tools<Name extends MemoryToolName = MemoryToolName>(...only: Name[]): MemoryTools<Name> {
    return memoryTools(this.#session, only);
  }

  /**
   * Save the turn that `messages` ends in, if `wrap` has not. It takes the event of a UI stream's `onEnd`.
   * Tool calls are then saved only at the turn's end, and `update_profile` cannot quote the question.
   *
   * @example memory.save({ messages: [...messages, ...result.responseMessages] })
   */
  readonly save = async (end: {
    messages: Messages;
    isAborted?: boolean;
    isCancelled?: boolean;
    finishReason?: string | undefined;
    outcome?: { status: string };
  }): Promise<void> => {
    const messages: readonly SdkMessage[] = end.messages;
    const place = messages.findLastIndex((one) => one.role === "user");
    const question = messages[place];
    const turn = new Turn(this.#session, messages, this.#briefed.askedAt(question));
    const { fresh } = await turn.align();
    const reply = messages.slice(place + 1).flatMap(fromSdk);
    const last = reply.at(-1);
    const answer = last?.role === "assistant" && !last.tool_calls ? String(reply.pop()?.content) : "";
    const isCut = end.isAborted || end.isCancelled || end.outcome?.status === "failed";
    const failed = isCut || !["stop", "length"].includes(end.finishReason ?? "stop");
    await turn.write(
      [...fresh, ...(await traffic(reply, idOf(question) ?? newKey())), ...turn.answer(failed ? "" : answer)],
      true,
    );
  };

  /** Send the writes that an outage left held for this session, or reject. */
  flush(): Promise<void> {
    return this.#session.send();
  }
}

/** A reply's tool calls and results, and what the user put in. Keys keep a turn that goes on from repeating them. */
async function traffic(reply: NewMessage[], turn: string): Promise<NewMessage[]> {
  const own = new Set<unknown>();
  const kept: NewMessage[] = [];
  for (const message of reply) {
    const call = message.tool_calls?.[0] as
      | { id: string; function: { name: string; arguments: string } }
      | undefined;
    if (call && isMemoryCall(call.function.name, call.function.arguments)) own.add(call.id);
    if (own.has(call?.id ?? message.tool_call_id) || (message.role === "assistant" && !call)) continue;
    kept.push({ ...message, key: await hashed(turn, message) });
  }
  return kept;
}
