"""Whether a question about a period gets it, and whether other messages are read as naming one.

python -m benchmarks.periods [--held-out] [--misses] [--keep FOLDER]

The space has a conversation on each of 416 days, about 3,400 messages. A question gets its period if one of
the first three hits is a user's turn from it, on the question's topic if it has one. Each half is run for a
user in UTC and one at UTC-7. The held-out half was written before the rules, by the same model.
"""

import argparse
import random
import tempfile
from collections import defaultdict
from datetime import date, datetime, time, timedelta, timezone
from pathlib import Path

from benchmarks.recall import clock_set_to, minilm
from benchmarks.recall_cases import ROLES, everyday
from benchmarks.recall_data import DATA
from memcroft import Memcroft, Space
from memcroft.ranking.candidates import Query

FIRST_DAY, ASKED_AT = date(2024, 10, 1), datetime(2025, 11, 20, 22, 30, tzinfo=timezone.utc)
# In the second, an evening's conversation is on the next day by UTC.
ZONES = {"UTC": timezone.utc, "UTC-7": timezone(timedelta(hours=-7))}
TOPICS = {
    "dinner": ("I had {} for dinner.", "tacos,soup,curry,risotto,an omelette,noodles,fish pie,lasagne,dal"),
    "run": ("Went for a run, {} km.", "3,4,5,6,7,8,9,10,12,15"),
    "headache": ("I've got a {} headache.", "mild,dull,splitting,nasty,slight,throbbing"),
    "shopping": ("Spent {} euros on groceries at the supermarket.", "18,23,31,37,44,52,58,66,71,89"),
    "sleep": ("I slept for {} hours.", "four,five,six,seven,eight,nine"),
    "film": ("I watched the film {}.", "Alien,Heat,Amelie,Vertigo,Fargo,Jaws,Rocky,Arrival,Casablanca"),
    "work": ("Had a meeting at work with {}.", "Priya,Tom,Ingrid,Kofi,Mei,the auditors,the new client"),
}


def days_of(label: str) -> list[date]:
    first, last = (date.fromisoformat(label.split()[end]) for end in (0, -1))
    return [first + timedelta(step) for step in range((last - first).days + 1)]


def store(space: Space, zone: timezone, cases: list[list[str]]) -> None:
    """A conversation on every morning and some evenings, each with small talk and a remark on a topic."""
    chance, filler, planted = random.Random(0), everyday(), defaultdict(list)

    def remark(topic: str) -> list[str]:
        sentence, fillings = TOPICS[topic]
        return [sentence.format(chance.choice(fillings.split(","))), "Noted."]

    for label, *rest in cases:
        if label == "said":
            planted[FIRST_DAY + timedelta(chance.randrange(28))] += [rest[0], "Noted."]
        elif label != "none" and rest[0]:
            planted[chance.choice(days_of(label))] += remark(rest[0])
    for day in days_of(f"{FIRST_DAY} {ASKED_AT.date()}"):
        hours = [8, 20] if day < ASKED_AT.date() and (day in planted or chance.random() < 0.3) else [8]
        for hour in hours:
            said = [*chance.choice(filler), *remark(chance.choice(list(TOPICS))), *chance.choice(filler)]
            said += planted[day] if hour == hours[-1] else []
            began = datetime.combine(day, time(hour), zone)
            messages = [
                {"role": ROLES[n % 2], "content": text, "at": began + timedelta(seconds=20 * n)}
                for n, text in enumerate(said)
            ]
            space.persist(messages, f"{day} {hour}h")


def judged(space: Space, label: str, subject: str, question: str) -> dict[str, float]:
    hits = [hit.memory for hit in space.recall(question).hits]
    if label == "said":
        return {"Words that only look like its period: found": subject in [hit.text for hit in hits]}
    days = set(map(str, days_of(label)))
    inside = [hit for hit in hits if hit.source.role == "user" and hit.source.session[:10] in days]
    opening = TOPICS[subject][0].partition("{")[0] if subject else ""
    got = any(hit in hits[:3] and hit.text.startswith(opening) for hit in inside)
    figures = {"Gets its period": got, f"- with {'a topic' if subject else 'only a time'}": got}
    if not subject:
        held = sum(session.name[:10] in days for session in space.sessions())
        shown = len({hit.source.session for hit in inside})
        figures["Only a time: its conversations shown"] = shown / min(held, 10)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true", help="also the half that is not for tuning")
    parser.add_argument("--misses", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder that keeps stores and embeddings")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, clock_set_to(ASKED_AT):
        folder = given.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        with minilm(folder, []), Memcroft(f"sqlite:///{folder}/periods.db") as client:
            for half in ["tuning", "held-out"][: 1 + given.held_out]:
                lines = (DATA / "periods" / f"{half}.txt").read_text(encoding="utf-8").splitlines()
                cases = [[part.strip() for part in one.split("|")] for one in lines if one[0] != "#"]
                for name, zone in ZONES.items():
                    if not (space := client.space(f"{half} {name}")).count():
                        store(space, zone, cases)
                    print(f"\n{half}, {name}")
                    report(space, cases, given.misses)


def report(space: Space, cases: list[list[str]], misses: bool) -> None:
    results = defaultdict(list)
    for case in cases:
        if case[0] == "none":
            figures = {"False alarms": bool(Query.parse(case[1], ASKED_AT.timestamp()).periods)}
        else:
            figures = judged(space, *case)
        for name, figure in figures.items():
            results[name].append(figure)
        if misses and next(iter(figures.values())) == (case[0] == "none"):
            print("    missed:", case[-1])
    for name, found in results.items():
        print(
            f"  {name:46}{sum(found):6.1f} of {len(found):3}{100 * sum(found) / len(found):7.1f}%", flush=True
        )


if __name__ == "__main__":
    main()
