"""Reduces a word to a form that its inflections share.

Stems are stored, so they must not depend on the version of snowballstemmer. For our five languages, the
versions that pyproject.toml allows differ in two English rules, both added in 3.1: "inter" is a prefix that
no suffix rule may reach into, and "skis" is "ski". This module keeps both cases from the library, and gives
the stems of 3.1 and later. Compare a new version's tables before allowing it.
"""

from __future__ import annotations

from functools import cache, lru_cache
from importlib import import_module
from typing import Any

# Loads every language, so that no thread is importing one at a fork. Lambda's bundle loads each on demand.
import snowballstemmer

_IRREGULAR = """
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
    child:children,kid,kids choose:chose,chosen come:came draw:drew,drawn drink:drank,drunk
    drive:drove,driven eat:ate,eaten fall:fell,fallen father:dad feed:fed feel:felt fight:fought find:found
    fly:flew,flown foot:feet forget:forgot,forgotten give:gave,given grow:grew,grown hear:heard hold:held
    keep:kept know:knew,known lead:led learn:learnt leave:left lend:lent lose:lost make:made mean:meant
    meet:met mother:mom,mum pay:paid ride:rode,ridden run:ran say:said see:saw,seen sell:sold send:sent
    shoot:shot sing:sang,sung sit:sat sleep:slept speak:spoke,spoken spend:spent steal:stole,stolen
    swim:swam take:took,taken teach:taught tell:told think:thought throw:threw,thrown tooth:teeth
    wake:woke wear:wore,worn win:won woman:women write:wrote,written favorite:favourite,fave,fav
    color:colour
"""
_BASE_FORMS = {
    form: base for base, forms in (row.split(":") for row in _IRREGULAR.split()) for form in forms.split(",")
}
_LONGEST_STEMMED = 40
_PREFIX = "inter"


def _language(letter: str) -> str | None:
    """The stemmer for a script. Latin letters do not tell their language, so they get English."""
    if "a" <= letter <= "z":
        return "english"
    if "\u0370" <= letter <= "\u03ff":
        return "greek"
    if "\u0400" <= letter <= "\u04ff":
        return "russian"
    if "\u0600" <= letter <= "\u06ff":
        return "arabic"
    if "\u0900" <= letter <= "\u097f":
        return "hindi"
    return None


def stem(word: str) -> str:
    """The stem of a case-folded word."""
    return _stem(word) if len(word) <= _LONGEST_STEMMED else word


def initial(word: str) -> str:
    """The first letter of an English word's stem, without the cost of stemming it."""
    return _BASE_FORMS.get(word, word)[0]


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if word.startswith(_PREFIX):
        # Every version treats "later" as such a prefix.
        stemmed = _snowball("english", "later" + word[len(_PREFIX) :])
        return _PREFIX[: len(stemmed)] + stemmed[len(_PREFIX) :]
    if word == "skis":
        return "ski"
    language = _language(word[0])
    return (_snowball(language, _BASE_FORMS.get(word, word)) or word) if language else word


def _snowball(language: str, word: str) -> str:
    # A stemmer keeps its word as state, so threads cannot share one.
    return str(_stemmer_class(language)().stemWord(word))


@cache
def _stemmer_class(language: str) -> Any:
    # By module, because snowballstemmer.stemmer() prefers PyStemmer, which has versions of its own.
    module = import_module(f"{snowballstemmer.__name__}.{language}_stemmer")
    return getattr(module, f"{language.title()}Stemmer")
