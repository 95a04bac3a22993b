"""Making a stored text safe to put in a prompt."""

from __future__ import annotations

import re

# A model reads the full-width, small and vertical forms of these signs as it reads the signs themselves.
_TEXT = str.maketrans("<＜﹤〈>＞﹥〉［﹇］﹈｜￨＂＼﹨", '‹‹‹‹››››[[]]||"\\\\')
_LABEL = str.maketrans("[【︻〔﹝︹⟦]】︼〕﹞︺⟧|│┃∣¦ǀ", "((((((()))))))//////")
# Controls, lone surrogates, and the invisible characters that reorder or hide text.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ud800-\udfff\ufeff\U000e0000-\U000e007f]"
)
_DATA_URI = re.compile(r"(data:[\w/+.;=-]{0,100},)[\w+/=%-]{40,}", re.ASCII)
# Long runs of base64's alphabet, as one or wrapped into lines, the last of which may be short.
_RUNS = re.compile(
    r"(?<![\w+/-])[\w+/-]{60,}(?:(?:\s{1,9}|(?:\\[rn]){1,2})[\w+/-]{60,})*(?:\s[\w+/-]{1,59}=(?![\w]))?={0,2}",
    re.ASCII,
)
_TAG = re.compile(r"\[(m[0-9]{6,7})\]")
_LONGEST_TOKEN, _LONGEST_WORD, _LONGEST_LABEL = 160, 1000, 48
_DATA = "(data left out)"


def defused(text: str) -> str:
    """With nothing that could open a tag, and no encoded data."""
    return blunted(without_data(text))


def blunted(text: str) -> str:
    """With nothing that could open a tag. Each character keeps its place."""
    return text.translate(_TEXT)


def flattened(text: str) -> str:
    """Defused, on one line, and with nothing like the tag that ends a rendered line."""
    flat = " ".join(defused(_UNPRINTABLE.sub(" ", text)).split())
    return _TAG.sub(r"(\1)", flat) if "[m" in flat else flat


def in_label(text: str) -> str:
    """Flattened, short, and with nothing that could end a label or one of its fields."""
    flat = flattened(text).translate(_LABEL)
    return flat if len(flat) <= _LONGEST_LABEL else flat[: _LONGEST_LABEL - 1] + "…"


def without_data(text: str) -> str:
    """Without base64, which says nothing to a model and would use up its room."""
    if len(text) < _LONGEST_TOKEN and "data:" not in text:
        return text
    return _DATA_URI.sub(rf"\1{_DATA}", _RUNS.sub(_unless_legible, text))


def _unless_legible(found: re.Match[str]) -> str:
    """Paths, hashes and rules of dashes have few capitals or none. Base64 has both cases in plenty."""
    run = found[0]
    if len(run) < _LONGEST_TOKEN:
        return run
    longest = max(map(len, run.split()))
    mixed = longest >= _LONGEST_WORD or (5 * sum(map(str.isupper, run)) > len(run) and not run.isupper())
    return _DATA if mixed else run
