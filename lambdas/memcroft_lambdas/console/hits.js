// What a recall found: each hit with the parts of its score.

import { card } from "./card.js";
import { h, meta, section, state } from "./dom.js";

const PARTS = {
  meaning: "Close to the question in meaning, as the embedder sees it.",
  words: "Shares words with the question. Rare words count most.",
  session: "It, or another turn of its session, matches well.",
  neighbours: "The turns around it have words of the question that it lacks.",
  reply: "The turn before it asks what the question asks.",
  speaker: "Said by or about someone whom the question names.",
  date: "Said at the time that the question names, or just after.",
  when: "The question asks when, and it tells a time.",
  substance: "Long enough to say something, or saved on purpose.",
  assistant: "The assistant said it, and the question is about the user.",
  telling: "The speaker tells of their own life, and does not just ask.",
  echoed: "The assistant's reply to it matches better than it does.",
  standalone: "A note or a fact that matches. This makes up for its having no neighbours.",
  identifier: "Holds an identifier from the question, such as an order number.",
  outdated: "A fact drawn from it has been superseded.",
  importance: "Saved with more or less than the usual importance.",
  recency: "Newer than others. This only settles near ties.",
  summary: "A conversation's summary, where the question names only a time.",
  requested: "The user's request that led to this action matches better than it does.",
  reranker: "The store's reranker found it relevant.",
  placed: "Lowered to fit its place, as beside a correction or in a follow-up's merged searches.",
};

const partsOf = (hit) => Object.entries(hit.explanation).filter(([, value]) => Math.abs(value) >= 0.005).sort((a, b) => b[1] - a[1]);

export function hits(space, found) {
  const most = Math.max(...found.flatMap((hit) => Object.values(hit.explanation)), 0.01);
  const used = new Set(found.flatMap(partsOf).map(([name]) => name));
  const legend = Object.entries(PARTS).filter(([name]) => used.has(name));
  const entry = (hit) => card(hit.space ?? space, hit.memory, (hit.space ?? space) !== space && meta(`from the space ${hit.space}`), scored(hit, most));
  return [
    found.length ? found.map(entry) : state("No hits."),
    legend.length > 0 && section("What the parts of a score mean", h("dl", {}, legend.map(([name, text]) => [h("dt", {}, name), h("dd", {}, text)]))),
  ];
}

function scored(hit, most) {
  const part = ([name, value]) => h("span", { title: PARTS[name] }, h("meter", { value, max: most, "aria-hidden": "true" }), `${name} ${value.toFixed(2)}`);
  const cosine = hit.similarity !== null && h("span", {}, `(cosine ${hit.similarity.toFixed(2)})`);
  return h("span.parts", {}, h("b", {}, `score ${hit.score.toFixed(2)}`), partsOf(hit).map(part), cosine);
}
