/** The AI SDK's messages in the OpenAI form, which the store reads. They are told by their shape. */

import { BATCH, type NewMessage } from "./api.ts";
import { MemcroftError } from "./errors.ts";

export interface Part {
  type: string;
  text?: unknown;
  toolCallId?: string | undefined;
  toolName?: string | undefined;
  state?: string | undefined;
  input?: unknown;
  output?: unknown;
  errorText?: string | undefined;
  preliminary?: boolean | undefined;
  parts?: readonly Part[];
}

/** A `UIMessage` or a `ModelMessage`. */
export type SdkMessage =
  | { id?: string; role: NewMessage["role"]; parts: readonly Part[] }
  | { role: NewMessage["role"]; content: string | readonly Part[] };

/** A message of the AI SDK, OpenAI, Anthropic or Bedrock Converse. */
export type AnyMessage = NewMessage | SdkMessage;

const RESULT_CHARS = 100_000;

export function partsOf(message: SdkMessage): readonly Part[] {
  if ("parts" in message) return message.parts;
  return typeof message.content === "string" ? [{ type: "text", text: message.content }] : message.content;
}

export function wordsOf(message: SdkMessage): string {
  return partsOf(message)
    .flatMap((part) => (part.type === "text" ? [part.text] : []))
    .join("\n");
}

/** Of a longer text, the start and the end. */
export function clipped(text: string, most: number): string {
  return (text.length > most ? `${text.slice(0, most / 2)} … ${text.slice(-most / 2)}` : text).toWellFormed();
}

export function toolCall(id: string, name: string, input: unknown): NewMessage {
  const call = { id, type: "function", function: { name, arguments: asText(input ?? {}).toWellFormed() } };
  return { role: "assistant", content: null, tool_calls: [call] };
}

export function toolResult(id: string, value: unknown, failed = false): NewMessage {
  const content = clipped(asText(value), RESULT_CHARS);
  return { role: "tool", tool_call_id: id, content, ...(failed && { is_error: true }) };
}

/** From a result as a model is given it. */
export function toolOutput(id: string, output: unknown): NewMessage {
  const { type, value, reason } = output as { type: string; value?: unknown; reason?: string };
  if (type === "execution-denied") return denied(id, reason);
  const said = type === "content" ? wordsOf({ role: "tool", content: value as Part[] }) : value;
  return toolResult(id, said, type.startsWith("error"));
}

const denied = (id: string, reason = "") => toolResult(id, `The call was denied. ${reason}`.trim(), true);

function asText(value: unknown): string {
  if (typeof value === "string") return value;
  if (value instanceof Error) return value.message;
  try {
    return JSON.stringify(value) ?? "";
  } catch {
    return String(value);
  }
}

/** An SDK's message may become several, and loses its files and reasoning. Any other stays as it is. */
export function converted(messages: readonly AnyMessage[]): NewMessage[] {
  if (!Array.isArray(messages as unknown)) {
    throw new MemcroftError("invalid-request", "The messages must be a list, even of one.");
  }
  return messages.flatMap((message) => (isOfSdk(message) ? fromSdk(message) : [message as NewMessage]));
}

function isOfSdk(message: AnyMessage): message is SdkMessage {
  const { parts, content } = (message ?? {}) as { parts?: unknown; content?: unknown };
  const own = (part: Part) =>
    /^(tool-|reasoning)/.test(part?.type) ||
    (part?.type && ["mediaType", "image"].some((member) => member in part));
  return Array.isArray(parts) || (Array.isArray(content) && content.some(own));
}

export function fromSdk(message: SdkMessage): NewMessage[] {
  const result: NewMessage[] = [];
  let words: unknown[] = [];
  const say = (fields: { index?: false } = {}) => {
    const content = words.join("\n").toWellFormed();
    if (content.trim()) result.push({ role: message.role, content, ...fields });
    words = [];
  };
  for (const part of partsOf(message)) {
    const { type, toolCallId: id, state } = part;
    // A part that is still streaming is half of what was to be said.
    if (state?.endsWith("streaming")) continue;
    if (type === "text") words.push(part.text);
    if (type === "steering-message") {
      say();
      result.push(...fromSdk({ role: "user", parts: part.parts ?? [] }));
    }
    if (!id || (type.startsWith("tool-approval-") && !state)) continue;
    if (type === "tool-result" && !state) {
      result.push(toolOutput(id, part.output));
      continue;
    }
    // What a model says before a call is no answer.
    say({ index: false });
    result.push(toolCall(id, part.toolName ?? type.slice("tool-".length), part.input));
    if (state === "output-available" && !part.preliminary) result.push(toolResult(id, part.output));
    if (state === "output-error") result.push(toolResult(id, part.errorText, true));
    if (state === "output-denied") result.push(denied(id));
  }
  say();
  return result;
}

/** The end of a conversation, with only its words: all that a briefing or a recall uses. */
export function spoken(messages: readonly AnyMessage[]): NewMessage[] {
  const said = converted(messages).filter((one) => one?.role !== "tool" && one?.content !== null);
  return said.slice(-BATCH).map((one, index, all) => {
    const most = index < all.length - 1 ? 2000 : 25_000;
    return typeof one?.content === "string" ? { ...one, content: clipped(one.content, most) } : one;
  });
}
