"""What the wording of a query or a memory says about it, besides its subject. Fullest for English."""

from __future__ import annotations

import re
from functools import partial

from memcroft.text.words import words

_pattern = partial(re.compile, flags=re.IGNORECASE)

_WHEN = _pattern(r"\bwhen\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b")
_ASSISTANT = _pattern(
    r"\b(?:did|had|have) (?:you|the assistant)\b"
    r"|\b(?:you|assistant) (?:said|told|gave|wrote|sent|came|made|\w+[^\We]ed)\b"
    r"|\b(?:your|assistant's) (?:\w+ )?(?:suggest|advi[cs]e|recommend|answer|idea|tip|plan|list|expla)"
)
FIRST_PERSON = _pattern(
    r"\b(?:i|my|we|our|ich|mein\w*|wir|unser\w*|je|j|mon|ma|mes|yo|mis?|soy|tengo|eu|meu|minha|mi[oa]|ik|mijn"
    r"|я|меня|мо[йяиеё]\w*)\b|[我私僕]"
)
_USER = _pattern(
    rf"{FIRST_PERSON.pattern}|\b(?:me|mine|myself|(?-i:us)|user|customer|client|he|she|his|her)\b"
)
# Anyone's "I": these say nothing of whom the question is about.
_IMPERSONAL = _pattern(
    r"\bhow (?:do|can|would) i\b|\b(?:tell|show|give|teach|help) me\b|\b(?-i:[A-Z]\w+ I)\W*$|[给帮告]诉?我"
)
_REFERS_BACK = _pattern(
    r"\b(?:he|him|his|she|her|they|them|their|it|that|those|these|there|ones?|else|instead|too|also|same"
    r"|er|sie|ihn|ihm|ihr|das|dafür|dort|él|ella|eso|allí|il|elle|lui|ça|cela|он|она|ему|ей|это|там)\b"
    r"|^\W*(?:and|but|or|so|what about|how about|und|aber|y|pero|et|mais|а|и)\b|[他她它那这這]"
)
_CHANGE_WORDS = """
    now nowadays anymore instead actually new typo oops sorry correction meant scratch start starts starting
    started stopped quit left sold joined became moved moving relocated changed switched switching swapped
    upgraded downgraded replaced renamed transferred rescheduled postponed cancelled canceled resigned retired
    dropped ditched updated promoted divorced migrated migrating
    jetzt inzwischen neu neue neuen neuer neues umgezogen gewechselt gekundigt
    ahora nuevo nueva mude mudo mudado mudamos cambie cambio cambiado deje agora mudei novo nova
    maintenant desormais nouveau nouvel nouvelle demenage adesso nuovo nuova trasferito trasferita verhuisd
    теперь переехал переехала переехали сменил сменила новый новая новое новую
"""
_CHANGE = frozenset(_CHANGE_WORDS.split())
_CHANGE_PHRASES = re.compile(
    r" (?:any more|no longer|these days|in future|from (?:next|today|tomorrow)|just (?:got|bought)"
    r"|(?:up|down) to|(?:gave|given|broke|split) up|nicht mehr|ab sofort|ya no|nao mais|больше не) "
)
_CHANGE_UNSPACED = re.compile("现在|現在|不再|[搬换換改]|辞职|引っ越|変え|転職|이제|이사|바꿨")
_SLIP = _pattern(r"\b(?:sorry|oops|typo|meant?|correction|scratch|wait|actually|perdón|meinte)\b|\d\d|错")
_NAME = re.compile(r"(?<=\w )[A-ZÀ-ÞА-Я]\w+")
_STATEMENT = re.compile(r"(?:[^.!?。！？؟\n]|\.(?=\w))+[.!?。！？؟]?")
_QUESTION = _pattern(r"^\W*(?:who|what|when|where|which|why|how|explain|define|describe)\b")


def asks_when(text: str) -> bool:
    return bool(_WHEN.search(text))


def asks_of_assistant(text: str) -> bool:
    """Such as "What did you recommend?"."""
    return bool(_ASSISTANT.search(text))


def asks_of_user(text: str) -> bool:
    """Such as "Where do I live?" or "Book my trip"."""
    return bool(_USER.search(_IMPERSONAL.sub(" ", text)))


def is_question(text: str) -> bool:
    """As opposed to a request or a few keywords."""
    return text.rstrip().endswith(("?", "？", "؟")) or bool(_QUESTION.match(text))


def names(text: str) -> list[str]:
    """The capitalised words that begin no sentence."""
    return _NAME.findall(text)


def refers_back(text: str) -> bool:
    """Such as "Would she like that?"."""
    return bool(_REFERS_BACK.search(text))


def tells_of_change(text: str) -> bool:
    """Such as "I eat fish now"."""
    said = words(text)
    if not _CHANGE.isdisjoint(said) or _CHANGE_PHRASES.search(f" {' '.join(said)} "):
        return True
    return not text.isascii() and bool(_CHANGE_UNSPACED.search(text))


def may_fix_a_slip(text: str) -> bool:
    """Such as "Sorry, 52", if it comes straight after the speaker's last turn."""
    return bool(_SLIP.search(text[:200]))


def statements(text: str) -> str:
    """The text without its questions."""
    return " ".join(sentence for sentence in _STATEMENT.findall(text) if not is_question(sentence))
