// Runs the installed package where only the web's globals exist and nothing else can be imported, as at the edge.

import assert from "node:assert";
import { readFileSync } from "node:fs";
import { createContext, SourceTextModule } from "node:vm";
import { generateText } from "ai";
import { MockLanguageModelV4 } from "ai/test";

const web = { AbortController, clearTimeout, console, crypto, fetch, performance, setTimeout, TextEncoder };
const context = createContext({ ...web, process: { once: () => assert.fail("Not at the edge") } });
const modules = new Map();

function load(url) {
  if (!modules.has(url)) {
    modules.set(url, new SourceTextModule(readFileSync(new URL(url), "utf8"), { context, identifier: url }));
  }
  return modules.get(url);
}

const adapter = load(import.meta.resolve("memcroft/ai"));
await adapter.link((path, { identifier }) => load(new URL(path, identifier).href));
await adapter.evaluate();

const { MEMCROFT_URL: url, MEMCROFT_API_KEY: apiKey } = process.env;
const [userId, prompt] = process.argv.slice(2);
// The first write and its retry fail.
let failures = 2;
const flaky = (to, init) => (to.endsWith("persist") && failures-- > 0 ? Promise.reject() : fetch(to, init));
const memory = new adapter.namespace.MemcroftMemory({ url, apiKey, userId, fetch: flaky });
const content = [{ type: "text", text: "Noted." }];
const usage = { inputTokens: {}, outputTokens: {} };
const model = new MockLanguageModelV4({ doGenerate: { content, usage, finishReason: { unified: "stop" } } });
await generateText({ ...memory.wrap({ model }), prompt });
console.log(JSON.stringify(model.doGenerateCalls[0].prompt));
