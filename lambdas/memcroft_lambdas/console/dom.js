// Building the page. Every string becomes a text node, so stored text can never be markup.

export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child !== false && child != null && child !== "");

export const fill = (element, ...children) => element.replaceChildren(...present(children));
export const state = (...text) => h("p.state", {}, text);
export const hint = (...text) => h("p.hint", {}, text);
export const failure = (text) => h("p.error", { role: "alert" }, text);
export const warnings = (texts) => texts.map((text) => h("p.warning", { role: "alert" }, text));
export const meta = (...marks) => h("span.meta", {}, present(marks).map((mark) => (mark instanceof Node ? mark : h("span", {}, mark))));
export const section = (title, ...children) => h("section", { "aria-label": title }, h("h3", {}, title), children);
export const button = (name, onclick, style = "") => h(`button${style}`, { type: "button", onclick }, name);
export const labelled = (name, input) => h("label.field", {}, h("span", {}, name), input);

export const when = (time) => (time ? `${time.slice(0, 16).replace("T", " ")} UTC` : null);
export const counted = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
export const cut = (text, most) => (text.length > most ? `${text.slice(0, most).replace(/[\ud800-\udbff]$/, "")}…` : text);
export const randomName = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function form(submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { onsubmit }, children);
}

let noticeTimer;
// Good news goes after a while. With `problems` the notice stays until it is dismissed.
export function notify(text, problems = []) {
  const notice = document.getElementById("notice");
  clearTimeout(noticeTimer);
  fill(notice, [text, ...problems].join(" ").trim(), problems.length > 0 && button("Dismiss", () => fill(notice)));
  if (!problems.length) noticeTimer = setTimeout(() => fill(notice), 8000);
}
