// A plain recall, with every option, and why each hit was found.

import { call, store } from "./api.js";
import { asking, COMMON } from "./asking.js";
import { h, hint, section, state, warnings } from "./dom.js";
import { hits } from "./hits.js";
import { link } from "./place.js";

const OPTIONS = {
  conversation: ["Conversation before it", "textarea", { placeholder: "user: Aisle or window?\nassistant: Both are free." }, messages],
  ...COMMON,
  viewer: ["Viewer, whose private memories count", "input", {}, String],
  window: ["Leave out this session", "input", {}, String],
  window_start: ["From its message number", "input", { type: "number", min: 0 }, Number],
  as_of: ["As of this moment, in UTC", "input", { placeholder: "2025-05-31 is that day's start" }, (text) => text.trim().replace(/ UTC$/, "")],
};

function messages(text) {
  return text
    .split(/^(?=(?:user|assistant):)/im)
    .map((said) => said.match(/^(?:(user|assistant):)?([^]*)/i))
    .map(([, role = "user", content]) => ({ role: role.toLowerCase(), content: content.trim() }));
}

export function recall({ space }) {
  const answer = async (options, { query }) => {
    const found = await call("recall", { space, query, ...options });
    const briefing = link("a", { space, view: "briefing", query }, "the briefing");
    const context = found.context ? h("pre.context", {}, found.context) : state("Nothing: this message needs no memory.");
    return [warnings(found.warnings), hits(space, found.hits), section("This recall's context", hint("An adapter adds ", briefing, " instead."), context)];
  };
  return asking({
    inputs: { query: h("input.grow", { type: "search", "aria-label": "Question", placeholder: "Ask what an agent would ask", required: true }) },
    verb: "Recall",
    // An end user is always their own viewer.
    options: Object.fromEntries(Object.entries(OPTIONS).filter(([name]) => name !== "viewer" || !store.info.end_user)),
    idle: "Ask a question to see what is recalled, and why.",
    answer,
  });
}
