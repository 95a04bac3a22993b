// Starting up, and showing the view that the address names.

import { call, mayRead, refusal, store } from "./api.js";
import { briefing } from "./briefing.js";
import { browse } from "./browse.js";
import { credential, forgetCaller } from "./credential.js";
import { button, failure, fill, h, state } from "./dom.js";
import { closeEditor } from "./editor.js";
import { jobs } from "./jobs.js";
import { loaded } from "./loading.js";
import { closePanel, panel } from "./memory.js";
import { overview } from "./overview.js";
import { arrive, change, followAddress, leaving, link, place, watching } from "./place.js";
import { recall } from "./recall.js";
import { removal } from "./removal.js";
import { sessions } from "./sessions.js";
import { signIn } from "./sign-in.js";
import { spaces } from "./spaces.js";

const VIEWS = new Map(Object.entries({ overview, sessions, memories: browse, briefing, recall, forget: removal, jobs }));
const [bar, main, side, notice] = ["bar", "view", "side", "notice"].map((id) => document.getElementById(id));
const viewOf = ({ space, view }) => (space ? (VIEWS.has(view) ? view : "overview") : view === "jobs" ? view : null);
const capitalised = (name) => name[0].toUpperCase() + name.slice(1);

function clear() {
  store.info = null;
  document.title = "Memcroft";
  closeEditor();
  for (const part of [bar, main, side, notice]) fill(part);
  arrive();
}

function start() {
  clear();
  const load = async () => {
    try {
      store.info = { also: [], ...(await call("info")) };
    } catch (error) {
      if (error.unknown) return refused(error);
      throw error;
    }
    if (store.info.space && !store.info.also.length && !place.space) await change({ space: store.info.space }, { replace: true });
    fill(bar, watching(["space"], header), watching(["space", "view", "session"], entitle));
    fill(main, watching(["space", "view"], view));
    fill(side, watching(["space", "in", "memory", "field"], panel));
  };
  fill(main, loaded(load));
}

function refused(error) {
  if (credential.get() && !credential.isPasted() && !error.byLink) {
    // An earlier `memcroft console` on this port left its token behind.
    credential.dropLink();
    return start();
  }
  const reason = (credential.isPasted() || error.byLink) && error.message;
  credential.drop();
  clear();
  fill(main, error.byLink ? h("div.narrow", {}, failure(reason)) : signIn(reason, start));
}

async function signOut() {
  if (leaving.ask && !(await leaving.ask({}))) return;
  forgetCaller();
  history.replaceState(null, "", "#");
  start();
}

function view(here) {
  const name = viewOf(here);
  if (!name) return spaces();
  if (here.space && !mayRead(here.space)) {
    const own = store.info.space;
    return [failure(`This link is to the space ${here.space}, which your credential cannot read.`), state(link("a", { space: own }, `Open ${own}`))];
  }
  return VIEWS.get(name)(here);
}

function entitle(here) {
  const name = viewOf(here) ?? "spaces";
  document.title = [here.space, (name === "sessions" && here.session) || capitalised(name), "Memcroft"].filter(Boolean).join(" · ");
}

function header({ space }) {
  const { info } = store;
  const tab = (name) => link("a", { space, view: name }, capitalised(name), (here) => viewOf(here) === name);
  const offered = [...VIEWS.keys()].filter((name) => (space ? name !== "forget" || !refusal("forget", space) : name === "jobs"));
  const tabs = h("nav", { "aria-label": "Views" }, offered.map(tab));
  // The link that led here is gone, and the keyboard would have to start again from the top.
  queueMicrotask(() => document.activeElement === document.body && tabs.querySelector("[aria-current]")?.focus({ preventScroll: true }));
  return [
    (!info.space || info.also.length > 0) && link("a", {}, "Spaces"),
    space && h("b.name", {}, space),
    tabs,
    info.read_only && h("span.badge", {}, "read-only"),
    info.end_user && h("span.badge", {}, "end user"),
    credential.isPasted() && button("Sign out", signOut),
  ];
}

addEventListener("popstate", () => (credential.takeFromLink() ? start() : followAddress()));
document.addEventListener("refused", (event) => refused(event.detail));
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || !(place.memory || place.field) || document.querySelector("dialog")) return;
  // Or the same key would close the dialog that asks about a draft.
  event.preventDefault();
  closePanel();
});
credential.takeFromLink();
start();
