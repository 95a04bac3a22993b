"""Whether a fact that a model proposes is supported by what was said. The model is not trusted."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from memcroft import limits
from memcroft.engine.extraction import faithfulness
from memcroft.engine.extraction.prompt import FACT_CHARS, Claim, shown
from memcroft.runtime import clock
from memcroft.storage.record import Record
from memcroft.text.words import identifiers, terms, words

# Of a fact's words, the share that the turns which it cites must hold. A paraphrase brings the rest.
_HELD = 1 / 3
_MOST_BORROWED = 4

# An answer of up to so many words takes its subject from the question before it.
_SHORT_ANSWER = 8

_ISO_DATE = re.compile(r"\b\d{4}-\d{2}(?:-\d{2})?\b")
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?"
# The model works a date out, so no turn need hold its words: 6 May 2023, May 6th, 2023, 2023年5月6日.
_DATE = re.compile(
    rf"{_ISO_DATE.pattern}"
    rf"|\b(?:{_DAY} (?:de |of )?[^\W\d]+\.?,? (?:de )?|[A-Z][a-z]+\.? {_DAY},? )(?:19|20)\d\d\b"
    r"|\d{4}[年년] ?\d\d?[月월](?: ?\d\d?[日号일])?"
)
_LATER_WORD = re.compile(r"(?<=[\w,;] )[(\"“«']*([^\W\d][\w'’-]+)")
_NUMBER = re.compile(r"\d+")
_THOUSANDS = re.compile(r"(?<=\d)[,.\u00a0\u202f](?=\d{3}(?!\d))")
_KILO = re.compile(r"\b(\d+)[kK]\b")
_SENTENCE = re.compile(r"[^.!?。！？؟\n]+[?？؟]?")
_ASKS = ("?", "？", "؟")
_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_RELATIVE_DAY = re.compile(
    rf"(?<!before )(?<!after )\b((?:since|until|till|from|by|for|of) )?({'|'.join(_DAYS)})\b(?!['’])"
)
_CALENDAR = (
    "January February March April May June July August September October November December "
    "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
)
# The model is told to call the user so, in the user's language.
_THE_USER = (
    "user usuario usuaria usuário utilisateur utilisatrice utente benutzer nutzer пользователь 用户 ユーザー"
)
_USER = frozenset(terms(_THE_USER))
_FREE = _USER | frozenset(terms(_CALENDAR))


@dataclass(frozen=True)
class Grounded:
    claim: Claim
    text: str
    # The user's turns that state it.
    sources: list[Record]
    # Whatever else the model saw and took words from. Forgetting any of it must take the fact too.
    borrowed: list[Record]
    # False when the user only answered a question that holds all of its words.
    own_words: bool
    # What the model says of its relation to other facts, and what was made of that. For a dry run.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Rejected:
    text: str
    reason: str


def ground(claim: Claim, turns: Sequence[Record], known: Sequence[Record]) -> Grounded | Rejected:
    reject = partial(Rejected, claim.text)
    if not claim.sources or not all(1 <= number <= len(turns) for number in claim.sources):
        return reject("It cites no turn, or one that the model was not shown.")
    if not 0 < len(claim.text) <= FACT_CHARS:
        return reject(f"It is empty, or longer than {FACT_CHARS} characters.")
    if claim.text.endswith(_ASKS):
        return reject("It is a question.")
    cited = [turns[number - 1] for number in sorted(set(claim.sources))]
    undated = _DATE.sub(" ", claim.text)
    speakers = {term for turn in cited for term in terms(turn.name or "")}
    stated = _terms(undated) - _FREE - speakers
    questions = {turn.id: _answered(turn, turns) for turn in cited}
    # An assistant that repeats a recalled line is no new source for it.
    sources = [
        turn for turn in cited if turn.role == "user" and _held(stated, _words(turn) | questions[turn.id])
    ][: limits.SOURCES]
    held = set().union(*map(_words, sources), *(questions[turn.id] for turn in sources))
    own_words = any(_held(stated, _words(turn)) for turn in sources)
    if own_words:
        held.update(*(_words(turn) for turn in cited if turn.role != "user"))
    if not any(turn.role == "user" for turn in cited):
        return reject("Only the assistant said it.")
    if not sources or _held(stated, held) < _HELD * len(stated):
        return reject("Too few of its words are in the user's turns that it cites.")
    said = "\n".join(map(shown, sources))
    if own_words and faithfulness.translated(without_user(claim.text, ""), said):
        return reject("It is not in the language of its source.")
    if not (faithfulness.keeps_negation if own_words else faithfulness.answer_agrees)(claim.text, said):
        return reject("It drops its source's negation, or adds one.")
    sources = _of_one_speaker(claim.text, sources)

    # April may be a person, and a date may be another turn's, so these can be borrowed too.
    unexplained = _terms(_ISO_DATE.sub(" ", claim.text)) - _USER - set().union(*map(_words, sources))
    unexplained = {term for term in unexplained if term in stated or not term.isdigit()}
    unexplained |= _foreign_dates(claim.text, sources)
    borrowed = []
    for record in [*cited, *turns, *known]:
        if taken := unexplained & (_words(record) | set(_ISO_DATE.findall(record.text))):
            unexplained -= taken
            borrowed.append(record)
    if len(borrowed) > _MOST_BORROWED:
        return reject("It is pieced together from too many other turns and facts.")
    if invented := unexplained & _particulars(undated):
        return reject(f"It has a name or number that nobody said: {', '.join(sorted(invented))}.")
    text = _dated(claim.text, sources[-1])
    if not faithfulness.dates_fit(text, sources, borrowed):
        return reject("It has a date that its source cannot have meant.")
    return Grounded(claim, text, sources, borrowed, own_words)


def restates(new: Grounded, fact: Record) -> bool:
    """Whether the user's own words bear out that they said a known fact again."""
    undated, said = _DATE.sub(" ", shown(fact)), set().union(*map(_words, new.sources))
    stated = _terms(undated) - _FREE
    alike = len(stated & said) >= _HELD * len(stated) and _particulars(undated) <= said
    # "I like coffee" shares a third of "User likes tea", and a model's own wording shows what it missed.
    alike = alike and not (stated - said and (subject_terms(new.text) & said) - stated)
    return alike and faithfulness.keeps_negation(fact.text, "\n".join(map(shown, new.sources)))


def subject_terms(text: str) -> set[str]:
    """The terms that say what a text is about, which its dates and "the user" do not."""
    return _terms(_DATE.sub(" ", text)) - _FREE


def without_user(text: str, speakers: str) -> str:
    """Every fact names the user, which makes any two look alike."""
    names = _USER | set(terms(speakers))
    rest = [word for word in text.split() if names.isdisjoint(terms(word)) or len(terms(word)) > 1]
    return " ".join(rest) or text


def _of_one_speaker(text: str, sources: Sequence[Record]) -> list[Record]:
    """The turns of the speaker whom the fact names first, or else of the first who spoke."""
    places = (text.find(turn.name) if turn.name and turn.name in text else len(text) for turn in sources)
    _, first = min(zip(places, sources, strict=True), key=lambda pair: pair[0])
    return [turn for turn in sources if turn.name == first.name]


def _held(stated: set[str], said: set[str]) -> int:
    """How many were said. A last letter may differ, as a verb's does between "I" and "the user"."""
    roots = {term[:-1] for term in said if len(term) > 3 and term.isalpha()}
    return sum(term in said or term[:-1] in roots for term in stated)


def _answered(turn: Record, turns: Sequence[Record]) -> set[str]:
    """The words of the assistant's question, if this turn is a short answer to one, such as "yes"."""
    reply = shown(turn).strip()
    if len(words(reply)) > _SHORT_ANSWER or reply.endswith(_ASKS):
        return set()
    before = (one for one in turns if one.role == "assistant" and one.position == (turn.position or 0) - 1)
    sentences = (sentence for one in before for sentence in _SENTENCE.findall(shown(one)))
    return _terms(" ".join(sentence for sentence in sentences if sentence.endswith(_ASKS)))


def _words(record: Record) -> set[str]:
    return _terms(f"{record.name or ''} {shown(record)}")


def _terms(text: str) -> set[str]:
    return set(terms(_plain_numbers(text)))


def _plain_numbers(text: str) -> str:
    """5,000 and 5k are both 5000."""
    return _KILO.sub(r"\g<1>000", _THOUSANDS.sub("", text))


def _foreign_dates(text: str, sources: Sequence[Record]) -> set[str]:
    return {date for date in _ISO_DATE.findall(text) if not any(date in source.text for source in sources)}


def _particulars(text: str) -> set[str]:
    """Names, identifiers and numbers, which no paraphrase brings. A year may come from a resolved date."""
    text = _plain_numbers(text)
    names = [word for word in _LATER_WORD.findall(text) if word[0].isupper()]
    numbers = [
        number for number in _NUMBER.findall(text) if len(number) > 2 and not 1900 < int(number) < 2200
    ]
    return set(terms(" ".join([*names, *identifiers(text), *numbers]))) - _FREE


def _dated(text: str, source: Record) -> str:
    """Resolve the plainest relative dates, in case the model has not."""

    def on(found: re.Match[str]) -> str:
        try:
            day = clock.to_datetime(source.local_at).date() + timedelta(days=_DAYS[found[2]])
            return f"{found[1] or 'on '}{day}"
        except OverflowError:
            return found[0]

    return _RELATIVE_DAY.sub(on, text)
