// A field of the profile: reading its values, and the side panel in which it is corrected or cleared.

import { call, refusal, replies, store, versionsOf } from "./api.js";
import { memoryLink, shownText, summary } from "./card.js";
import { confirmed } from "./dialog.js";
import { button, fill, h, hint, meta, notify, section, state, when } from "./dom.js";
import { editor, hasDraft } from "./editor.js";
import { refresh } from "./loading.js";
import { link } from "./place.js";

const SET_BY = { application: "set by the application", user: "set by the user", agent: "noted by the assistant", extractor: "said by the user" };

export const titleOf = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
const valueIn = (text) => text.slice(text.indexOf(": ") + 2);
const sameness = (text) => text.toLowerCase().trim().replace(/\s+/g, " ").replace(/[.。]+$/, "");

// Every field that is declared or has a value. `held` is all of its values, and `given` those that a briefing has.
export async function readFields(space) {
  const [profile, pages] = await Promise.all([
    call("profile", { space, limit: 0, budget: 0 }),
    replies("list", { space, profile: true, include_superseded: true, limit: 1000 }),
  ]);
  const values = pages.flatMap((page) => page.memories);
  const declared = new Map(store.info.profile_fields.map((field) => [field.name, field]));
  return [...new Set([...declared.keys(), ...values.map((value) => value.field)])].map((name) => {
    const held = values.filter((value) => value.field === name);
    const ids = (Object.hasOwn(profile.fields, name) ? profile.fields[name] : []).map(({ id }) => id);
    const given = ids.flatMap((id) => held.filter((value) => value.id === id));
    return { name, declared: declared.get(name), held, given, others: held.filter((value) => !given.includes(value)) };
  });
}

// A value, with who set it and the words that it rests on.
export function valueEntry(space, value) {
  const { session, seq } = value.source;
  const words = value.quote ? `“${value.quote}”` : "Its message";
  return h(
    "div.value",
    {},
    memoryLink("a.text", space, value.id, valueIn(shownText(value))),
    meta(value.private && h("span.badge", {}, "private"), SET_BY[value.set_by], when(value.at), session && link("a.quote", { space, view: "sessions", session, message: seq }, words)),
  );
}

// Why the caller may not change the field, or null.
export function fieldRefusal(space, { declared, held }) {
  const isFixed = declared?.read_only || (declared && !declared.is_list && held.some((value) => value.set_by === "application"));
  return refusal("set-profile", space) ?? (store.info.end_user && isFixed ? "Only the application can change this field." : null);
}

const changeable = (values) => values.filter((value) => !store.info.end_user || value.set_by !== "application");
const readField = async (space, name) => (await readFields(space)).find((field) => field.name === name) ?? { name, held: [], given: [], others: [] };
const entries = (space, { given }) => (given.length ? given.map((value) => valueEntry(space, value)) : state("No value."));

export async function fieldDetails(space, name) {
  const field = await readField(space, name);
  const { declared, held, given, others } = field;
  if (!declared && !held.length) return state("The profile has no such field.");
  const [body, draftName, refused] = [h("div"), [space, "field", name], fieldRefusal(space, field)];
  const correct = () => {
    const text = changeable(given).map((value) => valueIn(value.text)).join("\n");
    const advice = declared.is_list && ["One item on each line.", declared.choices && ` Each is one of: ${declared.choices.join(", ")}.`];
    const save = (typed, base, isOpen) => saveField(space, name, parsed(declared, typed), base, isOpen);
    fill(body, editor(draftName, { label: titleOf(name), input: inputFor(declared), advice, text, base: versionsOf(held), save }));
  };
  const clear = async () => {
    const outcome = await saveField(space, name, [], versionsOf(held), () => body.isConnected).catch((error) => notify("", [error.message]));
    if (outcome?.theirs) notify("", ["Nothing was cleared, because someone has changed this field. Check it again."]);
    if (outcome) (outcome.after ?? refresh)();
  };
  const verb = given.some((value) => value.masked_text != null) ? "Reveal and correct" : given.length ? "Correct" : "Set";
  const actions = [declared && button(verb, correct), changeable(held).length > 0 && button("Clear", clear, ".danger")];
  if (declared && !refused && hasDraft(draftName)) correct();
  else fill(body, entries(space, field), refused ? hint(refused) : h("div.row", {}, actions));
  const listed = (title, values, ...remark) => values.length > 0 && section(title, remark, values.map((value) => h("div.card", {}, valueEntry(space, value))));
  return [
    hint(declared?.description ?? "The store no longer declares this field, so briefings leave it out."),
    body,
    listed("Earlier values", others.filter((value) => value.superseded_by)),
    listed("Other values", others.filter((value) => !value.superseded_by), hint("These are repeats or removals, or are overruled, private or another speaker's.")),
  ];
}

function inputFor({ type, choices, is_list: isList }) {
  if (isList) return h("textarea");
  const offered = choices ?? (type === "boolean" && [true, false]);
  return offered ? h("select", {}, ["", ...offered].map((choice) => h("option", {}, String(choice)))) : h("input");
}

function parsed({ type, is_list: isList }, typed) {
  const texts = (isList ? typed.split("\n") : [typed]).map((text) => text.trim()).filter(Boolean);
  return texts.map((text) => {
    try {
      return type === "string" ? text : JSON.parse(text);
    } catch {
      throw new Error(`This field takes the type ${type}, which “${text}” is not.`);
    }
  });
}

// Resolves as an editor's `save` does. With no `wanted` values, it clears the field.
async function saveField(space, name, wanted, base, isOpen) {
  const done = (problems) => ({
    after() {
      notify(wanted.length ? "Saved." : "Cleared.", problems);
      refresh();
    },
  });
  let field;
  // Null while it is as it was shown.
  const overtaken = async () => {
    field = await readField(space, name);
    const isSame = field.held.length === Object.keys(base).length && field.held.every(({ id, version }) => base[id] === version);
    return isSame ? null : { theirs: entries(space, field), base: versionsOf(field.held) };
  };
  let outcome = await overtaken();
  if (outcome || !isOpen()) return outcome;

  const [isList, by] = [field.declared?.is_list, store.info.end_user ? "user" : "application"];
  const isWanted = (value) => !value.superseded_by && wanted.some((one) => sameness(String(one)) === sameness(valueIn(value.text)));
  const going = wanted.length && !isList ? [] : changeable(field.held).filter((value) => !isWanted(value));
  const body = [
    h("p", {}, "In the space ", h("b", {}, space), ". ", wanted.length > 0 && `It will count as ${SET_BY[by]}`, wanted.length > 0 && (by === "user" ? "." : ", so no model can change it.")),
    wanted.length > 0 && h("dl", {}, h("dt", {}, "Now"), h("dd.text", {}, field.given.map((value) => valueIn(shownText(value))).join("\n") || "No value"), h("dt", {}, "Will be"), h("dd.text", {}, wanted.join("\n"))),
    going.length > 0 && section("Will be deleted, though their messages stay", going.map((value) => summary("div.card", value))),
  ];
  const act = async () => {
    const value = !wanted.length ? null : isList ? wanted : wanted[0];
    try {
      outcome = done((await call("set-profile", { space, fields: { [name]: value }, keep_earlier: true, if_shown: base })).warnings);
    } catch (error) {
      if (error.status !== 409) throw error;
      if (!(outcome = await overtaken())) throw new Error("Other facts rest on a value that would be deleted. Open that value and forget it, to see them first.");
    }
  };
  const verb = wanted.length ? "Replace" : "Clear";
  return (await confirmed({ question: `${verb} the profile's ${titleOf(name).toLowerCase()}?`, body, verb, act })) && outcome;
}
