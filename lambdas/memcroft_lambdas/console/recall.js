// Asking a recall as an agent would, or as the one for a message of a transcript.

import { call } from "./api.js";
import { typed } from "./credential.js";
import { fill, form, h, hint, labelled, state } from "./dom.js";
import { hits } from "./hits.js";
import { loaded } from "./loading.js";
import { go, link, place, watching } from "./place.js";
import { partsOf } from "./transcript.js";

const CONVERSATION = 6;
const LOOK_BACK = 60;

const lines = (text) => text.split("\n").filter((line) => line.trim());
// Each field of the request that the form offers: its label, its input, and how its text is read.
const OPTIONS = {
  conversation: ["Conversation before it", "textarea", { placeholder: "user: Aisle or window?\nassistant: Both are free." }, messages],
  also: ["Shared spaces, one on each line", "textarea", {}, lines],
  scope: ["Scope", "input", { placeholder: "/" }, String],
  viewer: ["Viewer, whose private memories count", "input", {}, String],
  window: ["Leave out this session", "input", {}, String],
  window_start: ["From its message number", "input", { type: "number", min: 0 }, Number],
  limit: ["Most hits", "input", { type: "number", min: 0, placeholder: 10 }, Number],
  budget: ["Most characters", "input", { type: "number", min: 0, placeholder: 4000 }, Number],
  min_similarity: ["Least cosine", "input", { type: "number", min: -1, max: 1, step: "any" }, Number],
  as_of: ["As of", "input", { type: "date" }, (day) => `${day}T23:59:59Z`],
};

function messages(text) {
  return text
    .split(/^(?=(?:user|assistant):)/im)
    .map((said) => said.match(/^(?:(user|assistant):)?([^]*)/i))
    .map(([, role = "user", content]) => ({ role: role.toLowerCase(), content: content.trim() }));
}

export function recall({ space }) {
  const inputs = { query: h("input.grow", { type: "search", "aria-label": "Question", placeholder: "Ask what an agent would ask", required: true }) };
  for (const [name, [, tag, attributes]] of Object.entries(OPTIONS)) inputs[name] = h(tag, attributes);
  const fields = Object.entries(OPTIONS).map(([name, [label]]) => labelled(label, inputs[name]));
  const options = h("details", {}, h("summary", {}, "Conversation, scope, viewer and shared spaces"), h("div.fields", {}, fields));
  const origin = h("div");
  const setForm = (values) => {
    for (const [name, input] of Object.entries(inputs)) input.value = values[name] ?? "";
  };

  const results = watching(["asked", "session", "message"], ({ asked, session, message }) => {
    const kept = typed.get(asked);
    setForm(kept);
    fill(origin);
    options.open ||= Object.keys(OPTIONS).some((name) => kept[name]);
    if (!kept.query && !message) {
      queueMicrotask(() => inputs.query.focus());
      return state("Ask a question to see what is recalled, and why.");
    }
    return loaded(async () => {
      const said = message ? await fromTranscript(space, session, Number(message)) : { shown: {}, exact: {} };
      const values = kept.query ? kept : said.shown;
      if (!kept.query && !inputs.query.value) setForm(values);
      const request = {};
      for (const [name, value] of Object.entries(values).filter(([, text]) => text)) {
        // The form shows a message with its secrets masked and on one line. The agent sent it as it was.
        request[name] = value === said.shown[name] && name in said.exact ? said.exact[name] : (OPTIONS[name]?.[3] ?? String)(value);
      }
      const back = link("a", { space, view: "sessions", session, message }, `message ${message} of ${session}`);
      fill(origin, request.query === said.exact.query && hint("For ", back, ", with its scope and the messages before it. Those and later ones of the session are left out."));
      return hits(space, await call("recall", { space, ...request }));
    });
  });
  const ask = () => {
    const asked = typed.keep(Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value])));
    go({ space, view: "recall", session: place.session, message: place.message, asked });
  };
  return [form(ask, h("div.row", {}, inputs.query, h("button.primary", {}, "Recall")), options), origin, results];
}

// The recall for a user's message: `exact` to send, and `shown` for the form.
async function fromTranscript(space, session, seq) {
  const read = async (masked) => {
    const after = Math.max(0, seq - LOOK_BACK);
    const found = [];
    let page = { cursor: null };
    do {
      page = await call("history", { space, session, after, limit: seq - after, cursor: page.cursor, masked, readable: true });
      found.push(...page.messages.filter((one) => one.seq <= seq));
    } while (page.cursor && (page.messages.at(-1)?.seq ?? 0) < seq);
    const spoken = found.map((one) => ({ ...one, content: words(one) })).filter((one) => one.content.trim());
    if (spoken.at(-1)?.seq !== seq) throw new Error("That message has been forgotten, or has no words to recall by.");
    return spoken.slice(-CONVERSATION - 1);
  };
  const [exact, masked] = await Promise.all([read(false), read(true)]);
  const [question, start] = [exact.at(-1), exact[0].seq];
  const turn = question.turn && (await call("get", { space, id: question.turn })).memory;
  return {
    exact: { query: question.content, conversation: exact.slice(0, -1).map(({ role, content }) => ({ role, content })) },
    shown: {
      query: masked.pop().content.replace(/\s+/g, " "),
      conversation: masked.map(({ role, content }) => `${role}: ${content.replace(/\s+/g, " ")}`).join("\n"),
      scope: turn && turn.scope !== "/" ? turn.scope : "",
      window: session,
      window_start: String(start),
    },
  };
}

function words(message) {
  const parts = partsOf(message);
  if (!["user", "assistant"].includes(message.role) || parts.some((part) => part.type === "tool_call")) return "";
  return parts.filter((part) => part.type === "text").map((part) => part.text).join("\n");
}
