"""How often the secret patterns miss, how often they raise a false alarm, and how their time grows.

python -m benchmarks.secret_patterns [--held-out] [--locomo FILE] [--show]
"""

import argparse
import json
import random
import re
import string
import time
from pathlib import Path

from memcroft.secrets.masking import find, masked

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
    "-----BEGIN PRIVATE KEY-----",
    " ",
]


def cases(name, seed=0):
    """Each case's text, with the spans of its secrets."""
    chance = random.Random(seed)
    for line in (CASES / f"{name}.txt").read_text().splitlines():
        if not line or line.startswith("# "):
            continue
        filled = re.sub(r"\{(~?)(\w+)((?::\w+)*)\}", lambda found: _filled(found, chance), line)
        text, spans = "", []
        for number, piece in enumerate(re.split("[⟦⟧]", filled.replace("\\n", "\n"))):
            if number % 2:
                spans.append((len(text), len(text) + len(piece)))
            text += piece
        yield text, spans


def mistakes(name, seeds):
    """The texts with a secret that was not wholly masked, and the harmless ones that were changed."""
    missed, alarms, with_secret, harmless = [], [], 0, 0
    for seed in range(seeds):
        for text, spans in cases(name, seed):
            found = find(text)
            with_secret, harmless = with_secret + bool(spans), harmless + (not spans)
            if not all(any(one.start <= start and end <= one.end for one in found) for start, end in spans):
                missed.append(text)
            if found and not spans:
                alarms.append(text)
    return missed, with_secret, alarms, harmless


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
    options, seeds = parser.parse_args(), 20
    for name in ["tuning", *["held-out"] * options.held_out]:
        missed, with_secret, alarms, harmless = mistakes(name, seeds)
        print(
            f"{name}: missed {len(missed) / with_secret:.1%} of {with_secret // seeds} cases, false alarms "
            f"in {len(alarms) / harmless:.1%} of {harmless // seeds} ({seeds} random fillings of each)"
        )
        for text in {text[:5]: text for text in [*missed, *alarms]}.values() if options.show else ():
            print(f"    {text[:90]!r} -> {masked(text)[:90]!r}")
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
