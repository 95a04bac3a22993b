// The sessions of a space, beside the transcript of the one that is picked.

import { counted, h, meta, state, when } from "./dom.js";
import { finder } from "./finder.js";
import { link, watching } from "./place.js";
import { transcript } from "./transcript.js";

export function sessions({ space }) {
  const entry = ({ name, count, updated_at: changed }) =>
    link(
      "a.pick.session",
      ({ find }) => ({ space, view: "sessions", session: name, find }),
      [h("span", {}, name), " ", meta(when(changed), counted(count, "message"))],
      (here) => here.session === name,
    );
  const list = finder({
    operation: "sessions",
    fields: { space },
    noun: "session",
    label: "Name or date",
    order: (a, b) => b.version - a.version,
    orderName: "last changed first",
    words: (session) => `${session.name} ${when(session.updated_at)}`,
    show: entry,
    empty: state("No sessions."),
  });
  const reading = watching(["session", "from", "message"], (here) => (here.session ? transcript(here) : state("Pick a session to read it.")));
  return h("div.split", {}, h("div.side.sessions", {}, h("h2", {}, "Sessions"), list), h("div.grow", {}, reading));
}
