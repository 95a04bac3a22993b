"""Learning a conversation's secrets, message by message, so that each is known wherever it recurs."""

from __future__ import annotations

import re

from memcroft.api.fields import Asked
from memcroft.inputs import NewMessage
from memcroft.secrets import cards, implied, known, patterns
from memcroft.secrets.fields import changes
from memcroft.secrets.masking import Masker


def read(message: NewMessage, asked: Asked | None) -> tuple[dict[str, str], Asked | None]:
    """The message's secrets with their kinds, and what the user's next message is expected to give."""
    masker, words = Masker(), message.spoken_text()
    changes({name: getattr(message, name) for name in message.model_fields_set}, masker)
    if not words.strip():
        return masker.found, asked
    if message.role == "assistant":
        found = dict(implied.answers(asked, words) if asked == "login" else ()) | masker.found
        return found, implied.asked_for(words, asked)
    found = dict(implied.answers(asked, words) if asked else ()) | masker.found
    if asked == "other_number" and not re.search(cards.PAYMENT_WORD, words):
        found = {value: kind for value, kind in found.items() if kind != "card_number"}
    return found, _still_asked(asked, set(found.values()), words)


def _still_asked(asked: Asked | None, given: set[str], words: str) -> Asked | None:
    """An answer may come a message late, or be corrected."""
    if "security_code" in given:
        return None
    if "card_number" in given or asked == "security_code":
        return "security_code"
    if asked == "pin":
        return asked
    return (
        "login" if asked == "password" or implied.mentions_login(words[-500:]) or "@" in words[-50:] else None
    )


def fingerprints(found: dict[str, str]) -> dict[str, bool]:
    """Of the secrets that their form does not give away, each with whether it is like no word or number."""
    return {
        fingerprint: len(value) >= 6 and not (value.isdigit() or value.replace(" ", "").isalpha())
        for value, kind in found.items()
        if kind not in cards.KINDS and not any(patterns.find(value))
        for fingerprint in known.fingerprints(value, kind)
    }


def codes(found: dict[str, str]) -> list[str]:
    """Fingerprints of security codes. Three digits recur by chance, so they hold for one message alone."""
    return [known.fingerprints(value, kind)[0] for value, kind in found.items() if kind == "security_code"]
