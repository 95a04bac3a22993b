// Asking before something is done.

import { button, failure, fill, h, notify } from "./dom.js";

// Shows `body` until `act` has succeeded or the reader declines, and resolves to whether it succeeded.
// `act` throws to keep the dialog open with a message. It is no form, so only its button acts, and no stray Enter.
export function confirmed({ question, body, verb, decline = "Cancel", act = () => {} }) {
  const problem = failure("");
  let outcome = false;
  const go = button(verb, () => (outcome = attempt()), ".danger");
  const cancel = h("button", { autofocus: true, onclick: () => dialog.close() }, decline);
  const dialog = h("dialog", { "aria-label": question, oncancel: (event) => go.disabled && event.preventDefault() });
  // A request that has been sent cannot be called back.
  const working = (now) => {
    go.disabled = cancel.disabled = now;
    dialog.setAttribute("closedby", now ? "none" : "closerequest");
    fill(go, now ? "Working…" : verb);
  };
  const attempt = async () => {
    working(true);
    fill(problem);
    try {
      await act();
      dialog.close();
      return true;
    } catch (error) {
      if (dialog.open) fill(problem, error.message);
      else if (!error.unknown) notify("", [`${question} ${error.message}`]);
      working(false);
      cancel.focus();
      return false;
    }
  };
  dialog.append(h("h2", {}, question), h("div.body", {}, body), problem, h("div.row.end", {}, cancel, go));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(outcome);
    };
  });
}
