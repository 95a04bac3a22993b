// Asking before something is done.

import { failure, fill, form, h, notify } from "./dom.js";

// Shows `body` until `act` has succeeded or the reader declines, and resolves to whether it succeeded.
// `act` throws to keep the dialog open with a message.
export function confirmed({ question, body, verb, decline = "Cancel", act = () => {} }) {
  const problem = failure("");
  const go = h("button.danger", {}, verb);
  const cancel = h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, decline);
  const dialog = h("dialog", { "aria-label": question, oncancel: (event) => go.disabled && event.preventDefault() });
  // A request that has been sent cannot be called back.
  const working = (now) => {
    go.disabled = cancel.disabled = now;
    dialog.setAttribute("closedby", now ? "none" : "closerequest");
    fill(go, now ? "Working…" : verb);
  };
  let outcome = false;
  const attempt = async () => {
    working(true);
    try {
      await act();
      dialog.close();
      return true;
    } catch (error) {
      if (dialog.open) fill(problem, error.message);
      else if (!error.unknown) notify("", [`${question} That failed: ${error.message}`]);
      working(false);
      cancel.focus();
      return false;
    }
  };
  const content = [h("h2", {}, question), h("div.body", {}, body), problem, h("div.row.end", {}, cancel, go)];
  dialog.append(form(() => (outcome = attempt()), content));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(outcome);
    };
  });
}
