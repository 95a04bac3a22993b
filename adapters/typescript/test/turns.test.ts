import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  APICallError,
  convertToModelMessages,
  generateText,
  isStepCount,
  type ModelMessage,
  Output,
  streamText,
  ToolLoopAgent,
  tool,
  type UIMessage,
  wrapLanguageModel,
} from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { z } from "zod";
import {
  book,
  briefingsOf,
  type Chunk,
  calling,
  down,
  finish,
  inputSchema,
  requestsOf,
  scripted,
  ui,
  user,
  warnings,
} from "./support.ts";

const stopWhen = isStepCount(5);
const oslo = [calling("book", { city: "Oslo" })];
const booked = ["user: Book Oslo.", "call: book", "tool: Booked Oslo.", "assistant: Done."];

for (const [name, run] of Object.entries({ generateText, streamText })) {
  const ask = async (call: Parameters<typeof generateText>[0] & Parameters<typeof streamText>[0]) => {
    const result = await run(call);
    return { text: await result.text, messages: await result.responseMessages };
  };

  describe(name, () => {
    test("a turn has one briefing, in each request and nowhere else", async () => {
      const { memory, space, network, transcript } = user();
      await space.remember("Always books a quiet hotel in Oslo");
      const busy = new APICallError({
        ...{ message: "Busy", url: "", requestBodyValues: {}, isRetryable: true },
        responseHeaders: { "retry-after-ms": "1" },
      });
      const model = scripted(busy, [{ type: "text", text: "One moment." }, ...oslo], "Done.");
      const messages: ModelMessage[] = [{ role: "user", content: "Book Oslo." }];
      const result = await ask({ ...memory().wrap({ model, tools: { book } }), messages, stopWhen });
      const [first = "", ...rest] = briefingsOf(model);
      assert.match(first, /^<memory>\n[^<]*\n- \[.*quiet hotel.*\n<\/memory>\n\n$/);
      assert.deepEqual(rest, [first, first]);
      assert.equal(network.bodies("briefing").length, 1);
      assert.doesNotMatch(JSON.stringify([messages, result]), /quiet hotel/);
      assert.deepEqual(await transcript(), booked);
    });

    test("a call is stored before its tool runs, and its result even if no step follows", async () => {
      const { memory, actions } = user();
      const before: string[][] = [];
      const execute = async ({ city }: { city: string }) => {
        before.push(await actions());
        if (city === "Rome") throw new Error("Full");
        return { room: 7 };
      };
      const model = scripted([...oslo, calling("book", { city: "Rome" }, "call-2")]);
      const tools = { book: tool({ inputSchema, execute }) };
      await ask({ ...memory().wrap({ model, tools }), prompt: "Book both.", toolCallConcurrency: 1 });
      assert.deepEqual(before[0], ["book unknown: null"]);
      assert.deepEqual(await actions(), ['book succeeded: {"room":7}', "book failed: Full"]);
    });

    test("a tool that needs approval is stored only once it runs, in a later request", async () => {
      const { memory, transcript } = user();
      const [model, messages] = [
        scripted(oslo, "Done."),
        [{ role: "user", content: "Book Oslo." }] as ModelMessage[],
      ];
      const request = () =>
        ask({
          ...memory().wrap({ model, tools: { book } }),
          messages,
          toolApproval: { book: "user-approval" },
        });
      messages.push(...(await request()).messages);
      assert.deepEqual(await transcript(), booked.slice(0, 1));
      const approvalId = /"approvalId":"(.*?)"/.exec(JSON.stringify(messages))?.[1] ?? "";
      messages.push({
        role: "tool",
        content: [{ type: "tool-approval-response", approvalId, approved: true }],
      });
      await request();
      assert.deepEqual(await transcript(), booked);
    });

    test("tools that run in the browser or at the provider are actions too", async () => {
      const { memory, actions, transcript } = user();
      const search = [
        { ...calling("search", {}, "call-0"), providerExecuted: true, dynamic: true },
        { type: "tool-result", toolCallId: "call-0", toolName: "search", result: "Two hotels" } as const,
      ];
      const model = scripted([...search, ...oslo], "Done.");
      const messages: ModelMessage[] = [{ role: "user", content: "Book Oslo." }];
      const request = () =>
        ask({ ...memory().wrap({ model, tools: { book: tool({ inputSchema }) } }), messages });
      messages.push(...(await request()).messages);
      const output = { type: "text", value: "Booked Oslo." } as const;
      messages.push({
        role: "tool",
        content: [{ type: "tool-result", toolCallId: "call-1", toolName: "book", output }],
      });
      await request();
      assert.deepEqual(await actions(), ["search succeeded: Two hotels", "book succeeded: Booked Oslo."]);
      assert.deepEqual((await transcript()).slice(3), booked.slice(1));
    });

    test("an outage ends no turn, is reported once a stage, and its writes go with the next", async () => {
      const { memory, network, errors, transcript } = user();
      const model = scripted(oslo, "Done.", "Welcome.");
      network.fault = down;
      const { text } = await ask({
        ...memory().wrap({ model, tools: { book } }),
        prompt: "Book Oslo.",
        stopWhen,
      });
      assert.equal(text, "Done.");
      assert.match(briefingsOf(model)[1] ?? "", /Long-term memory is unavailable/);
      assert.deepEqual(errors, ["recall unavailable", "persist unavailable"]);
      assert.equal(network.bodies("persist").length, 4);
      network.fault = undefined;
      await ask({ ...memory().wrap({ model }), prompt: "Thanks." });
      assert.deepEqual(await transcript(), [...booked, "user: Thanks.", "assistant: Welcome."]);
    });

    test("signed thinking is sent only with the briefing that it was signed over", async () => {
      const thought = (signature: string) => ({ anthropic: { signature } });
      const model = scripted([
        { type: "reasoning", text: "Now.", providerMetadata: thought("new") },
        ...oslo,
      ]);
      const earlier = [
        { type: "reasoning", text: "Then.", providerOptions: thought("old") },
        { type: "reasoning", text: "Unsigned." },
      ] as const;
      const messages: ModelMessage[] = [
        { role: "user", content: "Hello." },
        { role: "assistant", content: [...earlier, { type: "text", text: "Hi." }] },
        { role: "user", content: "Book Oslo." },
      ];
      await ask({ ...user().memory().wrap({ model, tools: { book } }), messages, stopWhen });
      assert.deepEqual(JSON.stringify(requestsOf(model)[1]).match(/Then|Unsigned|Now/g), ["Unsigned", "Now"]);
    });
  });
}

test("a failed model call saves the question", async () => {
  const { memory, transcript } = user();
  const call = generateText({ ...memory().wrap({ model: scripted(new Error("No")) }), prompt: "Book Oslo." });
  await assert.rejects(call, /No/);
  assert.deepEqual(await transcript(), booked.slice(0, 1));
});

type Ending = (source: ReadableStreamDefaultController<Chunk>, stop: AbortController) => void;
const closing =
  (...chunks: Chunk[]): Ending =>
  (source) => {
    for (const chunk of chunks) source.enqueue(chunk);
    source.close();
  };
const endings: Record<string, Ending> = {
  "is aborted": (source, stop) => {
    stop.abort();
    closing(finish("stop"))(source, stop);
  },
  "has an error part": closing(
    { type: "error", error: "No" },
    { type: "text-end", id: "t" },
    finish("error"),
  ),
  "ends for no reason": closing({ type: "text-end", id: "t" }, finish("other")),
  "has no end": closing(),
  breaks: (source) => source.error(new Error("No")),
};
for (const [name, ending] of Object.entries(endings)) {
  for (const way of ["wrap", "save"]) {
    test(`a stream that ${name} saves the question and no half answer, through ${way}`, async () => {
      const { memory: make, transcript } = user();
      const [memory, stop] = [make(), new AbortController()];
      let source: ReadableStreamDefaultController<Chunk> | undefined;
      const stream = new ReadableStream<Chunk>({
        start(controller) {
          source = controller;
        },
      });
      source?.enqueue({ type: "text-start", id: "t" });
      source?.enqueue({ type: "text-delta", id: "t", delta: "Half" });
      const model = new MockLanguageModelV4({ doStream: { stream } });
      const call = { prompt: "Book Oslo.", abortSignal: stop.signal, onError() {} };
      const chunks = streamText({
        ...(way === "wrap" ? memory.wrap({ model }) : { model }),
        ...call,
      }).toUIMessageStream({
        originalMessages: [ui("q", "user", call.prompt)],
        onEnd: way === "save" ? memory.save : undefined,
      });
      try {
        for await (const chunk of chunks) if (source && chunk.type === "text-delta") ending(source, stop);
      } catch (error) {
        assert.equal(name, "breaks", String(error));
      }
      await memory.flush();
      assert.deepEqual(await transcript(), booked.slice(0, 1));
    });
  }
}

test("the next session is told what was done", async () => {
  const { memory } = user();
  const model = scripted(oslo);
  await generateText({ ...memory().wrap({ model, tools: { book } }), prompt: "Book Oslo." });
  await generateText({ ...memory({ sessionId: "later" }).wrap({ model }), prompt: "Did you book Oslo?" });
  assert.match(briefingsOf(model)[1] ?? "", /Recently done[^<]*book.*Booked Oslo/);
});

test("an application's tool that has the name of a memory tool is an action", async () => {
  const { memory, actions } = user();
  const model = scripted([calling("update_profile", { city: "Oslo" })]);
  await generateText({ ...memory().wrap({ model, tools: { update_profile: book } }), prompt: "I moved." });
  assert.deepEqual(await actions(), ["update_profile succeeded: Booked Oslo."]);
});

test("a result marked as an error, as an MCP tool's is, is a failure", async () => {
  const { memory, actions } = user();
  const tools = { book: tool({ inputSchema, execute: () => ({ isError: true }) }) };
  await generateText({ ...memory().wrap({ model: scripted(oslo), tools }), prompt: "Book Oslo." });
  assert.deepEqual(await actions(), ['book failed: {"isError":true}']);
});

test("tools that were not wrapped are recorded in each turn, though the call's id is the same", async () => {
  const { memory, transcript } = user();
  const model = scripted(oslo, "Done.", oslo, "Done.");
  const agent = new ToolLoopAgent({ ...memory().wrap({ model }), tools: { book } });
  for (const _ of [1, 2]) await agent.generate({ prompt: "Book Oslo." });
  assert.deepEqual(await transcript(), [...booked, ...booked]);
});

test("a tool that is cut short has an unknown outcome", async () => {
  const { memory, actions } = user();
  const stop = new AbortController();
  const execute = (): string => {
    stop.abort();
    throw stop.signal.reason;
  };
  const wrapped = memory().wrap({ model: scripted(oslo), tools: { book: tool({ inputSchema, execute }) } });
  await assert.rejects(
    generateText({ ...wrapped, prompt: "Book Oslo.", stopWhen, abortSignal: stop.signal }),
  );
  assert.deepEqual(await actions(), ["book unknown: null"]);
});

test("a tool streams as it did, and what it keeps from the model is not stored", async () => {
  const { memory, actions } = user();
  const track = tool({
    inputSchema,
    async *execute() {
      yield* ["Looking", "Room 7, for staff only"];
    },
    toModelOutput: ({ output }) => ({ type: "text", value: output.slice(0, 6) }),
  });
  const model = scripted([...oslo, calling("track", { city: "Oslo" }, "call-2")]);
  const wrapped = memory({ actions: ["track"] }).wrap({ model, tools: { book, track } });
  const early: string[] = [];
  for await (const part of streamText({ ...wrapped, prompt: "Book Oslo." }).stream) {
    if (part.type === "tool-result" && !part.dynamic && part.preliminary) early.push(part.output);
  }
  assert.deepEqual(early, ["Looking", "Room 7, for staff only"]);
  assert.deepEqual(await actions(), ["track succeeded: Room 7"]);
});

test("one agent serves many turns, and the same words twice are stored twice", async () => {
  const { memory, network, transcript } = user();
  const agent = new ToolLoopAgent(
    memory().wrap({ model: scripted(oslo, "Done.", oslo, "Done."), tools: { book } }),
  );
  await agent.generate({ prompt: "Book Oslo." });
  await (await agent.stream({ prompt: "Book Oslo." })).text;
  assert.deepEqual(await transcript(), [...booked, ...booked]);
  assert.equal(network.bodies("briefing").length, 2);
});

test("one agent serves two users at once, each named by the call", async () => {
  const [ann, bo, model] = [user(), user(), scripted()];
  await ann.space.setProfile({ name: "Ann" });
  const agent = new ToolLoopAgent({
    model,
    tools: { book },
    callOptionsSchema: z.object({ userId: z.string() }),
    prepareCall: (call) => ({ ...call, ...ann.memory(call.options).wrap(call) }),
  });
  await Promise.all([ann, bo].map(({ userId }) => agent.generate({ prompt: userId, options: { userId } })));
  for (const one of [ann, bo]) {
    assert.deepEqual(await one.transcript(), [`user: ${one.userId}`, "assistant: Noted."]);
    const request = requestsOf(model)
      .map((call) => JSON.stringify(call))
      .find((call) => call.includes(one.userId));
    assert.equal(request?.includes("name: Ann"), one === ann);
  }
});

test("small talk adds nothing, a question with no answer says so, and a scope is kept to", async () => {
  const { memory, space } = user();
  await space.remember("Her passport expires in May", { scope: "/home" });
  const model = scripted();
  for (const prompt of ["hi", "When does my passport expire?"]) {
    await generateText({ ...memory({ scope: "work" }).wrap({ model }), prompt });
  }
  assert.deepEqual(briefingsOf(model), [
    "",
    "<memory>\nNothing relevant is known about this user.\n</memory>\n\n",
  ]);
  assert.equal(await space.forget({ scope: "/work" }), 4);
});

test("what the application adds to a prompt, and a structured output, make no turn", async () => {
  const { memory, transcript } = user();
  const originalMessages: ModelMessage[] = [{ role: "user", content: "Book Oslo." }];
  await generateText({
    ...memory().wrap({ model: scripted(oslo, '{"city":"Oslo"}'), tools: { book }, originalMessages }),
    ...{
      prompt: "Given the price list: Book Oslo.",
      stopWhen,
      output: Output.object({ schema: inputSchema }),
    },
    prepareStep: ({ messages }) => ({ messages: [...messages, { role: "user", content: "Be brief." }] }),
  });
  assert.deepEqual(await transcript(), booked.slice(0, 3));
});

test("questions in a row are each stored once", async () => {
  const { memory, transcript } = user();
  const messages = ["One.", "Two.", "Three."].map((content) => ({ role: "user", content }) as const);
  const model = scripted(new Error("No"));
  await assert.rejects(generateText({ ...memory().wrap({ model }), messages: messages.slice(0, 1) }));
  await generateText({ ...memory().wrap({ model }), messages });
  assert.deepEqual(await transcript(), ["user: One.", "user: Two.", "user: Three.", "assistant: Noted."]);
});

describe("a history of UIMessages", () => {
  const opening = [ui("q1", "user", "Hello."), ui("a1", "assistant", "Hi.")];
  const kept = ["user: Hello.", "assistant: Hi."];

  async function chatting() {
    const one = user();
    const send = async (originalMessages: UIMessage[], ...replies: Parameters<typeof scripted>) => {
      const [model, messages] = [scripted(...replies), await convertToModelMessages(originalMessages)];
      const wrapped = one.memory().wrap({ model, tools: { book }, originalMessages });
      await streamText({ ...wrapped, messages, stopWhen }).text;
      return briefingsOf(model).join();
    };
    await send(opening.slice(0, 1), "Hi.");
    return { ...one, send };
  }

  test("a regenerated answer is forgotten before the briefing, and actions go only with their question", async () => {
    const { send, transcript, actions } = await chatting();
    const messages = [...opening, ui("q2", "user", "Book Oslo.")];
    await send(messages, oslo, "Oslo is booked at the Grand.");
    assert.doesNotMatch(await send(messages, "Done."), /Grand/);
    assert.deepEqual(await transcript(), [...kept, ...booked]);
    assert.deepEqual(await actions(), ["book succeeded: Booked Oslo."]);
    await send([...opening, ui("q2", "user", "Book Rome.")]);
    assert.deepEqual(await actions(), []);
  });

  test("a turn that goes on with a browser's result is stored once, and can be regenerated", async () => {
    const { memory, send, transcript } = await chatting();
    const asked = [...opening, ui("q2", "user", "Book Oslo.")];
    const result = { toolCallId: "call-1", input: { city: "Oslo" }, output: "Booked Oslo." };
    const parts = [{ type: "tool-book", state: "output-available", ...result } as const];
    const model = scripted(oslo, "Booked.");
    for (const originalMessages of [asked, [...asked, { id: "a2", role: "assistant", parts } as const]]) {
      const wrapped = memory().wrap({ model, tools: { book: tool({ inputSchema }) }, originalMessages });
      await streamText({ ...wrapped, messages: await convertToModelMessages(originalMessages) }).text;
    }
    assert.equal((await transcript()).at(-1), "assistant: Booked.");
    await send(asked, "Done.");
    assert.deepEqual(await transcript(), [...kept, ...booked]);
  });

  test("an edited or rewound question goes with all that followed it, and can be edited back", async () => {
    const { send, transcript } = await chatting();
    const first = [...opening, ui("q2", "user", "I fly aisle.")];
    await send(first);
    await send([...first, ui("a2", "assistant", "Noted."), ui("q3", "user", "Thanks.")]);
    for (const [id, words] of [
      ["q2", "I fly window."],
      ["q2", "I fly aisle."],
      ["q4", "I go by train."],
    ] as const) {
      await send([...opening, ui(id, "user", words)]);
      assert.deepEqual(await transcript(), [...kept, `user: ${words}`, "assistant: Noted."]);
    }
  });

  test("nothing is forgotten when it is trimmed, or another chat opens with the same greeting", async () => {
    const { send, transcript } = await chatting();
    const greeting = ui("welcome", "assistant", "Welcome.");
    await send([...opening, ui("q2", "user", "Two.")]);
    await send([ui("q3", "user", "Three.")]);
    await send([greeting, ui("q4", "user", "Four.")]);
    await send([greeting, ui("q5", "user", "Five.")]);
    assert.equal((await transcript()).length, 10);
  });

  test("a question that is sent again during an outage is stored once", async () => {
    const { send, network, memory, transcript, errors } = await chatting();
    const messages = [...opening, ui("q2", "user", "Book Oslo.")];
    network.fault = down;
    await send(messages, "");
    await send(messages, "Done.");
    network.fault = undefined;
    await memory().flush();
    assert.deepEqual(await transcript(), [...kept, "user: Book Oslo.", "assistant: Done."]);
    assert.ok(errors.includes("history unavailable"));
  });
});

describe("the middleware and save", () => {
  test("the middleware saves nothing, and save takes a turn of ModelMessages or a UI stream's end", async () => {
    const { memory: make, space, transcript, actions } = user();
    await space.setProfile({ name: "Ann" });
    const [memory, inner] = [make(), scripted(oslo, "Done.", oslo, "Done.")];
    const model = wrapLanguageModel({ model: inner, middleware: memory.middleware });
    const messages: ModelMessage[] = [{ role: "user", content: "Book Oslo." }];
    const result = await generateText({ model, tools: { book }, messages, stopWhen });
    assert.deepEqual(await transcript(), []);
    await memory.save({ messages: [...messages, ...result.responseMessages] });
    await streamText({ model, tools: { book }, messages, stopWhen })
      .toUIMessageStreamResponse({ originalMessages: [ui("q", "user", "Book Oslo.")], onEnd: memory.save })
      .text();
    assert.deepEqual(await transcript(), [...booked, ...booked]);
    assert.equal((await actions()).length, 2);
    assert.equal(briefingsOf(inner).filter((text) => text.includes("name: Ann")).length, 4);
  });

  test("an erase during the turn stops its save", async () => {
    const { memory: make, space, transcript } = user();
    await space.remember("Keeps bees");
    const [memory, inner] = [make(), scripted(() => space.erase().then(() => "Done."))];
    const messages: ModelMessage[] = [{ role: "user", content: "Book Oslo." }];
    const result = await generateText({
      model: wrapLanguageModel({ model: inner, middleware: memory.middleware }),
      messages,
    });
    await memory.save({ messages: [...messages, ...result.responseMessages] });
    assert.deepEqual(await transcript(), []);
  });
});

describe("outages", () => {
  test("a store that hangs ends no turn, and what was held does not outlive an erase", async () => {
    const { memory, network, space, errors, transcript } = user();
    await space.remember("Keeps bees");
    network.fault = () => new Promise(() => {});
    const hurried = memory({ timeoutMs: 20, recallTimeoutMs: 20 });
    await generateText({ ...hurried.wrap({ model: scripted() }), prompt: "I fly aisle." });
    assert.deepEqual(errors, ["recall deadline", "persist deadline"]);
    await assert.rejects(hurried.flush(), { code: "deadline" });
    await space.erase();
    network.fault = undefined;
    await generateText({ ...memory().wrap({ model: scripted() }), prompt: "Hello." });
    assert.deepEqual(await transcript(), ["user: Hello.", "assistant: Noted."]);
    assert.doesNotMatch(JSON.stringify(warnings.mock.calls.map((call) => call.arguments)), /aisle/);
  });

  test("what an outage held goes with the user's next session", async () => {
    const { memory, network, transcript } = user();
    network.fault = down;
    await generateText({ ...memory().wrap({ model: scripted() }), prompt: "I fly aisle." });
    network.fault = undefined;
    await generateText({ ...memory({ sessionId: "hotel" }).wrap({ model: scripted() }), prompt: "Hello." });
    assert.deepEqual(await transcript(), ["user: I fly aisle.", "assistant: Noted."]);
  });

  test("a message that the store refuses is dropped alone", async () => {
    const { memory, errors, transcript } = user();
    const messages: ModelMessage[] = [
      { role: "user", content: "a ".repeat(1_600_000) },
      { role: "assistant", content: "Too long." },
    ];
    await memory().save({ messages });
    assert.deepEqual(errors, ["persist too-large"]);
    assert.deepEqual(await transcript(), ["assistant: Too long."]);
  });

  test("past a thousand held writes, the oldest are given up", async () => {
    const { memory, network, errors, space } = user();
    await space.remember("Keeps bees");
    const parts = Array.from({ length: 1000 }, (_, n) => ({ ...calling("book", {}, `c${n}`), input: n }));
    network.fault = down;
    await memory().save({
      messages: [
        { role: "user", content: "Book." },
        { role: "assistant", content: parts },
      ],
    });
    assert.deepEqual(errors, ["persist unavailable", "persist unavailable"]);
    assert.match(JSON.stringify(network.bodies("persist")[0]?.messages), /^[^}]*"id":"c0"/);
    await space.erase();
    network.fault = undefined;
    await memory().flush();
  });

  for (const failing of ["briefing", "persist"]) {
    test(`onError can end the turn when ${failing} fails`, async () => {
      const { memory, network } = user();
      network.fault = (name, send) => (name === failing ? down(name, send) : send());
      const strict = memory({ onError: (error) => Promise.reject(error) });
      const call = generateText({ ...strict.wrap({ model: scripted() }), prompt: "Hello." });
      await assert.rejects(call, { code: "unavailable" });
      network.fault = undefined;
      await strict.flush();
    });
  }
});

test("a model's name is refused, with what to give instead", () => {
  assert.throws(() => user().memory().wrap({ model: "some/model" }), /gateway\(id\)/);
});
