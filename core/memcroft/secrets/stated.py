"""Finding secrets that only the words before them give away: "my password is ...", `API_KEY=...`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memcroft.secrets.cards import CARD_WORD
from memcroft.secrets.patterns import Secret, is_placeholder, looks_random

_PASSWORD = (
    r"pas{1,3}(?:word|wrd|wrod|wd|owrd|phrase|code|wort)|(?<![a-z])(?:pwd?|(?:store|key)?pass|mdp|clave)|kennwort|contraseña"
    r"|mot de passe|senha|wachtwoord|hasło|lösenord|пароль|密码|密碼|パスワード|비밀번호"
)
_CARD_CODE = (
    r"(?:cv[vc]2?|cv2)(?: code| number)?|card[ _-]?(?:verification[ _-]?(?:value|code)|code)"
    r"|cryptogramme|4dbc|kartenprüf(?:nummer|ziffer)"
    r"|(?:three|four|trois|tres|[34])[ -](?:digits?|chiffres|dígitos)"
    r"(?: code| number)? (?:on (?:the back|the front|my card)|au dos|del reverso)|code on the back"
)
_SECURITY_CODE = r"security[ _-]?code|c[óo]digo de segur(?:idad|ança)|code de sécurité|sicherheitscode|安全码"
_PIN = rf"(?<![a-z])(?:pin(?: code| number)?|{_CARD_CODE}|(?P<security>{_SECURITY_CODE}))"
_KEY = (
    r"(?:api|access|secret|private|account|auth|signing|encryption|license)[ _-]?key|(?<![a-z])token"
    r"|(?:auth|access|refresh|api)token|secret"
)
_NAME = rf"(?i)(?:(?P<password>{_PASSWORD})|(?P<pin>{_PIN})|(?P<key>{_KEY}))(?![a-z])"
# Every name holds one of these. Looking for them is ten times as quick, and most texts have none.
_HINTS = (
    "pass|pasw|paso|pasp|pasc|pw|mdp|clave|wort|contraseña|senha|woord|hasło|lösenord|пароль|密|パス|비밀|安全|pin"
    "|cv|code|digo de|verification|cryptogramme|4dbc|prüf|digit|chiffres|dígitos|key|token|secret"
)
_VERB = r"is|are|c['’]est|was|will be|should be|would be|to|as|ist|lautet|es|est|é|è|är|to jest"
_ADVERB = r"now|still|just|actually|currently|simply|set to|changed to|reset to|probably"
# "for my bank account", up to the verb.
_WHICH = r"(?: (?:for|to|on|of|at|in|from|i|we|de|del|da|do|du|fürs?|voor|от)(?: [^\s:=,;]{1,40}){1,6}?)??"
_LINK = (
    rf"(?i)(?P<assigned>\\?[\"'`*\]]{{0,2}} {{0,3}}"
    rf"(?:=>|:=|[:=：是为は는]|>(?=[^\s<]{{3,200}}</))(?:\*\*)? {{0,3}})"
    rf"|{_WHICH}(?P<said>(?: (?:{_VERB})|['’]s)(?: (?:{_ADVERB})){{0,2}}(?::\s{{0,3}}|\s{{1,3}})"
    r"|:\s{1,3}| [-–—] )"
    r"|(?P<bare> |(?<=[码碼]))"
)
_QUOTED = (
    r"\\?(?:\"([^\"\n]{1,200}?)\\?\"|'([^'\n]{1,200})'|`([^`\n]{1,200})`|[“‘«「]([^”’»」\n]{1,200})[”’»」])"
)
_VALUE = r"[^\s\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]"
# A value is judged by this much of it.
_JUDGED = 200
_BARE = rf"(?:(?<!=)\s{{1,2}})?(?:\*\*)?({_VALUE}{{1,{_JUDGED}}})"
_CODE = r"[A-Za-z_][\w.]*[(\[].*|[a-z_]+(?:\.[A-Za-z_]+)+|https?://.*|[/~]\S*/.*|\S+@\S+\.[a-z]+"
_MEASURE = (
    r"(?i)\d{1,3}(?:[-–+]\d{0,3}|st|nd|rd|th|%|-?[a-z]+s)?"
    r"|sha-?\d+|argon2\w*|pbkdf2|md5|base64|1password|2fa"
)
_PREDICATE = r"(?i)\w+(?:ed|ing|ly|able|ible)|not|never|also|very|much"
# What people say about a password, and what code declares one as.
_DESCRIPTION = """
    wrong incorrect correct invalid valid right weak strong secure insecure safe long short simple easy hard
    complex complicated different same similar fine good okay great terrible awful blank empty missing gone
    lost unknown secret private public hidden visible required optional mandatory needed necessary important
    there here what that this something anything nothing everything mine yours ready broken stolen forgotten
    written reset unique random old new none null true false string text input admin's login again work
    case-sensitive sensitive temporary default below above attached ridiculous useless obsolete out falsch
    richtig abgelaufen incorrecta correcta incorreta
"""


def names(text: str) -> list[re.Match[str]]:
    """Where the text names a secret. The groups `password`, `pin` and `key` say of which sort."""
    return list(re.finditer(_NAME, text)) if any(map(text.lower().__contains__, _HINTS.split("|"))) else []


def find(named: list[re.Match[str]]) -> Iterator[Secret]:
    reached = 0
    for name in named:
        if name.start() >= reached and (secret := _after(name, name.string)):
            reached = secret.end
            yield secret


def kind_of_member(name: str, value: str) -> str | None:
    """The kind of secret that a JSON member such as `"password": "..."` holds, if it holds one."""
    ending = name[-60:]
    named = next((found for found in names(ending) if found.end() == len(ending)), None)
    if named and _is_secret(named, value, quoted=True):
        return kind_of(named, value)
    return None


def is_card_code(name: re.Match[str]) -> bool:
    """Whether the name is that of a card's code. A door or a login has a security code too."""
    near = name.string[max(0, name.start() - 80) : name.end() + 80]
    of_a_card = name["security"] and re.search(f"{CARD_WORD}|expir", near)
    return bool(of_a_card or re.fullmatch(_CARD_CODE, name[0].lower()))


def describes(word: str) -> bool:
    """Whether it is what people say about a password."""
    return word.lower().rstrip("!") in _DESCRIPTION.split()


def _after(name: re.Match[str], text: str) -> Secret | None:
    link = re.compile(_LINK).match(text, name.end())
    if link is None:
        return None
    if quoted := re.compile(_QUOTED).match(text, link.end()):
        start, end = quoted.span(quoted.lastindex or 0)
        stated = not link["bare"] or " " not in text[start:end]
        found = stated and _is_secret(name, text[start:end], quoted=True)
        return Secret(start, end, kind_of(name, text[start:end])) if found else None
    if not (bare := re.compile(_BARE).match(text, link.end())):
        return None
    value = trimmed(bare[1], in_query=link[0] == "=" and text[name.start() - 1 : name.start()] in "?&_")
    start, end = bare.start(1), bare.start(1) + len(value)
    if re.fullmatch(_CODE, value) or not _is_secret(name, value, quoted=False):
        return None
    if len(value) == _JUDGED and (rest := re.compile(f"{_VALUE}+").match(text, end)):
        end = rest.end()
    elif name["password"] and not _is_unusual(value):
        end = _end_of_plain_words(name, link, text, start)
    elif name["password"] and link["bare"] and (len(value) < 6 or name[0].lower() == "pass"):
        return None
    return Secret(start, end, kind_of(name, text[start:end])) if end > start else None


def trimmed(value: str, *, in_query: bool = False) -> str:
    """Without the punctuation, or the next setting, that follows it."""
    if in_query:
        value = re.split(r"&(?=\w+=)", value)[0]
    value = re.split(r";(?=[A-Za-z ]+=)|</", value)[0].removesuffix("**").rstrip(".,;:?\"'")
    return value if "(" in value else value.rstrip(")")


def _is_secret(name: re.Match[str], value: str, *, quoted: bool) -> bool:
    if name["pin"]:
        return re.fullmatch(r"\d{3,8}", value) is not None
    if len(value) < 4 or is_placeholder(value):
        return False
    if name["key"]:
        return len(value) >= 12 and " " not in value and looks_random(value)
    described = describes(value) and not _is_phrase(name)
    return not described and (quoted or not re.fullmatch(_MEASURE, value))


def _is_unusual(value: str) -> bool:
    """Whether no ordinary word is spelled so."""
    return re.search(r"\d|[a-z][A-Z]|[@#$%^&*+=_~|]|!.*\w", value) is not None


def _end_of_plain_words(name: re.Match[str], link: re.Match[str], text: str, start: int) -> int:
    """Plain words are a password only when they end their clause and describe nothing: "is swordfish."."""
    if link["bare"] or (name[0].lower() in ("pass", "pwd") and link[0] != "="):
        return start
    if re.search(r"(?i) (?:to|as)\s+$", link[0]) and not re.search(
        r"(?i)\b(?:set|changed?|reset|updated?)\b", text[max(0, name.start() - 30) : link.end()]
    ):
        return start
    more = r"(?: [^\W\d]{3,20}){2,7}" if _is_phrase(name) else r"(?:(?: [^\W\d]{4,20}){3,6})?"
    words = re.compile(rf"[^\W\d][\w-]{{3,60}}{more}(?=[.,;!)\n]| *$| (?:and|but|if|so|btw)\b| [-–—(])")
    if link[0] == "=":
        words = re.compile(r"[\w-]{4,60}(?![\w,)])")
    found = words.match(text, start)
    return start if found is None or re.fullmatch(_PREDICATE, found[0].split()[0]) else found.end()


def _is_phrase(name: re.Match[str]) -> bool:
    return name[0].lower() == "passphrase"


def kind_of(name: re.Match[str], value: str) -> str:
    if name["pin"] and len(value) <= 4:
        usual = len(value) == 3 and name["security"]
        return "security_code" if usual or is_card_code(name) else "password"
    return "api_token" if name["key"] else "password"
