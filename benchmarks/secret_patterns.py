"""How often the secret patterns miss, how often they raise a false alarm, and how their time grows.

python -m benchmarks.secret_patterns [--held-out] [--locomo FILE] [--show]

Each case is filled with random tokens 20 times, and a miss is any secret that is not wholly replaced. A
number passes for a card if it has a card's first digits, length and checksum. All cases but the single texts
were written by a model that had not seen the patterns.
"""

import argparse
import json
import random
import re
import string
import time
from pathlib import Path

from memcroft import NewMessage
from memcroft.engine import screening
from memcroft.secrets.masking import find

CASES = Path(__file__).parent / "data" / "secrets"
_ALPHABETS = {
    "b62": string.ascii_letters + string.digits,
    "hex": "0123456789abcdef",
    "upper": string.ascii_uppercase + "234567",
    "digits": string.digits,
}
# Each is repeated to fill a text, and keeps one pattern as busy as it can be.
HOSTILE = [
    "The weather was fine, and we walked to the lake. ",
    "password ",
    "password is ",
    "password=",
    "password for a b c d e f ",
    "token:a(",
    "4111 ",
    "4",
    "DE89 ",
    "sk-",
    "eyJaaaaaaaaaa.",
    "://a:",
    "Bearer ",
    "a@b.c / ",
    "log in with a b ",
    "4111 1111 1111 1111 12/29 ",
    "-----BEGIN PRIVATE KEY-----",
    " ",
]


def cases(name, seed=0, part=None):
    """Each case's messages, as role, text and the spans of its secrets. `part` 1 is after "# unlucky"."""
    chance, sections = random.Random(seed), (CASES / f"{name}.txt").read_text().split("\n# unlucky")
    for number, section in enumerate(sections):
        for line in section.splitlines()[bool(number) :]:
            if line and not line.startswith("# ") and part in (None, number):
                filled = re.sub(r"\{(~?)(\w+)((?::\w+)*)\}", lambda found: _filled(found, chance), line)
                yield [_message(said) for said in filled.replace("\\n", "\n").split(" ⏎ ")]


def _message(said):
    role, text, spans = "assistant" if said.startswith("A: ") else "user", "", []
    for number, piece in enumerate(re.split("[⟦⟧]", re.sub("^[UA]: ", "", said))):
        if number % 2:
            spans.append((len(text), len(text) + len(piece)))
        text += piece
    return role, text, spans


def screened(case, setting):
    """The texts as a store with that setting keeps them. Under "redact" they are as "hide" shows them."""
    messages = [NewMessage(role=role, content=text) for role, text, _ in case]
    return [message.content for message, _, _ in screening.messages(setting, messages, [], None)]


def mistakes(name, seeds, setting="redact", part=None):
    """The cases with a secret that was not wholly replaced, and the harmless ones that were changed."""
    missed, alarms, with_secret, harmless = [], [], 0, 0
    for seed in range(seeds):
        for case in cases(name, seed, part):
            kept, texts = screened(case, setting), [text for _, text, _ in case]
            has_secret = any(spans for _, _, spans in case)
            with_secret, harmless = with_secret + has_secret, harmless + (not has_secret)
            if any(_is_left(text, spans, new) for (_, text, spans), new in zip(case, kept, strict=True)):
                missed.append(kept)
            if kept != texts and not has_secret:
                alarms.append(kept)
    return missed, with_secret, alarms, harmless


def _is_left(text, spans, new):
    """Whether the start or the end of a secret is left. A card may keep its last four digits."""
    rest = re.sub(r"\[redacted [a-z ]+\](?: ending \d{4})?", "\0", new)
    harmless = "\0".join(text[start:end] for start, end in _between(spans, len(text)))
    ends = (piece for start, end in spans for piece in (text[start:end][:6], text[start:end][-6:]))
    return any(rest.count(piece) > harmless.count(piece) for piece in ends)


def _between(spans, length):
    edges = [0, *(edge for span in spans for edge in span), length]
    return zip(edges[::2], edges[1::2], strict=True)


def _filled(found, chance):
    kind, arguments = found[2], found[3].split(":")[1:]

    def drawn(alphabet, length):
        return "".join(chance.choices(_ALPHABETS[alphabet], k=length))

    if kind == "key":
        value = "\n".join(drawn("b62", 64) for _ in range(4))
    elif kind == "card":
        body = arguments[0] + drawn("digits", int(arguments[1]) - len(arguments[0]) - 1)
        weighted = "".join(str(int(digit) * (2 - place % 2)) for place, digit in enumerate(body[::-1]))
        value = body + str(-sum(map(int, weighted)) % 10)
    elif kind == "iban":
        body = drawn("digits", int(arguments[1]) - 4)
        country = "".join(str(ord(letter) - 55) for letter in arguments[0])
        value = f"{arguments[0]}{98 - int(f'{body}{country}00') % 97:02d}{body}"
    elif kind in _ALPHABETS:
        value = drawn(kind, int(arguments[0]))
    else:
        return found[0]
    return " ".join(re.findall(".{1,4}", value)) if found[1] else value


def _turns(value):
    if isinstance(value, dict) and "speaker" in value and "text" in value:
        yield value["text"]
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _turns(inner)


def _seconds(text):
    def once():
        started = time.process_time()
        find(text)
        return time.process_time() - started

    return min(once() for _ in range(3))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true", help="also run the cases kept out of tuning")
    parser.add_argument("--locomo", type=Path, help="LoCoMo's JSON file, for false alarms")
    parser.add_argument("--show", action="store_true", help="print each mistake")
    parser.add_argument("--fillings", type=int, default=20, help="random fillings of each case")
    options = parser.parse_args()
    seeds = options.fillings
    for split in ["tuning", *["held-out"] * options.held_out]:
        sets = [(split, "redact", None), (f"chats-{split}", "redact", None)]
        for name, setting, part in [*sets, (f"cards-{split}", "hide", 0), (f"cards-{split}", "hide", 1)]:
            missed, with_secret, alarms, harmless = mistakes(name, seeds, setting, part)
            print(
                f"{name}{', numbers that pass for cards' * (part == 1)}: missed "
                f"{len(missed) / max(1, with_secret):.1%} of {with_secret // seeds} cases, false alarms in "
                f"{len(alarms) / harmless:.1%} of {harmless // seeds} ({seeds} random fillings of each)"
            )
            for kept in {kept[0][:12]: kept for kept in [*missed, *alarms]}.values() if options.show else ():
                print(f"    {kept!r}"[:300])
    if options.locomo:
        turns = list(_turns(json.loads(options.locomo.read_text())))
        started = time.process_time()
        alarms = [turn for turn in turns if find(turn)]
        each = (time.process_time() - started) / len(turns)
        print(f"LoCoMo: {len(alarms)} false alarms in {len(turns):,} turns, {each * 1e6:.0f} µs a turn")
    for unit in HOSTILE:
        small, large = (_seconds(unit * (size // len(unit))) for size in (20_000, 200_000))
        print(f"{unit!r:55} 200 KB in {large * 1000:4.0f} ms, {large / small:4.1f} times as long as 20 KB")


if __name__ == "__main__":
    main()
