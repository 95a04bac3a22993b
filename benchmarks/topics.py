"""How much of a topic `preview_forget(about=...)` finds, and what else it takes in, with the local model.

python -m benchmarks.topics [--held-out] [--show]
"""

import argparse
import tempfile
from pathlib import Path

from memcroft import Memcroft

CASES = Path(__file__).parent / "data" / "topics.txt"


def sessions(text):
    """Each topic with its session's lines."""
    for block in text.split("\n= ")[1:]:
        topic, *lines = (line for line in block.splitlines() if line and not line.startswith("#"))
        yield topic, lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true", help="also run the topics kept out of tuning")
    parser.add_argument("--show", action="store_true", help="print each mistake")
    options = parser.parse_args()
    tuning, held_out = (dict(sessions(part)) for part in CASES.read_text().split("# Held out"))
    sets = {"tuning": tuning, **({"held out": held_out} if options.held_out else {})}
    with (
        tempfile.TemporaryDirectory() as folder,
        Memcroft(f"sqlite:///{folder}/m.db", embedder="local") as client,
    ):
        space = client.space("ann")
        for cases in sets.values():
            for topic, lines in cases.items():
                said = (
                    {"role": "assistant" if n % 2 else "user", "content": line.lstrip("+")}
                    for n, line in enumerate(lines)
                )
                space.persist(said, topic)
        for name, cases in sets.items():
            related = missed = strays = 0
            for topic, lines in cases.items():
                wanted = {line[1:] for line in lines if line.startswith("+")}
                found = {
                    one.text
                    for one in space.preview_forget(about=topic).memories
                    if one.source.role == "user"
                }
                related, missed, strays = (
                    related + len(wanted),
                    missed + len(wanted - found),
                    strays + len(found - wanted),
                )
                if options.show and found != wanted:
                    print(f"    {topic}: missed {sorted(wanted - found)}, took in {sorted(found - wanted)}")
            print(f"{name}: {len(cases)} topics, found {related - missed} of {related}, and {strays} others")


if __name__ == "__main__":
    main()
