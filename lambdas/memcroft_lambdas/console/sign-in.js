// The form that asks for a key.

import { credential } from "./credential.js";
import { failure, form, h } from "./dom.js";

export function signIn(reason, done) {
  const key = h("input.grow", { type: "password", "aria-label": "API key or token", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  const submit = () => {
    credential.set(key.value.trim());
    done();
  };
  queueMicrotask(() => key.focus());
  return h(
    "div.card.narrow",
    {},
    h("h2", {}, "Sign in"),
    h("p", {}, "Paste an API key or a JWT. It is kept in this tab only. If the API uses IAM, run: ", h("code", {}, "memcroft --iam console")),
    reason && failure(reason),
    form(submit, h("div.row", {}, key, h("button.primary", {}, "Sign in"))),
  );
}
