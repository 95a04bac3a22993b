"""Finding secrets that have a form of their own: tokens, keys, credentials in URLs and IBANs.

Every pattern starts at a literal or a boundary and cannot backtrack far, so time is linear in the text.
They are compiled at first use, through the cache of `re`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


# Prefixes that their issuers publish. What follows must look random.
_TOKEN = (
    r"(?a)(?<![\w-])(?:"
    r"(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt)-|xox[abeprs]-|xapp-|AIza"
    r"|GOCSPX-|hf_|npm_|pypi-|mck_|gsk_|xai-|pplx-|r8_|do[opr]_v1_|shp(?:at|ca|pa|ss)_|lin_api_|ntn_|dapi"
    r"|lsv2_|pcsk_|tvly-|sbp_|sq0(?:atp|csp)-|dckr_pat_|glsa_|sntry[su]_|PMAK-|ATATT|nvapi-|figd_|hv[sb]\."
    r"|ya29\.)(?P<random>[\w=-]{16,})"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|SG\.[\w-]{16,}\.[\w-]{16,}"
    r"|eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*"
    r"|\d{8,10}:AA[\w-]{30,}"
    r")"
)
_AFTER_PREFIX = (
    r"(?a)(?:\b[Bb]earer +|(?i:authorization)\W{1,6}(?:Basic|[Tt]oken) +|[?&](?:sig|X-Amz-Signature)="
    r"|hooks\.slack\.com/services/|discord\.com/api/webhooks/)([\w.~+/%-]{11,}[\w=]=?)"
)
_KEY_START = r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_KEY_END = r"-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
# Of a key that was pasted without its last line.
_KEY_BODY = r"(?:(?:\s|\\[nr]){1,20}(?:[A-Za-z0-9+/=]{16,}|(?:Proc-Type|DEK-Info): \S+)){1,2000}"
_URL_PASSWORD = r"://[^\s:/@\[]{0,100}:([^\s/]{1,200})@[\w\[]"
_IBAN = r"(?a)\b[A-Za-z]{2}\d\d(?=((?: ?[A-Za-z0-9]){11,30}))"
_PLACEHOLDER = (
    r"\$[A-Z_]+|(?i:[<{\[].*[>}\]]|\[redacted.*|\$[{(].*|%\w+%|%s|[x*•.…_-]+|(?:your|my)[_-].*|pass(?:word)?)"
)

_IBAN_LENGTHS = {
    15: "NO",
    16: "BE",
    18: "DK FI FO GL NL",
    19: "MK SI",
    20: "AT BA EE KZ LT LU XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "PT",
    26: "IS TR",
    27: "FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HU LB PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU",
    31: "MT SC",
    32: "LC",
}
_IBAN_LENGTH = {country: length for length, names in _IBAN_LENGTHS.items() for country in names.split()}


def find(text: str) -> Iterator[Secret]:
    for finder in (_private_keys, _tokens, _url_passwords, _ibans):
        yield from finder(text)


def is_placeholder(value: str) -> bool:
    """Whether it stands for a secret, as in documentation, a template or text that was masked before."""
    return re.fullmatch(_PLACEHOLDER, value[:200]) is not None


def looks_random(value: str) -> bool:
    """Whether a long run in it mixes letters with digits, or changes case more often than names do."""
    for run in re.findall(r"[A-Za-z0-9]{8,}", value[:400]):
        if not (run.isalpha() or run.isdigit()) or len(re.findall("[a-z][A-Z]", run)) > len(run) / 6:
            return True
    return False


def _private_keys(text: str) -> Iterator[Secret]:
    starts = list(re.finditer(_KEY_START, text)) if "PRIVATE KEY" in text else []
    for start, limit in zip(starts, [*(later.start() for later in starts[1:]), len(text)], strict=False):
        rest = text[start.end() : limit]
        end = re.search(_KEY_END, rest) or re.match(_KEY_BODY, rest)
        if end and re.search("[A-Za-z0-9+/]{16}", rest[: end.end()]):
            yield Secret(start.start(), start.end() + end.end(), "private_key")


def _tokens(text: str) -> Iterator[Secret]:
    for found in re.finditer(_TOKEN, text):
        rest = found["random"]
        random = rest is None or looks_random(rest) or re.search("[A-Za-z0-9]{24}", rest)
        if random and not is_placeholder(rest or found[0]):
            yield Secret(*found.span(), "api_token")
    for found in re.finditer(_AFTER_PREFIX, text):
        if looks_random(found[1]):
            yield Secret(*found.span(1), "api_token")


def _url_passwords(text: str) -> Iterator[Secret]:
    for found in re.finditer(_URL_PASSWORD, text):
        if not is_placeholder(found[1]):
            yield Secret(*found.span(1), "url_credential")


def _ibans(text: str) -> Iterator[Secret]:
    for found in re.finditer(_IBAN, text):
        length = _IBAN_LENGTH.get(found[0][:2].upper(), 0)
        places = [place for place, character in enumerate(found[1]) if character != " "][: length - 4]
        if not length or len(places) != length - 4:
            continue
        end = found.end() + places[-1] + 1
        moved = text[found.end() : end].replace(" ", "") + found[0]
        whole = re.match("[A-Za-z0-9]", text[end : end + 1]) is None
        if whole and int("".join(str(int(character, 36)) for character in moved)) % 97 == 1:
            yield Secret(found.start(), end, "iban")
