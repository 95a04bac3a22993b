"""Whether a fact that a model proposes is supported by what was said. The model is not trusted."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from memcroft import limits
from memcroft.api.profile_fields import ProfileField, Value
from memcroft.engine.extraction import faithfulness
from memcroft.engine.extraction.faithfulness import RELATIVE_DAYS
from memcroft.engine.extraction.prompt import FACT_CHARS, Claim, shown
from memcroft.engine.facts.values import value_in
from memcroft.errors import InvalidRequestError
from memcroft.runtime import clock
from memcroft.storage.record import Record
from memcroft.text.quotations import span_of
from memcroft.text.words import terms

_MOST_BORROWED = 4
# Where a model, or the prompt, has left words out.
_GAP = re.compile(r"\[?(?:…|\.{3})\]?|\(data left out\)")
_EDGES = " .,;:!?。，！？\"'“”«»"
# For what the user said of a field that did not take it, such as one that is the application's.
_CLAIMED = "Said by the user, not confirmed: "

_ISO_DATE = re.compile(r"\b\d{4}-\d{2}(?:-\d{2})?\b")
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?"
# The model works a date out, so no turn need hold its words: 6 May 2023, May 6th, 2023, 2023年5月6日.
_DATE = re.compile(
    rf"{_ISO_DATE.pattern}"
    rf"|\b(?:{_DAY} (?:de |of )?[^\W\d]+\.?,? (?:de )?|[A-Z][a-z]+\.? {_DAY},? )(?:19|20)\d\d\b"
    r"|\d{4}[年년] ?\d\d?[月월](?: ?\d\d?[日号일])?"
)
_ASKS = ("?", "？", "؟")
_RELATIVE_DAY = re.compile(
    rf"(?<!before )(?<!after )\b((?:since|until|till|from|by|for|of) )?({'|'.join(RELATIVE_DAYS)})\b(?!['’])"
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
    # As the first source spells it.
    quote: str
    # The user's turns that state it.
    sources: list[Record]
    # Whatever else the model saw and took words from. Forgetting any of it must take the fact too.
    borrowed: list[Record]
    field: ProfileField | None = None
    value: Value = ""
    # For a value: the fact to keep instead, if the profile does not take it.
    otherwise: Grounded | None = None
    # For a dry run: the facts that it supersedes, and why it fills no field.
    notes: tuple[str, ...] = ()

    @property
    def turn(self) -> Record:
        """It is committed with this turn's leaving the queue."""
        return max(self.sources, key=lambda source: source.position or 0)


@dataclass(frozen=True)
class Rejected:
    text: str
    reason: str


def ground(
    claim: Claim, turns: Sequence[Record], known: Sequence[Record], fields: Mapping[str, ProfileField]
) -> Grounded | Rejected:
    if (quoted := _quoted(claim, turns)) is None:
        return Rejected(claim.text, "It has no quote that is in a user's turn.")
    turn, quote = quoted
    text = _unnamed(claim.text, turn, known)
    fact = _supported(Grounded(claim, text, quote, [turn], []), turns, known)
    if (field := fields.get(claim.field)) is None:
        return fact
    claimed = replace(fact, text=_CLAIMED + fact.text) if isinstance(fact, Grounded) else None
    try:
        if field.read_only:
            raise InvalidRequestError(f"Only the application can set {field.name}.")
        value = field.parsed(claim.value)
    except InvalidRequestError as error:
        kept = claimed if claimed and field.read_only else fact
        return replace(kept, notes=(str(error),)) if isinstance(kept, Grounded) else kept
    found = _supported(Grounded(claim, str(value), quote, [turn], [], field, value, claimed), turns, known)
    return found if isinstance(found, Grounded) else fact


def restates(new: Grounded, fact: Record) -> bool:
    """Whether the user said again those of a known fact's words that they said the first time."""
    stated = _subject(fact.text) & _terms(fact.quote or fact.text)
    return bool(stated) and stated <= set().union(*map(_words, new.sources))


def rests_on(summary: str, own: Sequence[Record], others: Sequence[Record]) -> bool:
    """Whether it has no number that its own turns lack, and no word that it can only have from `others`."""
    said = "\n".join(f"{one.name or ''} {one.text}" for one in own)
    foreign = set().union(*(_subject(one.text) & _terms(one.quote or one.text) for one in others))
    borrows = (_subject(summary) - _terms(said)) & foreign
    return not (borrows or faithfulness.invented(_DATE.sub(" ", summary), said, said))


def lent(summary: Record, claims: Sequence[Claim], turns: Sequence[Record]) -> set[str]:
    """The terms that the claims can only have from the summary of earlier turns."""
    claimed = set().union(*(_subject(f"{one.text} {one.value}") for one in claims))
    return (claimed & _terms(summary.text)).difference(*map(_words, turns))


def holding(wanted: set[str], turns: Sequence[Record]) -> list[Record]:
    return [turn for turn in turns if wanted & _words(turn)]


def _quoted(claim: Claim, turns: Sequence[Record]) -> tuple[Record, str] | None:
    """The user's turn that holds the quote, even if the model cites another, and its own spelling of it."""

    def doubt(numbered: tuple[int, Record]) -> tuple[float, bool]:
        number, turn = numbered
        # A model that cites the assistant's question means the answer after it.
        away = min((abs(number - cited - 0.1) for cited in claim.sources), default=0.0)
        return away if away > 0.5 else 0.0, not (turn.name and turn.name in claim.text)

    quote = claim.quote
    if len(quote) > limits.QUOTE_CHARS:
        quote = quote[: limits.QUOTE_CHARS].rsplit(" ", 1)[0]
    pieces = [piece for part in _GAP.split(quote) if (piece := part.strip(_EDGES))]
    for _, turn in sorted(enumerate(turns, 1), key=doubt):
        for wanted in ([quote], pieces) if turn.role == "user" else ():
            spans = [span for piece in wanted if (span := span_of(piece, turn.text))]
            if spans and len(spans) == len(wanted):
                start, end = min(spans)[0], max(spans)[1]
                if end - start > limits.QUOTE_CHARS:
                    start, end = max(spans, key=lambda span: span[1] - span[0])
                return turn, turn.text[start:end][: limits.QUOTE_CHARS]
    return None


def _unnamed(text: str, turn: Record, known: Sequence[Record]) -> str:
    """A fact that took the user's name from the profile would be forgotten when that name changes."""
    for name in (str(value_in(one, one.text)) for one in known if one.field_name == "name"):
        if name != turn.name and not span_of(name, turn.text):
            text = re.sub(rf"^{re.escape(name)}(?=['’]s | [a-z])", "User", text)
    return text


def _supported(draft: Grounded, turns: Sequence[Record], known: Sequence[Record]) -> Grounded | Rejected:
    """The draft with all that it rests on, unless it has a particular that none of that holds."""
    text, quoted = draft.text, draft.sources[0]
    if not 0 < len(text) <= FACT_CHARS:
        return Rejected(text, f"It is empty, or longer than {FACT_CHARS} characters.")
    if text.endswith(_ASKS):
        return Rejected(text, "It is a question.")
    cited = [turn for number, turn in enumerate(turns, 1) if number in draft.claim.sources]
    stated = _subject(text) - _terms(quoted.name or "")
    # An assistant that repeats a recalled line is no new source for it.
    own = (one for one in cited if (one.role, one.name) == ("user", quoted.name) and one is not quoted)
    sources = [quoted, *(one for one in own if stated & _words(one))][: limits.SOURCES]

    # April may be a person, and a date may be another turn's, so these can be borrowed too.
    unexplained = _terms(_ISO_DATE.sub(" ", text)) - _USER - set().union(*map(_words, sources))
    unexplained = {term for term in unexplained if term in stated or not term.isdigit()}
    unexplained |= _foreign_dates(text, sources)
    before = [one for one in turns if one.role == "assistant" and one.position == (quoted.position or 0) - 1]
    # A "yes" rests on its question, in whatever words the fact puts that.
    borrowed = [] if stated & _words(quoted) else [one for one in before if set(_ASKS) & set(one.text)]
    held = {one.id: _words(one) | set(_ISO_DATE.findall(one.text)) for one in [*turns, *known]}
    unexplained = unexplained.difference(*(held[one.id] for one in borrowed))
    for group in (cited, before, turns, known):
        while lenders := [one for one in group if unexplained & held[one.id]]:
            borrowed.append(max(lenders, key=lambda one: len(unexplained & held[one.id])))
            unexplained -= held[borrowed[-1].id]
    if len(borrowed) > _MOST_BORROWED:
        return Rejected(text, "It is pieced together from too many other turns and facts.")
    said = "\n".join(f"{one.name or ''} {one.text}" for one in [*sources, *borrowed])
    if invented := faithfulness.invented(_DATE.sub(" ", text), draft.quote, said):
        return Rejected(text, f"It has a number or an identifier that nobody said: {', '.join(invented)}.")
    text = _dated(text, quoted)
    if not faithfulness.dates_fit(text, sources, borrowed):
        return Rejected(text, "It has a date that its source cannot have meant.")
    return replace(draft, text=text, sources=sources, borrowed=borrowed)


def _subject(text: str) -> set[str]:
    """The terms that say what a text is about, which its dates and "the user" do not."""
    return _terms(_DATE.sub(" ", text)) - _FREE


def _words(record: Record) -> set[str]:
    return _terms(f"{record.name or ''} {shown(record)}")


def _terms(text: str) -> set[str]:
    return set(terms(faithfulness.plain_numbers(text)))


def _foreign_dates(text: str, sources: Sequence[Record]) -> set[str]:
    return {date for date in _ISO_DATE.findall(text) if not any(date in source.text for source in sources)}


def _dated(text: str, source: Record) -> str:
    """Resolve the plainest relative dates, in case the model has not."""

    def on(found: re.Match[str]) -> str:
        try:
            day = clock.to_datetime(source.local_at).date() + timedelta(days=RELATIVE_DAYS[found[2]])
            return f"{found[1] or 'on '}{day}"
        except OverflowError:
            return found[0]

    return _RELATIVE_DAY.sub(on, text)
