"""Finding passwords that only their place gives away: beside a login, or in answer to a question."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from memcroft.api.fields import Asked
from memcroft.secrets import cards, stated
from memcroft.secrets.patterns import Secret, is_placeholder, looks_random
from memcroft.text.stop_words import STOP_WORDS

_EMAIL_END = r"\w@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5}"
_LOGIN = r"(?i:\b(?:(?:log|sign)(?:ged|ed|ging|ing)?[ -]?[io]n|credentials|creds|user(?:name)?)\b)"
_PAIR = (
    rf"(?:{_EMAIL_END}|{_LOGIN}(?: [a-z]{{2,12}}){{0,4}}:? [\w.-]{{2,40}})"
    r"(?: ?(?P<mark>[/|:]) ?|,? and |, |\n| [-–] | )(?:\*\*|[`\"'])?(?=(?P<value>[^\s`]{6,64})(?![^\s`]))"
)
# Programs and calls that take a password without naming it.
_TAKES_ONE = (
    r"(?i)\b(?:(?:mysql\w*|mariadb|mongo\w*|docker login)\b[^\n|;&]{0,100}? -p|sshpass"
    r"|curl\b[^\n]{0,100}? -u \S{1,60}?:"
    r"|login\(|securestring|(?:log|sign) ?in with)"
)
_NEAR = 50
_TOKEN = r"[^\s\"'`()\[\]{}<>,;:=|\\\x80-\U0010ffff]+"
# What programs and products are called.
_TECHNICAL = (
    r"(?i:.*(?:sha-?\d|argon2|pbkdf2|base64|b64|oauth|utf-?8|x509|1password|2fa|pass|secret|token).*)"
    r"|[A-Za-z]{1,8}-?\d{1,3}|[a-z\d]+(?:[-_./][a-z\d]+)+|\w+\.\w+.*|[$@#-].*"
)
# An address, a date, a time, a version, a size, a file or a code in capitals.
_SOMETHING_ELSE = (
    r".*@.+\.[A-Za-z]{2,}|.*://.*|[\d\W_]+|[A-Z\d#/_.-]+|v?\d+(?:\.\d+)+\w*|\d[\d:.-]*[A-Za-z]{1,5}"
    r"|\S+\.[a-z]{2,4}|\w+=.*|[/~].*"
)
_REQUEST = (
    r"(?i)\b(?:enter|provide|tell|send|share|give|type|confirm|paste|needs?|typing|choose|pick|d[ií]game"
    r"|(?:i|we) (?:have|get)|nennen|geben|indique\w*|dime|ingres\w+)\b|请"
)
# All that stands before the name in a question such as "And your new password?".
_DIRECT = (
    r"(?i)\W*(?:(?:ok|okay|and|thanks|now|so|finally)\W+)*"
    r"(?:what(?:['’]s| is| was| would)?|cuál es|quel est|wie lautet|qual é?)?"
    r"(?: ?(?!whose|which|when|quand|wann|cuándo|why|how|where|did|is|has|have|do|does|was|forgot)"
    r"[\w'’-]+\b){0,4}[ ¿-]*"
)
_ABOUT_IT = r"(?i)\b(?:never|not|don['’]t|won['’]t|when|after|if|reset(?:ting)?|forg[eo]t\w*|link|wrong)\b"
_AROUND_ANSWER = (
    r"(?i)^(?:(?:sure|ok(?:ay)?|yes|yeah|yep|oh|oops|um|it['’]?s|it is|that['’]?s|that is|i think|should be"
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
    takes_one = has_login or any(word in lowered for word in (" -p", " -u", "secure"))
    for call in re.finditer(_TAKES_ONE, text) if takes_one else ():
        yield from _near(text, call.end(), call.end() + _NEAR, _is_surely_a_password, "password")


def around(name: re.Match[str]) -> Iterator[Secret]:
    """The values near a secret's name that could hardly be anything else."""
    text, start, end = name.string, name.start(), name.end()
    if name["password"]:
        yield from _near(text, max(0, start - _NEAR), end + _NEAR, _is_surely_a_password, "password")
    elif name["key"]:
        yield from _near(text, end, end + _NEAR, _is_surely_a_key, "api_token")
    else:
        before = re.search(
            r"(?<![\w.-])(\d{3,8}) (?:is|was) (?:my|the) (?:\w+ )?$", text[max(0, start - 30) : start]
        )
        after = re.match(
            r"(?: ?\(|(?: on my card)? (?:is|are|est le|es el) )?(\d{3,8})(?![\w/-]| digit)",
            text[end : end + 30],
        )
        for found, offset in ((before, max(0, start - 30)), (after, end)):
            if found:
                yield Secret(offset + found.start(1), offset + found.end(1), stated.kind_of(name, found[1]))


def _near(text: str, start: int, end: int, wanted: Callable[[str], bool], kind: str) -> Iterator[Secret]:
    """The tokens that begin between two places. One that a bracket follows is a function's name."""
    if not re.compile(r"[\d!@#$%^&*+]").search(text, start, end + 64):
        return
    for token in re.compile(_TOKEN).finditer(text, max(0, start - 1), end + _LONGEST_ANSWER):
        if token.start() >= end:
            return
        value = token[0].strip("*").rstrip(".?")
        first = token.start() + token[0].index(value)
        if token.start() < start and text[start - 2 : start] == "-p":
            value, first = value[1:], first + 1
        if start <= first < end and wanted(value) and text[token.end() : token.end() + 1] != "(":
            yield Secret(first, first + len(value), kind)


def _is_surely_a_password(value: str) -> bool:
    return 8 <= len(value) <= 64 and _like_a_password(value) and not re.fullmatch(_TECHNICAL, value)


def _is_surely_a_key(value: str) -> bool:
    mixed = all(re.search(kind, value) for kind in ("[a-z]", "[A-Z]", r"\d"))
    return len(value) >= 24 and mixed and re.fullmatch(r"[\w+/-]+", value) is not None and looks_random(value)


def asked_for(text: str, before: Asked | None) -> Asked | None:
    """What the user is to give after an assistant's message. One that asks nothing leaves that as it was."""
    sentences = re.findall(r"[^.!?？。\n]+[?？]?", text[-500:])
    questions = [sentence for sentence in sentences if sentence.endswith(("?", "？"))]
    for sentence in reversed(sentences if stated.names(text[-500:]) else []):
        is_question = sentence.rstrip().endswith(("?", "？", ":"))
        for name in reversed(stated.names(sentence)):
            lead = re.split(r"[,;] | if so ", sentence[: name.start()], flags=re.IGNORECASE)[-1]
            direct = is_question and (re.fullmatch(_DIRECT, lead) or not name[0].isascii())
            is_about_it = re.search(_ABOUT_IT, lead) or re.match(r"(?i)\W*which", lead)
            if name["pin"] and questions and questions[-1] in sentences[sentences.index(sentence) + 1 :]:
                # The answer will be to the question, and a number in it may be anything.
                continue
            if (direct or re.search(_REQUEST, lead)) and not is_about_it:
                if name["pin"]:
                    return "security_code" if stated.is_card_code(name) else "pin"
                return "api_token" if name["key"] else "password"
            if name["pin"] and stated.is_card_code(name):
                return "security_code"
    if questions and cards.is_of_something_else(questions[-1]):
        return "other_number"
    if mentions_login(questions[-1] if questions else text[-500:]):
        return "login"
    # A number that is taken for a card's code is lost, so that must still be the subject.
    is_over = before == "security_code" and not re.search(r"(?i)\b(?:back|front|digits)\b", text[-500:])
    return None if questions or is_over else before


def mentions_login(text: str) -> bool:
    lowered = text.lower()
    return (
        "login" in lowered or "credentials" in lowered or any(name["password"] for name in stated.names(text))
    )


def answers(asked: Asked, text: str) -> list[tuple[str, str]]:
    """The values in the next message that are what was asked for, each with its kind."""
    if len(text) > _LONGEST_ANSWER or asked == "other_number":
        return []
    answer = re.sub(_AROUND_ANSWER, "", text.strip()).strip("\"'`“”.,? \n")
    if asked in ("pin", "security_code"):
        return _codes(asked, answer)
    tokens = (stated.trimmed(token).strip("*`\"'") for token in re.findall("[!-~]+", answer))
    values = list(filter(_like_a_password, tokens))
    if asked == "login":
        # Nothing was asked for outright, so a product's name such as Windows11 must not pass.
        return [(value, "password") for value in values if _is_surely_a_password(value)]
    words = answer.split()
    plain = [word.lower().rstrip("!") for word in words]
    common = sum(word in STOP_WORDS or word in _NO_ANSWER.split() or stated.describes(word) for word in plain)
    alone = len(words) == 1 and len(answer) >= 4 and not re.fullmatch(r"\S+@\S+\.\w+|\w+['’]\w+", answer)
    phrase = 3 <= len(words) <= 8 and all(map(str.isalpha, words))
    is_whole = (alone or phrase) and common <= len(words) // 5 and answer.isascii()
    if asked == "password" and is_whole and not is_placeholder(answer):
        return [(answer, asked)]
    return [(value, asked) for value in values]


def _codes(asked: Asked, answer: str) -> list[tuple[str, str]]:
    """The one number in a short answer. No PIN has three digits, and only a card's code has so few."""
    for card in reversed(list(cards.find(answer))):
        answer = answer[: card.start] + answer[card.end :]
    alone, among_words = ("3,8", "4,8") if asked == "pin" else ("3,4", "3,3")
    length = alone if answer.isdigit() else among_words
    codes = re.findall(rf"(?a)(?<![\w$€£#/.:-])\d{{{length}}}(?![\w%/:-]|[.,]\d| ?[$€£])", answer)
    if asked == "pin" and not (answer.isdigit() and len(answer) == 3):
        return [(code, "password") for code in codes[-1:]]
    is_short = len(codes) == 1 and len(re.findall(r"[^\W\d]+", answer)) <= 4
    return [(codes[0], "security_code")] if is_short else []


def _like_a_password(value: str) -> bool:
    mixed = re.search("[A-Za-z]", value) and re.search(
        r"\d|\w[!@#$%^&*+]", value[:-1] + value[-1:].strip("!")
    )
    return (
        bool(mixed)
        and len(value) >= 6
        and not (re.fullmatch(_SOMETHING_ELSE, value) or is_placeholder(value))
    )
