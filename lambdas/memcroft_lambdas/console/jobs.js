// The background work that is not done yet, failures first.

import { call, refusal, replies, store, sum } from "./api.js";
import { button, counted, h, hint, meta, notify, when } from "./dom.js";
import { paged, reread } from "./loading.js";

const EVERY_SECONDS = 3;

export function jobs({ space }) {
  const read = async (cursor) => {
    const page = await call("jobs", { space, cursor });
    return { entries: page.jobs.filter((job) => job.state !== "scheduled"), cursor: page.cursor };
  };
  const show = (all) => all.sort((a, b) => Boolean(b.error) - Boolean(a.error)).map(entry);
  const list = paged(read, show, "No job is waiting, and none has failed.");
  const timer = setInterval(() => {
    if (!list.isConnected) clearInterval(timer);
    else if (!document.hidden && !list.ariaBusy && getSelection().isCollapsed) reread(list);
  }, EVERY_SECONDS * 1000);
  const retry = async () => {
    try {
      notify(`${counted(sum(await replies("retry-jobs", { space }), "count"), "job")} will run again now.`);
    } catch (error) {
      notify("", [error.message]);
    }
    reread(list);
  };
  const refused = refusal("retry-jobs", space);
  const title = h("h2", {}, `Jobs in ${space ?? store.info.space ?? "every space"}`);
  return [h("div.row", {}, title, refused ? hint(refused) : button("Retry failed jobs", retry)), list];
}

function entry(job) {
  const marks = meta(job.space ?? "an erased space", counted(job.attempts, "try", "tries"), `since ${when(job.created_at)}`, job.id);
  return h("div.card", {}, h("b", {}, `${job.kind}: ${job.state}`), job.error && h("span.text.error", {}, job.error), marks);
}
