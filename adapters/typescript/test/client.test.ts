import assert from "node:assert/strict";
import { test } from "node:test";
import type { ModelMessage, UIMessage } from "ai";
import { type ConnectionOptions, Memcroft, type NewMessage } from "../src/index.ts";
import { down, user } from "./support.ts";

const said = (content: string): NewMessage => ({ role: "user", content });

function connected(options: ConnectionOptions = {}) {
  const one = user();
  return { ...one, ann: new Memcroft({ fetch: one.network.fetch, ...options }).space(one.userId) };
}

test("what is saved is in a briefing, a recall and the profile, until it is forgotten", async () => {
  const { ann } = connected();
  await ann.setProfile({ name: "Ann" });
  await ann.persist([said("I fly aisle.")], { session: "trip" });
  const note = await ann.remember("Keeps bees", { categories: ["hobby"] });
  assert.match((await ann.briefing([said("which seat do I fly?")])).context, /name: Ann[\s\S]*I fly aisle/);
  assert.equal((await ann.recall("Does she keep bees?")).hits[0]?.memory.id, note.id);
  assert.equal((await ann.profile()).fields.name?.[0]?.value, "Ann");
  assert.equal(await ann.forget({ session: "trip" }), 1);
  assert.deepEqual(await ann.history("trip"), []);
  assert.equal(await ann.erase(), 2);
  assert.deepEqual(await Array.fromAsync(ann.memories()), []);
});

test("a write whose reply was lost is sent again with its key and its moment, and stored once", async () => {
  const { ann, network, transcript } = connected();
  network.fault = async (name, send) => {
    const response = await send();
    return network.bodies(name).length === 1 ? down(name, send) : response;
  };
  await ann.persist([said("I fly aisle.")], { session: "trip" });
  await ann.remember("Keeps bees");
  for (const [first, second] of [network.bodies("persist"), network.bodies("remember")]) {
    assert.deepEqual({ ...first, sent_at: 0 }, { ...second, sent_at: 0 });
    assert.notEqual(first?.sent_at, second?.sent_at);
  }
  assert.deepEqual(await transcript(), ["user: I fly aisle."]);
  assert.equal((await Array.fromAsync(ann.memories())).length, 2);
});

test("a retry does not outlive an erase", async () => {
  const { ann, network, space, transcript } = connected();
  await space.remember("Keeps bees");
  network.fault = async (name, send) => {
    network.fault = undefined;
    await space.erase();
    return down(name, send);
  };
  const { receipts } = await ann.persist([said("I fly aisle.")], { session: "trip" });
  assert.equal(receipts[0]?.status, "forgotten");
  assert.deepEqual(await transcript(), []);
});

test("a long list goes in parts, is stored once under its key, and comes back through pages", async () => {
  const { ann, network } = connected();
  const messages = Array.from({ length: 230 }, (_, n) => ({ ...said(`Line ${n}`), index: false }));
  await ann.persist([said("Old")]);
  await ann.persist(messages, { mode: "replace", key: "import" });
  const again = await ann.persist(messages, { mode: "replace", key: "import" });
  assert.deepEqual(new Set(again.receipts.map((one) => one.status)), new Set(["replayed"]));
  assert.equal(network.bodies("persist").length, 7);
  const small = new Memcroft({
    fetch: (url, init) =>
      network.fetch(url, { ...init, body: String(init.body).replace("{", '{"limit":90,') }),
  });
  const history = await small.space(ann.name).history();
  assert.deepEqual(
    history.map((one) => one.content),
    messages.map((one) => one.content),
  );
  assert.equal(network.bodies("history").length, 3);
});

test("large messages are split by their size, and many ids by their number", async () => {
  const { ann } = connected();
  const large = { role: "system", content: "é ".repeat(800_000) } as const;
  assert.equal((await ann.persist([large, large])).receipts.length, 2);
  const { id } = await ann.remember("Keeps bees");
  assert.equal(await ann.forget({ ids: [...Array.from({ length: 1000 }, (_, n) => `none-${n}`), id] }), 1);
});

test("a filter that is undefined or empty never widens a forget", async () => {
  const { ann } = connected();
  await ann.remember("Keeps bees");
  await assert.rejects(ann.forget({ scope: "/", session: undefined }), { code: "invalid-request" });
  await assert.rejects(ann.forget({}), { code: "invalid-request" });
  assert.equal(await ann.forget({ scope: "/", metadata: { order: undefined } }), 0);
  assert.equal(await ann.forget({ ids: [] }), 0);
});

test("a refusal is not sent again, and names its cause", async () => {
  const { ann, network } = connected();
  await assert.rejects(ann.recall("seat", { limit: -1 }), {
    code: "invalid-request",
    details: { field: "limit" },
  });
  assert.equal(network.sent.length, 1);
  await assert.rejects(connected({ apiKey: "wrong" }).ann.profile(), { code: "authentication" });
  assert.throws(() => new Memcroft({ url: "sqlite:///memory.db" }), /memcroft serve/);
  assert.throws(() => new Memcroft({ apiKey: "two words" }), { code: "authentication" });
  assert.throws(() => new Memcroft().space(""), /No user/);
});

for (const [status, body, code, tries] of [
  [401, { message: "Unauthorized" }, "authentication", 1],
  [429, { message: "Too Many Requests" }, "throttled", 4],
  [502, "<html>", "unavailable", 2],
  [200, "<html>", "configuration", 1],
  [400, { type: "urn:memcroft:invalid-request", detail: "'api' is not known." }, "configuration", 1],
] as const) {
  test(`a gateway's or an old stack's ${status} is ${code}`, async () => {
    const { ann, network } = connected({ retries: 1 });
    network.fault = async () => new Response(JSON.stringify(body), { status });
    await assert.rejects(ann.profile(), { code });
    assert.equal(network.sent.length, tries);
  });
}

test("a Retry-After beyond the deadline is not waited for", async () => {
  const { ann, network } = connected();
  network.fault = async () => new Response("{}", { status: 429, headers: { "Retry-After": "600" } });
  await assert.rejects(ann.profile(), { code: "throttled", details: { retry_after: 600 } });
  assert.equal(network.sent.length, 1);
});

test("a reply that never ends meets the deadline, or the caller's signal", async () => {
  const fetch = async () => new Response(new ReadableStream());
  await assert.rejects(connected({ fetch, timeoutMs: 50 }).ann.profile(), { code: "deadline" });
  const signal = AbortSignal.timeout(20);
  await assert.rejects(connected({ fetch }).ann.profile({ signal }), { name: "TimeoutError" });
});

test("a ModelMessage and a UIMessage are stored alike, without files or reasoning", async () => {
  const call = { toolCallId: "c1", input: { city: "Oslo" } };
  const reasoning = { type: "reasoning", text: "Hmm." } as const;
  const [asked, answer] = [
    { type: "text", text: "Book Oslo." } as const,
    { type: "text", text: "It is full." } as const,
  ];
  const forModel: ModelMessage[] = [
    { role: "user", content: [asked, { type: "image", image: new Uint8Array(5_000_000) }] },
    { role: "assistant", content: [reasoning, { type: "tool-call", toolName: "book", ...call }] },
    {
      role: "tool",
      content: [
        { type: "tool-result", toolName: "book", ...call, output: { type: "error-text", value: "Full" } },
      ],
    },
    { role: "assistant", content: [reasoning, answer] },
  ];
  const forScreen: UIMessage[] = [
    { id: "1", role: "user", parts: [asked, { type: "file", mediaType: "image/png", url: "data:," }] },
    {
      id: "2",
      role: "assistant",
      parts: [reasoning, { type: "tool-book", state: "output-error", errorText: "Full", ...call }, answer],
    },
  ];
  for (const messages of [forModel, forScreen]) {
    const { ann, transcript, actions } = connected();
    await ann.persist(messages, { session: "trip" });
    assert.deepEqual(await transcript(), [
      "user: Book Oslo.",
      "call: book",
      "tool: Full",
      "assistant: It is full.",
    ]);
    assert.deepEqual(await actions(), ["book failed: Full"]);
    assert.match((await ann.briefing(messages.slice(0, 1))).context, /It is full/);
  }
});
