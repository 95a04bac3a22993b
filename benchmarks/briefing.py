"""The profile and the briefing, on 160 users whose conversations and labels are model-written.

python -m benchmarks.briefing [--extractor MODEL] [--users N] [--missing FILE]

By default the extractor's replies are replayed. They were recorded from a general-purpose language model
that saw only the prompts, and not from Bedrock. A changed prompt has no reply, and is written to --missing.

The users have 202 short conversations, and 58 of them do not write in English. They type in a hurry, correct
themselves, joke, speak of other people and claim a status. A space that is asked a request also holds 60
unrelated turns.
"""

import argparse
import json
import tempfile
from collections import Counter
from contextlib import closing
from functools import cache
from pathlib import Path
from time import process_time
from unittest.mock import patch

from benchmarks import recall_cases
from benchmarks.metering import MeteredTable
from benchmarks.recall import PEOPLE
from benchmarks.recall_data import assistant_chats
from memcroft import create_store
from memcroft.api.ids import hashed
from memcroft.engine.dispatch import Engine
from memcroft.engine.extraction import extract
from memcroft.engine.extraction.grounding import Rejected
from memcroft.engine.facts import values
from memcroft.providers.base import Answer, Embedded
from memcroft.providers.local import LocalEmbedder
from memcroft.storage import keys
from memcroft.table.sqlite.driver import SqliteTable
from memcroft.worker.runner import Worker
from memcroft_cli.evaluation import fields
from memcroft_cli.evaluation.cases import Case, plain
from tests.support.faults import space_of
from tests.support.talk import user

DATA = Path(__file__).parent / "data/briefing"
FILLER = 60
SHOP = {
    "properties": {
        "shoe_size": {"type": "integer", "description": "The user's own EU shoe size"},
        "plan": {"enum": ["Free", "Plus"], "readOnly": True},
    }
}


class Replay:
    def __init__(self):
        path = DATA / "replies.json"
        self.replies, self.missing = json.loads(path.read_text("utf-8")) if path.exists() else {}, {}

    def ask(self, system, user, schema, *, max_tokens):
        if (key := hashed(system, user, json.dumps(schema), size=8)) not in self.replies:
            self.missing[key] = {"system": system, "user": user, "schema": schema}
        return Answer(self.replies.get(key, {"facts": []}), 0, 0)


class Remembering:
    """The local embedder, but each text is embedded once."""

    def __init__(self):
        real = LocalEmbedder()
        self._one = cache(lambda text, purpose: real.embed([text], purpose).vectors[0])

    def embed(self, texts, purpose):
        return Embedded([self._one(text, purpose) for text in texts], 0)


def engine_in(folder, name, embedder, **settings):
    create_store(
        f"sqlite:///{folder}/{name}.db", embedder="local", profile=SHOP, index_lag_seconds=0, **settings
    )
    engine = Engine(SqliteTable(Path(folder, f"{name}.db")))
    engine.context.embedder = lambda spec: embedder
    return engine


def converse(engine, person, filler, replay):
    """Then come other conversations, which no extractor reads, and which hold nothing that is needed."""
    space = space_of(engine, person["id"])
    for number, messages in enumerate(person["sessions"], 1):
        lacking = len(replay.missing)
        space.persist(
            [{**one, "at": f"2026-0{number}-10T09:0{n}Z"} for n, one in enumerate(messages)], f"s{number}"
        )
        # The second time is for the jobs that the first has added.
        for _ in range(2):
            Worker(engine).finish(keys.space("default", space.name))
        if len(replay.missing) > lacking:
            # The next prompt depends on this reply.
            break
    needs = [text for request in person.get("requests", ()) for text in request["needs"]]
    if needs:
        others = [text for text in filler if not any(need in plain(text) for need in needs)][:FILLER]
        space.persist([user(text, at="2026-06-01T09:00Z") for text in others], "since", extract=False)
    return space


def has_need(told, request):
    return any(
        need in plain(line.text) for part in told.sections for line in part.lines for need in request["needs"]
    )


def is_found(space, said):
    """Asked for by its own words, as a turn or as the quote of a fact."""
    found = [hit.memory for hit in space.recall(said).hits]
    return any(one.text == said or (one.quote and one.quote in said) for one in found)


def measure(people, folder, extractor, replay):
    embedder, counts, outcomes, refused = Remembering(), Counter(), [], []
    filler = list(
        dict.fromkeys(e.text for chat in assistant_chats() for e in chat.entries if e.role == "user")
    )
    engine = engine_in(folder, "model", embedder, extractor=extractor or "openai:recorded")
    bare, proposed = engine_in(folder, "bare", embedder), extract.proposed
    if not extractor:
        engine.context.chat_model = lambda spec: replay

    def valued(*arguments, propose=values.propose):
        if isinstance(outcome := propose(*arguments), str):
            refused.append(Rejected(arguments[2].text, outcome))
        return outcome

    def watched(*arguments):
        verdicts, summary = proposed(*arguments)
        counts["facts proposed"] += len(verdicts)
        refused.extend(verdict for verdict in verdicts if isinstance(verdict, Rejected))
        return verdicts, summary

    for person in people:
        with patch.object(extract, "proposed", watched), patch.object(values, "propose", valued):
            space, alone = (converse(one, person, filler, replay) for one in (engine, bare))
        case = Case(
            name=person["id"], fields=person.get("fields", {}), optional_fields=person.get("optional", {})
        )
        outcomes += fields.outcomes(space, case)
        counts["users with a failed job"] += bool(space.jobs())
        for said in (
            one["content"] for session in person["sessions"] for one in session if one["role"] == "user"
        ):
            found = [is_found(one, said) for one in (alone, space)]
            if found == [True, False]:
                print("Lost:", said, "|", space.recall(said).context)
            counts.update(
                {
                    "turns found with no extractor": found[0],
                    "turns hidden by the extractor": found == [True, False],
                }
            )
        for request in person.get("requests", ()):
            asked, kind = (
                [user(request["message"])],
                "no field" if "no-field" in person["tags"] else "a field",
            )
            kind += ", not in English" * ("non-english" in person["tags"])
            counts[f"requests, {kind}"] += 1
            for way, told in (
                ("recall, no extractor", alone.recall(request["message"])),
                ("recall", space.recall(request["message"])),
                ("briefing", space.briefing(asked, "today")),
            ):
                counts[f"requests, {kind}: answered by {way}"] += has_need(told, request)
    for verdict in refused:
        print("Refused:", verdict.text, "|", verdict.reason)
    for one in outcomes:
        if one.missing or one.wrong:
            print(one.case, one.field, "missing:", one.missing, "wrong:", one.wrong)
    return {**dict(sorted(counts.items())), "facts refused": len(refused), **fields.summary(outcomes)}


def cost(folder):
    """A briefing beside a recall, call by call in turn, for a lived-in space whose profile has ten values."""
    person, totals = recall_cases.people(PEOPLE, "tuning")[0], {"recall": Counter(), "briefing": Counter()}
    engine = engine_in(folder, "cost", embedder := Remembering())
    ann = space_of(engine)
    for session, messages in person.sessions.items():
        ann.persist(messages, session)
    ann.set_profile(name="Ann", language="English", location="Leeds", shoe_size=39, plan="Plus")
    ann.set_profile(allergies=["peanuts", "latex"], diet=["vegan"], answer_style=["short", "no emoji"])
    with closing(MeteredTable(engine.table)) as table:
        metered = Engine(table)
        metered.context.embedder = lambda spec: embedder
        for query in [query.query for query in person.queries if query.must] * 3:
            for space, names in ((space_of(metered), ("requests", "read_units")), (ann, ())):
                calls = {"recall": (space.recall, query), "briefing": (space.briefing, [user(query)])}
                calls["recall"][0](query)
                for name, (call, argument) in calls.items():
                    _, began = table.take(), process_time()
                    call(argument)
                    used = table.take()
                    totals[name].update({one: used[one] for one in names} or {"CPU": process_time() - began})
    return {
        f"briefing / recall, {one}": totals["briefing"][one] / totals["recall"][one]
        for one in totals["recall"]
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--extractor", help="a real model, in place of the recording")
    parser.add_argument("--users", type=int, default=160, help="how many, evenly spread")
    parser.add_argument("--missing", type=Path, help="where to write the prompts that have no recorded reply")
    given, replay = parser.parse_args(), Replay()
    people = list(map(json.loads, (DATA / "users.jsonl").read_text("utf-8").splitlines()))
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(
            people[:: len(people) // given.users][: given.users], folder, given.extractor, replay
        )
        if replay.missing:
            (given.missing or Path(folder, "missing")).write_text(
                json.dumps(replay.missing, ensure_ascii=False)
            )
            raise SystemExit(
                f"{len(replay.missing)} prompts have no recorded reply, so there are no figures."
            )
        for name, figure in (figures | ({} if given.extractor else cost(folder))).items():
            print(f"{name:<62}{round(figure, 2):>8}")


if __name__ == "__main__":
    main()
