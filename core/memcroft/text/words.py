"""A text's terms, identifiers and hashed-word vector. All three are part of the stored format."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import blake2b
from itertools import groupby

from memcroft.text.stems import stem
from memcroft.text.stop_words import STOP_CHARACTERS, STOP_PAIRS, STOP_WORDS

WORD_DIMENSIONS = 256

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
_HIRAGANA = "\u3041-\u309f"
_HANGUL = "\uac00-\ud7a3"
# Thai, Lao, Tibetan, Myanmar, Khmer and katakana. Korean has spaces, but joins particles to its words.
_OTHER_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u30a0-\u30ff"
_ASCII = bytes(range(128))
_FEW = 40
_ASCII_WORDS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()
_RUN = re.compile(
    f"([{_HAN}]+)|([{_HANGUL}]+)|([{_HIRAGANA}]+|[{_OTHER_UNSPACED}]+)"
    f"|([^ {_HAN}{_HIRAGANA}{_HANGUL}{_OTHER_UNSPACED}]+)"
)
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\ufe00-\ufe0f]")
# Covers every character that decomposes to combining marks alone. Two of those count as letters.
_MARK_RUN = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){32,}")

_SLOTS_PER_TERM = 8
_BALLAST_SLOTS = 16
_TERM_SLOTS = WORD_DIMENSIONS - _BALLAST_SLOTS
# As heavy as ten terms.
_BALLAST = math.sqrt(10 * _SLOTS_PER_TERM / _BALLAST_SLOTS)

_TOKEN = re.compile(r"[a-z0-9]+(?:[-_.@+/:]+[a-z0-9]+)*")
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_QUANTITY = re.compile(
    r"(?:19|20)\d\ds?(?:[-/](?:19|20)?\d\d)?"
    r"|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:t[\d:.]+z?)?"
    r"|\d\d?[:.]\d\d(?::\d\d)?(?:[ap]m)?|\d+\.\d\d?|\d\d?-\d\d?|\d\d?000?"
    r"|\d+(?:\.\d+)?-?(?:st|nd|rd|th|[ap]m|[kmc]?[mg]|[kmgt]b|ml|lbs?|oz|k|ms|s|min|hrs?)"
    r"|\d{1,3}-(?:minute|hour|day|night|week|month|year|mile|inch|star|page)[-a-z]*"
)
_LONGEST_IDENTIFIER = 200


def terms(text: str) -> list[str]:
    """The stems of a text's content words, in order."""
    return [stem(word) for word in words(text) if word not in STOP_WORDS]


def words(text: str) -> list[str]:
    """Every word, case-folded and without accents. Scripts without spaces give pairs of characters."""
    if not text.isascii():
        text = _plain_text(text)
    text = text.encode().translate(_ASCII_WORDS).decode()
    if text.isascii():
        return text.split()
    found: list[str] = []
    for han, hangul, unspaced, word in _RUN.findall(text):
        if word:
            found.append(word)
        elif han:
            # One character is often a whole word.
            found.extend(character for character in han if character not in STOP_CHARACTERS)
            found.extend(pair for pair in _pairs(han) if not STOP_CHARACTERS.issuperset(pair))
        elif hangul:
            found.extend([hangul[0], *_pairs(hangul)])
        else:
            found.extend(pair for pair in _pairs(unspaced) if pair not in STOP_PAIRS)
    return found


def identifiers(text: str) -> list[str]:
    """Tokens that embeddings cannot tell apart, such as order numbers and emails; most distinctive first."""
    found: dict[str, int] = {}
    for token in _TOKEN.findall(_DASHES.sub("-", _folded(text))):
        if token.isalpha() or _QUANTITY.fullmatch(token):
            continue
        # An identifier is often asked for without the link or path that it came in.
        for part in re.split("[/:]+", token):
            if _is_identifier(part):
                found.setdefault(part if "@" in part else part.replace("-", ""), _distinctiveness(part))
    return sorted(found, key=lambda token: -found[token])


def word_vector(text: str) -> list[float] | None:
    """A memory's hashed words, as a unit vector. Search these with `word_query`.

    Under a cosine, "Thanks, Ann!" would beat every longer text that holds the same word, so each memory gets
    ballast in slots that no query uses. It differs from text to text, because a direction that all vectors
    shared would make hubs of the short ones in an approximate index.
    """
    distinct = sorted(set(terms(text)))
    if not distinct:
        return None
    signs = blake2b(" ".join(distinct).encode(), digest_size=_BALLAST_SLOTS).digest()
    return _unit(_hashed(distinct) + [_BALLAST if sign & 1 else -_BALLAST for sign in signs])


def word_query(text: str) -> list[float] | None:
    """A unit vector whose cosine to a `word_vector` grows with the terms that they share."""
    return _unit(_hashed(set(terms(text))) + [0.0] * _BALLAST_SLOTS)


def _hashed(distinct: Iterable[str]) -> list[float]:
    sums = [0.0] * _TERM_SLOTS
    for term in distinct:
        digest = blake2b(term.encode(), digest_size=2 * _SLOTS_PER_TERM).digest()
        for high, low in zip(digest[::2], digest[1::2], strict=True):
            sums[(high << 7 | low >> 1) % _TERM_SLOTS] += 1 if low & 1 else -1
    return sums


def _unit(vector: list[float]) -> list[float] | None:
    length = math.hypot(*vector)
    return [round(value / length, 4) if value else 0.0 for value in vector] if length else None


def _normalised(text: str) -> str:
    """NFKC. Python puts combining marks in order in quadratic time, so long runs are sorted beforehand."""
    return text if text.isascii() else unicodedata.normalize("NFKC", _MARK_RUN.sub(_in_order, text))


def _in_order(run: re.Match[str]) -> str:
    decomposed = "".join(unicodedata.normalize("NFKD", run[0][n : n + 16]) for n in range(0, len(run[0]), 16))
    stretches = groupby(decomposed, key=lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(stretch, key=unicodedata.combining)) for _, stretch in stretches)


def _folded(text: str) -> str:
    return _normalised(text).casefold()


def _plain_text(text: str) -> str:
    text = _normalised(text)
    others = text.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass")
    if len(others) > _FEW:
        return "".join(map(_plain, text))
    # English with a curly quote or an emoji, which is most of what gets here.
    for character in set(others):
        text = text.replace(character, _plain(character))
    return text


@lru_cache(maxsize=20_000)
def _plain(character: str) -> str:
    """A letter case-folded and without its accent, or a space for what is no part of a word."""
    if unicodedata.category(character)[0] not in "LMN":
        return " "
    folded = character.casefold()
    has_accents = character < "\u0400" or "\u1e00" <= character <= "\u1fff"
    return _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", folded) if has_accents else folded)


def _pairs(run: str) -> Iterator[str]:
    return (run[start : start + 2] for start in range(len(run) - 1))


def _is_identifier(token: str) -> bool:
    return (
        4 <= len(token) <= _LONGEST_IDENTIFIER
        and any(character in "0123456789@_" for character in token)
        and not _QUANTITY.fullmatch(token)
    )


def _distinctiveness(token: str) -> int:
    digits = sum(character.isdigit() for character in token)
    return 20 * ("@" in token) + 2 * min(digits, 8) + 4 * (0 < digits < len(token)) + min(len(token), 12) // 4
