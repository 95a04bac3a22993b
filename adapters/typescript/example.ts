// An AI SDK agent is told something in one session, and knows it in another.
// It needs no model key. Memories go to MEMCROFT_URL, and are removed at the end.

import { generateText } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { Memcroft } from "memcroft";
import { MemcroftMemory } from "memcroft/ai";

// Stands in for your model: it quotes the first memory in its prompt.
const model = new MockLanguageModelV4({
  doGenerate: async ({ prompt }) => {
    const memory = /- (\[.*?)\\n/.exec(JSON.stringify(prompt))?.[1];
    return {
      content: [{ type: "text", text: memory ? `I remember ${memory}` : "Noted." }],
      finishReason: { unified: "stop", raw: undefined },
      usage: {
        inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
        outputTokens: { total: 0, text: 0, reasoning: 0 },
      },
      warnings: [],
    };
  },
});

const userId = `example-${crypto.randomUUID()}`;
const messages = {
  monday: "I always want an aisle seat when I fly.",
  friday: "Which seat do I want when I fly?",
};
for (const [sessionId, prompt] of Object.entries(messages)) {
  const memory = new MemcroftMemory({ userId, sessionId });
  const { text } = await generateText({ ...memory.wrap({ model }), prompt });
  console.log(`${sessionId}> ${prompt}\n${text}`);
}
await new Memcroft().space(userId).erase();
