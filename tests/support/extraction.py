"""Scripted replies for the fact extractor, to be set as a ModelServer's `chat`."""

import json

_WHOLE_TURN = "<the first turn that it cites>"


def fact(text, *sources, quote=_WHOLE_TURN, supersedes=(), **value):
    return {"quote": quote, "sources": list(sources), "text": text, "supersedes": list(supersedes), **value}


def with_quotes(reply, prompt):
    """The reply, in which each `fact` that was given no quote has a whole turn for one."""
    if _WHOLE_TURN not in repr(reply):
        return reply
    turns = {turn["n"]: turn["text"] for turn in json.loads(prompt)["turns"]}

    def quoting(entry):
        whole = isinstance(entry, dict) and entry.get("quote") == _WHOLE_TURN
        return entry | {"quote": turns.get(next(iter(entry["sources"]), 0), "")} if whole else entry

    return {**reply, "facts": list(map(quoting, reply["facts"]))}


def extractor(script):
    """Plays a model that does as asked.

    `script` maps a turn's text to its fact, or to (fact, subject). A fact supersedes its subject's others.
    """
    entries = {said: entry if isinstance(entry, tuple) else (entry, None) for said, entry in script.items()}
    subjects = dict(entries.values())

    def chat(system, user):
        asked = json.loads(user)
        seen = {known["id"]: known["text"] for known in asked["known"]}
        facts = []
        for turn in asked["turns"]:
            if turn["text"] in entries:
                text, subject = entries[turn["text"]]
                rivals = [
                    label for label, other in seen.items() if other != text and subjects.get(other) == subject
                ]
                facts.append(fact(text, turn["n"], supersedes=rivals if subject else ()))
                seen[f"n{len(facts)}"] = text
        return {"facts": facts}

    return chat
