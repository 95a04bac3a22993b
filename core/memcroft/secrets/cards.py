"""Finding payment cards, and the security codes that follow them.

By default these are removed for good, so a number that is called something else is spared.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from memcroft.secrets.patterns import Secret

KINDS = ("card_number", "security_code")
CARD_WORD = (
    r"(?i)(?<![a-z])(?:card|cc|pan|visa|amex|discover|diners|jcb|maestro|carte|tarjeta|cart[ãa]o|carta|kaart)"
    r"s?(?![a-z])|(?:master|credit|debit)card|karte|карт|卡|カード|카드"
)
PAYMENT_WORD = rf"{CARD_WORD}|pay|paid|debit|credit|charge|\bexp"

_DIGITS = r"(?<![A-Za-z\d_/+-])(?<!\d\.)\d{4,19}(?:(?: {1,2}| - |[\xa0\u2009\u202f\u3000.–-])\d{1,7}){0,40}"
# By network: the leading digits, then the length.
_CARD = (
    r"(?=4)(?:\d{13}|\d{16}|\d{19})|(?=5[1-5]|2[2-7])\d{16}|(?=3[47])\d{15}|(?=3[0689])\d{14}"
    r"|(?=35|6[0245])(?:\d{16}|\d{19})"
)
_OTHER_NUMBER = (
    r"(?i)(?:(?<![a-z])(?:order|tracking|invoice|imei|serial|ref|reference|ticket|booking|shipment|parcel|isbn"
    r"|sku|id|transaction|confirmation|account|acct|policy|member(?:ship)?|customer|case|claim|receipt|barcode"
    r"|ean|gtin|upc|iccid|sim|meter|voucher|loyalty|reservation|passport|licen[cs]e|phone|item|product|part"
    r"|timestamp|pedido|commande|ordine|bestell|sendungs|rechnungs|kunden)s?|订单|快递单|注文)"
    r"(?P<numbered>[ _-]?(?:numbers?|num|no|nr|ids?|code|nummer|号|番号)| ?#)?"
    r"(?: is| was| are| ist| lautet| es| est|是|は)?\W{0,4}$"
)
# "The contract number is", in a few languages, unless the word says that it is a card's.
_NUMBER_OF = (
    r"(?i)(?:\b(?!my|the|this|that|new|old|long|full|digit|whole|other|right|correct|her|his|our|your|a\b|the\b)"
    r"[^\W\d_]{2,30}[ _](?:number|no|id)"
    r"|\wnummer|s/n|r[ée]f[ée]rence|[^卡]号|\bn[úu]m[ée]ro d[eu]l? \w{3,30})(?![a-z])"
)
_EXPIRY = r"(?<!\d)(?:0?[1-9]|1[0-2]) ?[/|. -] ?(?:20)?\d\d(?!\d)"
# What may stand between a card and its code: the expiry date, or a word for the code.
_TO_CODE = (
    rf"(?i)(?:\D{{1,30}}{_EXPIRY})?[^\d$€£¥]{{1,40}}?(?<![a-z])(?<!area )(?<!zip )(?<!postal )(?<!promo )"
    r"(?:code|back|front|digits|sec|security number|cid|csc|c[óo]digo"
    r"|crypto|prüfziffer|verification_value)\b(?: is| are| it's)?\W{1,4}(?=\d)"
    rf"|(?:\D{{1,30}}{_EXPIRY})?[\s,;|/'\"]{{1,4}}(?:and )?(?=\d{{3,4}} *(?:[,;.\n'\"|]|$|{_EXPIRY}))"
)
_CLAUSES = r"[,;.!?\n]| and | but | so "
_UNIT = r"(?i)[.,:/-]?\d| ?(?:[%$€£]|dollar|euro|pound|usd|eur|gbp)"


def find(text: str, member: str = "", *, sure: bool = False) -> Iterator[Secret]:
    """`member` is the name under which JSON holds the text, and stands for the words before it.

    `sure` leaves out a number that is worth masking, but too likely to be something else to lose its digits.
    """
    for found in re.finditer(_DIGITS, text) if re.search(r"\d{4}", text) else ():
        if len(found[0]) < 13 or re.match("[A-Za-z_0-9]", text[found.end() : found.end() + 1]):
            continue
        label = re.sub("(?<=[a-z])(?=[A-Z])", " ", member[-40:])
        before = f"{label} {text[max(0, found.start() - 60) : found.start()]}"
        groups = list(re.finditer(r"\d+", found[0]))
        # A postcode or an amount may stand before a card that is written in fours.
        first = int(len(groups) > 4 and 4 < len(groups[0][0]) < 13)
        # An expiry date or another card may follow, so a card is the leading groups that make one.
        while count := _groups_of_card([group[0] for group in groups[first : first + 5]]):
            start, end = (
                found.start() + at for at in (groups[first].start(), groups[first + count - 1].end())
            )
            in_doubt = sure and is_of_something_else(re.split(_CLAUSES, before)[-1])
            if not (in_doubt or _is_other_number(text[start:end], before)):
                yield Secret(start, end, "card_number")
                yield from _code_after(text, start, end)
            first += count


def is_of_something_else(words: str) -> bool:
    """Whether they speak of a number that is not a card's."""
    return bool(re.search(_NUMBER_OF, words)) and not re.search(PAYMENT_WORD, words)


def _is_other_number(number: str, before: str) -> bool:
    if label := re.search(_OTHER_NUMBER, before):
        clause = re.split(_CLAUSES, before[: label.start()])[-1]
        # "The card for the order" and "card account number" are cards, and "card order number" is not.
        return bool(label["numbered"] and not label[0].lower().startswith("acc")) or not re.search(
            CARD_WORD, clause
        )
    # Few cards have these lengths, and many barcodes and ids do.
    return (
        number.isdigit()
        and len(number) not in (15, 16)
        and number[:2] != "62"
        and not re.search(CARD_WORD, before)
    )


def _code_after(text: str, start: int, end: int) -> Iterator[Secret]:
    length = 4 if sum(map(str.isdigit, text[start:end])) == 15 else 3
    if (link := re.compile(_TO_CODE).match(text, end)) and re.fullmatch(
        rf"\d{{{length}}}", text[link.end() : link.end() + length]
    ):
        after = text[link.end() + length : link.end() + length + 10]
        if not re.match(_UNIT, after):
            yield Secret(link.end(), link.end() + length, "security_code")


def _groups_of_card(groups: list[str]) -> int:
    for count in range(1, len(groups) + 1):
        digits = "".join(str(int(digit)) for digit in "".join(groups[:count]))
        grouped = count == 1 or all(len(group) in (4, 6) for group in groups[: count - 1])
        if grouped and re.fullmatch(_CARD, digits) and _passes_luhn(digits):
            return count
    return 0


def _passes_luhn(digits: str) -> bool:
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[-1::-2])) + sum(doubled)) % 10 == 0
