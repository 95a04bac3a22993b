// The sessions of a space, beside the transcript of the one that is picked.

import { counted, cut, h, meta, state, when } from "./dom.js";
import { finder, finding } from "./finder.js";
import { link, watching } from "./place.js";
import { transcript } from "./transcript.js";

const began = (session) => session.first_at ?? session.updated_at;
const ended = (session) => session.last_at ?? session.updated_at;

export const lastSaidFirst = (a, b) => Date.parse(ended(b)) - Date.parse(ended(a)) || b.version - a.version;

// When its messages were said.
export function span(session) {
  const [first, last] = [began(session).slice(0, 10), ended(session).slice(0, 10)];
  return first === last ? when(ended(session)) : `${first} to ${last}`;
}

// Whether it was going on in a year, a month or a day.
const fits = (session, date) => /^\d{4}(-\d{0,2}){0,2}$/.test(date) && began(session).slice(0, date.length) <= date && date <= ended(session).slice(0, date.length);

export function sessions({ space }) {
  const entry = (session) =>
    link(
      "a.pick.session",
      (here) => ({ space, view: "sessions", session: session.name, ...finding(here) }),
      [h("span", {}, session.name), " ", session.summary && h("span.hint", {}, cut(session.summary, 120)), meta(span(session), counted(session.count, "message"))],
      (here) => here.session === session.name,
    );
  const list = finder({
    operation: "sessions",
    fields: { space },
    noun: "session",
    label: "Name, summary or date",
    order: lastSaidFirst,
    orderName: "latest first",
    name: (session) => session.name,
    words: (session) => `${session.name}\n${session.summary ?? ""}`,
    fits,
    show: entry,
    empty: state("No sessions."),
  });
  const reading = watching(["session", "from", "message"], (here) => (here.session ? transcript(here) : state("Pick a session to read it.")));
  return h("div.split", {}, h("div.side.sessions", {}, h("h2", {}, "Sessions"), list), h("div.grow", {}, reading));
}
