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
_NAMED_AFTER = r"(?i) (?:is|was|as) (?:my|the|our|his|her|their) (?:[\w-]{1,20} ){0,2}$"
_COMMAND = (
    r"\b(?:mysql\w*|mariadb|mongo\w*|sshpass|docker login)\b[^\n|;&]{0,100}? -p ?(?P<value>[^\s'\"$-]{4,64})"
)
_CHANGED_FROM = r" from (?P<value>\S{6,64}) to "
# An address, a date, a time, a version, a size, a file or a code in capitals.
_SOMETHING_ELSE = (
    r".*@.+\.[A-Za-z]{2,}|.*://.*|[\d\W_]+|[A-Z\d#/_.-]+|v?\d+(?:\.\d+)+\w*|\d[\d:.-]*[A-Za-z]{1,5}"
    r"|\S+\.[a-z]{2,4}|\w+=.*|[/~].*"
)
_REQUEST = (
    r"(?i)\b(?:enter|provide|tell|send|share|give|type|confirm|paste|need|choose|pick"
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
    r"(?i)^(?:(?:sure|ok(?:ay)?|yes|yeah|yep|oh|um|it['’]?s|it is|that['’]?s|that is|i think|should be"
    r"|try|use|here(?: you go| it is)?|make it)\b[\s,.:!-]*)+|[\s,]+(?:thanks|thank you|i think|please)\W*$"
)
_NO_ANSWER = "nope sorry dunno unsure forgot skip later cancel help wait hello sure yeah stop agent human"
_UNMISTAKABLE = r"[!@#$%^&*+].*\d|\d.*[!@#$%^&*+]|[a-z][A-Z][a-z].*\d\d|\d[A-Za-z]+\d"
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
    for command in re.finditer(_COMMAND, text) if " -p" in text else ():
        if _like_a_password(command["value"]):
            yield Secret(*command.span("value"), "password")


def around(name: re.Match[str]) -> Iterator[Secret]:
    """A value that comes before its name, or that a password was changed from."""
    text, near = name.string, max(0, name.start() - 130)
    if (old := re.compile(_CHANGED_FROM).match(text, name.end())) and _like_a_password(old["value"]):
        yield Secret(*old.span("value"), "password")
    link = re.search(_NAMED_AFTER, text[near : name.start()])
    if link and not re.match(r" (?:manager|reset|policy|app)\b", text[name.end() : name.end() + 10]):
        end = near + link.start()
        value = re.split(r"\s", text[near:end])[-1]
        if re.fullmatch(r"\d{3,8}", value) if name["pin"] else name["password"] and _like_a_password(value):
            yield Secret(end - len(value), end, stated.kind_of(name, value))


def asked_for(text: str, before: Asked | None) -> Asked | None:
    """What the user is to give after an assistant's message. One that asks nothing leaves that as it was."""
    sentences = re.findall(r"[^.!?？。\n]+[?？]?", text[-500:])
    for sentence in reversed(sentences):
        is_question = sentence.rstrip().endswith(("?", "？", ":"))
        for name in reversed(list(re.finditer(stated.NAME, sentence))):
            lead = re.split(r"[,;] | if so ", sentence[: name.start()], flags=re.IGNORECASE)[-1]
            direct = is_question and (re.fullmatch(_DIRECT, lead) or not name[0].isascii())
            if (direct or re.search(_REQUEST, lead)) and not re.search(_ABOUT_IT, lead):
                if name["pin"]:
                    return "security_code" if stated.is_card_code(name) else "pin"
                return "api_token" if name["key"] else "password"
            if name["pin"] and is_question and stated.is_card_code(name):
                return "security_code"
    questions = [sentence for sentence in sentences if sentence.endswith(("?", "？"))]
    if questions and cards.is_of_something_else(questions[-1]):
        return "other_number"
    if mentions_login(questions[-1] if questions else text[-500:]):
        return "login"
    # A number that is taken for a card's code is lost, so that must still be the subject.
    is_over = before == "security_code" and not re.search(r"(?i)\b(?:back|front|digits)\b", text[-500:])
    return None if questions or is_over else before


def mentions_login(text: str) -> bool:
    names = re.finditer(stated.NAME, text)
    return any(name["password"] for name in names) or bool(re.search(r"(?i)\blogin\b|credentials", text))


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
        return [(value, "password") for value in values if re.search(_UNMISTAKABLE, value)]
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
    if len(codes) != 1 or (len(codes[0]) == 3 and len(re.findall(r"[^\W\d]+", answer)) > 4):
        return []
    return [(codes[0], "password" if asked == "pin" and len(codes[0]) > 3 else "security_code")]


def _like_a_password(value: str) -> bool:
    mixed = re.search("[A-Za-z]", value) and re.search(
        r"\d|\w[!@#$%^&*+]", value[:-1] + value[-1:].strip("!")
    )
    return (
        bool(mixed)
        and len(value) >= 6
        and not (re.fullmatch(_SOMETHING_ELSE, value) or is_placeholder(value))
    )
