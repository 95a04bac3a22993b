"""Finding passwords that only their place gives away: beside a login, or in answer to a question."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memcroft.api.fields import Asked
from memcroft.secrets import cards, stated
from memcroft.secrets.patterns import Secret, is_placeholder
from memcroft.text.stop_words import STOP_WORDS

_EMAIL_END = r"\w@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5}"
_LOGIN = r"(?i:\b(?:(?:log|sign)(?:ged|ed|ging|ing)?[ -]?[io]n|credentials|creds|user(?:name)?)\b)"
_PAIR = (
    rf"(?:{_EMAIL_END}|{_LOGIN}(?: [a-z]{{2,12}}){{0,4}}:? [\w.-]{{2,40}})"
    r"(?: ?(?P<mark>[/|:]) ?|,? and |, |\n| [-–] | )(?:\*\*|[`\"'])?(?=(?P<value>[^\s`]{6,64})(?![^\s`]))"
)
_NAMED_AFTER = (
    r"(?i) (?:is|was) (?:my|the|our|his|her|their) (?:[\w-]{1,20} ){0,2}"
    rf"(?:{stated.PASSWORD})(?![a-z]| (?:manager|reset|policy|app)\b)"
)
# An address, a date, a time, a version, a size, a file or a code in capitals.
_SOMETHING_ELSE = (
    r".*@.+\.[A-Za-z]{2,}|.*://.*|[\d\W_]+|[A-Z\d#/_.-]+|v?\d+(?:\.\d+)+\w*|\d[\d:.-]*[A-Za-z]{1,5}"
    r"|\S+\.[a-z]{2,4}|\w+=.*|[/~].*"
)
_REQUEST = (
    r"(?i)\b(?:enter|provide|tell|send|share|give|type|confirm|paste|need|choose|pick"
    r"|(?:i|we) (?:have|get))\b"
)
_NOT_FOR_A_VALUE = (
    r"(?i)^\W*(?:did|have|has|do|does|is|are|was|were|would|should|shall|can|could|may|want|why|how|where)\b"
)
_ABOUT_IT = r"(?i)\b(?:never|not|don['’]t|won['’]t|when|after|if|reset(?:ting)?|forg[eo]t\w*|link|wrong)\b"
_AROUND_ANSWER = (
    r"(?i)^(?:(?:sure|ok(?:ay)?|yes|yeah|yep|oh|um|it['’]?s|it is|that['’]?s|that is|i think|should be"
    r"|try|use|here(?: you go| it is)?|make it)\b[\s,.:!-]*)+|[\s,]+(?:thanks|thank you|i think|please)\W*$"
)
_NO_ANSWER = "nope sorry dunno unsure forgot skip later cancel help wait hello sure yeah stop agent human"
_LONGEST_ANSWER = 300


def find(text: str) -> Iterator[Secret]:
    lowered = text.lower()
    # The patterns start at no literal, which makes them slow to rule out.
    has_login = any(word in lowered for word in ("@", "log", "sign", "cred", "user"))
    for pair in re.finditer(_PAIR, text) if has_login else ():
        value = stated.trimmed(pair["value"])
        # Only a mark between the two says that a plain value is no order number or second user name.
        if _like_a_password(value) and (
            pair["mark"] or re.search(r"[A-Z].*[^\w.-]|[^\w.-].*\d|\d.*[^\w.-]", value)
        ):
            yield Secret(pair.start("value"), pair.start("value") + len(value), "password")
    for name in re.finditer(_NAMED_AFTER, text) if "pass" in lowered else ():
        value = (text[max(0, name.start() - 64) : name.start()].split() or [""])[-1]
        if _like_a_password(value) and text.endswith(value, 0, name.start()):
            yield Secret(name.start() - len(value), name.start(), "password")


def asked_for(text: str) -> Asked | None:
    """The kind of secret that the end of an assistant's message asks the user to give."""
    for sentence in reversed(re.findall(r"[^.!?？。\n]+[?？]?", text[-500:])):
        for name in reversed(list(re.finditer(stated.NAME, sentence))):
            lead = sentence[: name.start()]
            question = sentence.rstrip().endswith(("?", "？", ":")) and not re.search(_NOT_FOR_A_VALUE, lead)
            if (question or re.search(_REQUEST, lead)) and not re.search(_ABOUT_IT, lead):
                if name["pin"]:
                    return "security_code" if stated.is_card_code(name) else "pin"
                return "api_token" if name["key"] else "password"
        if re.search(r"(?i)\b(?:three|3)[ -]digits?\b.{0,40}\bback\b", sentence):
            return "security_code"
    return None


def answers(asked: Asked, text: str) -> list[tuple[str, str]]:
    """The values in the user's next message that are what was asked for, each with its kind."""
    if len(text) > _LONGEST_ANSWER:
        return []
    answer = re.sub(_AROUND_ANSWER, "", text.strip()).strip("\"'`“”.,? \n")
    if asked in ("pin", "security_code"):
        for card in reversed(list(cards.find(answer))):
            answer = answer[: card.start] + answer[card.end :]
        length = "4,8" if asked == "pin" else "3,4" if answer.isdigit() else "3,3"
        codes = re.findall(rf"(?<![\w$€£#/.:-])\d{{{length}}}(?![\w%/:-]|[.,]\d| ?[$€£])", answer)
        return [(code, "password" if asked == "pin" else asked) for code in codes if len(codes) == 1]
    words = answer.split()
    plain = [word.lower().rstrip("!") for word in words]
    meaningful = not any(
        word in STOP_WORDS or word in _NO_ANSWER.split() or stated.describes(word) for word in plain
    )
    alone = len(words) == 1 and len(answer) >= 4 and not re.fullmatch(r"\S+@\S+\.\w+|\w+['’]\w+", answer)
    phrase = 3 <= len(words) <= 8 and all(map(str.isalpha, words))
    if (
        asked == "password"
        and meaningful
        and answer.isascii()
        and (alone or phrase)
        and not is_placeholder(answer)
    ):
        return [(answer, asked)]
    return [
        (value, asked)
        for value in map(stated.trimmed, re.findall("[!-~]+", answer))
        if _like_a_password(value)
    ]


def _like_a_password(value: str) -> bool:
    mixed = re.search("[A-Za-z]", value) and re.search(
        r"\d|\w[!@#$%^&*+]", value[:-1] + value[-1:].strip("!")
    )
    return (
        bool(mixed)
        and len(value) >= 6
        and not (re.fullmatch(_SOMETHING_ELSE, value) or is_placeholder(value))
    )
