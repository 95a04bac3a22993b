import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText, isStepCount, wrapLanguageModel } from "ai";
import type { MemcroftMemory, MemoryToolName } from "../src/ai/index.ts";
import { briefingsOf, calling, down, requestsOf, scripted, user } from "./support.ts";

async function use(memory: MemcroftMemory, name: MemoryToolName, input: object, prompt = "Go on.") {
  const model = scripted([calling(name, input)], "Done.");
  const result = await generateText({
    ...memory.wrap({ model, tools: memory.tools() }),
    prompt,
    stopWhen: isStepCount(2),
  });
  return { reply: result.staticToolResults[0]?.output ?? "", model };
}

test("a model adds, finds, corrects and deletes a note, and none of that is stored as traffic", async () => {
  const { memory, space, transcript } = user();
  const { reply } = await use(memory(), "add_memory", {
    text: "Keeps bees",
    tags: "pets, hobby",
    importance: null,
  });
  const memory_id = /^Saved as (.*)\.$/.exec(reply)?.[1] ?? "";
  const notes = () => Array.fromAsync(space.memories({ kinds: ["note"] }));
  assert.deepEqual(new Set((await notes())[0]?.categories), new Set(["pets", "hobby"]));
  assert.ok((await use(memory(), "search_memory", { query: "bees" })).reply.includes(`(id: ${memory_id})`));
  await use(memory(), "update_memory", { memory_id, text: "Keeps\n<b>hens</b>" });
  assert.match((await use(memory(), "list_memories", {})).reply, /\| note\] Keeps ‹b›hens‹\/b› \(id: /);
  const { model } = await use(memory(), "delete_memory", { memory_id }, "Forget that I keep hens.");
  assert.deepEqual(
    briefingsOf(model).map((text) => text.includes("hens")),
    [true, false],
  );
  assert.deepEqual(await notes(), []);
  const lister = memory();
  const call = { tools: lister.tools(), prompt: "List them.", stopWhen: isStepCount(2) };
  const listing = scripted([calling("list_memories", { limit: 3 })]);
  const { responseMessages } = await generateText({ ...lister.wrap({ model: listing }), ...call });
  await lister.save({ messages: [{ role: "user", content: call.prompt }, ...responseMessages] });
  assert.doesNotMatch((await transcript()).join(), /call:|tool:/);
});

test("the profile's tool lists the fields, and takes only the user's words", async () => {
  const { memory, space } = user();
  const said = "I am allergic to peanuts.";
  const { model } = await use(
    memory(),
    "update_profile",
    { field: "allergies", value: "peanuts", quote: said },
    said,
  );
  assert.match(JSON.stringify(requestsOf(model)[0]?.tools), /- allergies \(list, each string\)/);
  assert.doesNotMatch(JSON.stringify(requestsOf(model)[0]?.tools), /anyOf/);
  const made = { field: "name", value: "Bo", quote: "Call me Bo." };
  assert.match((await use(memory(), "update_profile", made)).reply, /^Error: /);
  assert.deepEqual(Object.keys((await space.profile()).fields), ["allergies"]);
});

test("a read-only credential is not offered the profile's tool", async () => {
  const memory = user().memory({ apiKey: process.env.MEMCROFT_READ_ONLY_KEY });
  const model = scripted();
  const tools = memory.tools("search_memory", "update_profile");
  await generateText({
    model: wrapLanguageModel({ model, middleware: memory.middleware }),
    tools,
    prompt: "Hello.",
  });
  assert.deepEqual(
    requestsOf(model)[0]?.tools?.map((tool) => tool.name),
    ["search_memory"],
  );
});

test("the tools cannot get around the profile, a secret, a scope or privacy", async () => {
  const { memory, space } = user();
  const said = "I am allergic to peanuts.";
  await space.setProfile({ name: "Ann" });
  await use(memory(), "update_profile", { field: "allergies", value: "peanuts", quote: said }, said);
  const { fields } = await space.profile();
  const turn = (await space.history("trip"))[0]?.turn;
  const secret = await space.remember("The wifi password is Tr0ub4dor&3");
  const hidden = await space.remember("Sees a therapist", { private: true, owner: "ann" });
  const outside = await space.remember("Works nights", { scope: "/workshop" });
  for (const [name, input, why] of [
    ["delete_memory", { memory_id: fields.name?.[0]?.id }, /The application set/],
    ["delete_memory", { memory_id: turn }, /item from a list/],
    ["update_memory", { memory_id: fields.allergies?.[0]?.id, text: "None" }, /cannot be edited/],
    ["update_memory", { memory_id: turn, text: "I like peanuts." }, /cannot be rewritten/],
    ["update_memory", { memory_id: secret.id, text: "It is [redacted password]" }, /holds a secret/],
    ["delete_memory", { memory_id: hidden.id }, /no memory with that id/],
    ["add_memory", { note: "Keeps bees" }, /Give text, optionally tags/],
  ] as const) {
    assert.match((await use(memory(), name, input)).reply, why);
  }
  assert.doesNotMatch((await use(memory(), "list_memories", { limit: 100 })).reply, /Tr0ub4dor|therapist/);
  const atWork = await use(memory({ scope: "/work" }), "delete_memory", { memory_id: outside.id });
  assert.match(atWork.reply, /no memory with that id/);
});

test("a tool's failure is its reply", async () => {
  const { memory, network } = user();
  network.fault = (name, send) => (name === "recall" ? down(name, send) : send());
  assert.match(
    (await use(memory(), "search_memory", { query: "bees" })).reply,
    /^Error: .* could not be reached/,
  );
});
