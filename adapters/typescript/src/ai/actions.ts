/** Records each call of a tool before it runs, so that a crash cannot hide it, and its result after. */

import type { Tool, ToolSet } from "ai";
import type { NewMessage } from "../api.ts";
import { toolOutput, toolResult } from "../messages.ts";
import type { Turns } from "./middleware.ts";

type Execute = NonNullable<Tool["execute"]>;

export function recording<Tools extends ToolSet>(tools: Tools, turns: Turns): Tools {
  const entries = Object.entries<Tool>(tools).map(([name, tool]) => {
    return [name, tool.execute ? { ...tool, execute: recorded(name, tool, tool.execute, turns) } : tool];
  });
  return Object.fromEntries(entries);
}

function recorded(name: string, tool: Tool, execute: Execute, turns: Turns): Execute {
  async function* run(input: unknown, options: Parameters<Execute>[1]): AsyncGenerator<unknown> {
    const { toolCallId } = options;
    const turn = turns.turnOf(toolCallId);
    const call = turn.call(toolCallId, name, input);
    await turn.write(call);
    // If `onError` throws, the next model call ends the turn. The tool's own outcome must stand.
    const record = async (result: () => NewMessage | Promise<NewMessage>) => {
      if (call.length) await turn.write([await result()]);
    };
    let output: unknown;
    try {
      const result = execute.call(tool, input, options);
      for await (output of isStream(result) ? result : [result]) yield output;
    } catch (error) {
      // Of a tool that was cut short, nobody knows whether it took effect.
      if (!options.abortSignal?.aborted)
        await record(() => toolResult(toolCallId, error, true)).catch(() => {});
      throw error;
    }
    // What `toModelOutput` keeps from the model now must not reach it through a later briefing.
    await record(async () => {
      const shown = await tool.toModelOutput?.({ toolCallId, input, output });
      const result = shown ? toolOutput(toolCallId, shown) : toolResult(toolCallId, output);
      // An MCP tool fails by returning this.
      return (output as { isError?: unknown } | null)?.isError === true
        ? { ...result, is_error: true }
        : result;
    }).catch(() => {});
  }
  // The SDK shows each value of a stream as a preliminary result, which a plain tool must not gain.
  if (Object.prototype.toString.call(execute) === "[object AsyncGeneratorFunction]") return run;
  return async (input, options) => {
    let last: unknown;
    for await (last of run(input, options));
    return last;
  };
}

function isStream(value: unknown): value is AsyncIterable<unknown> {
  return typeof value === "object" && value !== null && Symbol.asyncIterator in value;
}
