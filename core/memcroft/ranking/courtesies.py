"""Messages that hold nothing but a greeting, thanks or a yes or no, told by their words with no model."""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from typing import Literal

from memcroft.text.words import words

# Each needs no memory, whatever came before it.
_PLEASANTRIES = """
    hi, hello, hey, hiya, yo, howdy, good morning, good afternoon, good evening, good night, morning,
    evening, bye, goodbye, see you, see ya, take care, have a good day, have a nice day, how are you,
    what's up, sup, thanks, thank you, thx, ty, cheers, you're welcome, no worries, lol, lmao, ha, wow,
    oops, hallo, guten morgen, guten tag, guten abend, gute nacht, moin, servus, tschüss, danke,
    vielen dank, dankeschön, wie geht's, bonjour, bonsoir, salut, merci, au revoir, bonne nuit,
    bonne journée, ça va, mdr, hola, buenos días, buenas tardes, buenas noches, gracias, adiós,
    hasta luego, qué tal, cómo estás, olá, oi, bom dia, boa tarde, boa noite, obrigado, obrigada, tchau,
    tudo bem, ciao, buongiorno, buonasera, grazie, hoi, goedemorgen, bedankt, dank je, doei, hej, tack,
    cześć, dzień dobry, dzięki, dziękuję, merhaba, teşekkürler, привет, здравствуйте, доброе утро,
    добрый день, спасибо, пока, как дела, дякую, مرحبا, شكرا, السلام عليكم, صباح الخير, שלום, תודה, नमस्ते,
    धन्यवाद, शुक्रिया, สวัสดี, ขอบคุณ, γεια, ευχαριστώ, 你好, 您好, 嗨, 早上好, 早安, 下午好, 晚上好, 晚安,
    谢谢, 謝謝, 多谢, 感谢, 再见, 拜拜, 哈, 呵, 辛苦了, 在吗, こんにちは, こんばんは, おはよう, おやすみ,
    ありがとう, さようなら, 안녕, 감사합니다, 고마워, ㅋ, ㅎ
"""
# Each takes up or turns down what was just proposed, so it needs what that needs.
_DECISIONS = """
    yes, yeah, yep, yup, sure, go ahead, do it, do that, go on, no, nope, nah, ja, nein, oui, non, sí,
    vale, sim, não, да, нет, давай, نعم, لا, हाँ, नहीं, 是, 对, 不, 可以, はい, いいえ, 네, 아니요
"""
# Alone these may be either. Beside thanks they close the subject.
_ACKNOWLEDGEMENTS = """
    ok, okay, k, alright, fine, good, great, cool, nice, perfect, awesome, sounds good, got it, right, hm,
    hmm, oh, ah, gut, super, alles klar, d'accord, parfait, perfecto, genial, хорошо, ок, 好, 嗯, 行, 明白,
    收到, 了解
"""
_PADDING = """
    please, so much, very much, a lot, again, there, that's, all, and, then, too, today, doing, dir, schön,
    beaucoup, muchas, muito, mille, большое, 你, 的, 了, 啦, 啊, 呀, 吧, ございます, なさい, 하세요, ครับ,
    ค่ะ
"""
_LONGEST = 60
_LAUGHTER, _DRAWN_OUT = re.compile(r"\b(ha|he|ja|ха)\1+h?\b"), re.compile(r"(\w)\1{2,}")


def plain(text: str) -> str:
    """Words with no case, accents, apostrophes or punctuation."""
    if text.isascii():
        return " ".join(words(text.replace("'", "")))
    bare = re.sub("[\u0300-\u036f\ufe0f'’]", "", unicodedata.normalize("NFKD", text.casefold()))
    return " ".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in bare).split())


@cache
def _phrases() -> dict[str, str]:
    lists = {
        "padding": _PADDING,
        "noted": _ACKNOWLEDGEMENTS,
        "pleasantry": _PLEASANTRIES,
        "reply": _DECISIONS,
    }
    return {plain(phrase): kind for kind, phrases in lists.items() for phrase in phrases.split(",")}


@cache
def _first_words() -> frozenset[str]:
    return frozenset(phrase.partition(" ")[0] for phrase in _phrases())


def kind(text: str) -> Literal["pleasantry", "reply"] | None:
    """None for a message that says anything more. A "reply" means something only in its conversation."""
    if len(text) > _LONGEST:
        return None
    # "Heyyy" is "hey", and "hahaha" is "ha".
    rest = _LAUGHTER.sub("ha", _DRAWN_OUT.sub(r"\1", plain(text)))
    if rest.isascii() and rest and rest.partition(" ")[0] not in _first_words():
        return None
    found, phrases = set(), _phrases()
    while rest:
        # A phrase ends where a word does, except in scripts that are written without spaces.
        ends = (n for n in range(len(rest), 0, -1) if rest[n : n + 1] in " " or rest[n] >= "\u0e00")
        if not (end := next((n for n in ends if rest[:n] in phrases), 0)):
            return None
        found.add(phrases[rest[:end]])
        rest = rest[end:].lstrip()
    if found == {"padding"}:
        return None
    # With no words at all it is a bare "?" or a thumbs-up.
    return "pleasantry" if "pleasantry" in found and "reply" not in found else "reply"


def decides(text: str) -> bool:
    """Whether a message has a yes or a no in it, as "Lovely, go ahead" does."""
    padded = f" {plain(text[:200])} "
    return any(f" {phrase} " in padded for phrase, kind in _phrases().items() if kind == "reply")
