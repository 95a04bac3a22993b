"""Reduces a word to a form that its inflections share."""

from __future__ import annotations

import sys
from functools import cache, lru_cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from typing import Any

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


@cache
def _stemmer_class(language: str) -> Any:
    # The package's __init__ imports all of its 30 and more languages, which a cold start would pay for.
    alias = f"{__name__}_snowball"
    installed = find_spec("snowballstemmer")
    if installed is None:
        raise ModuleNotFoundError("Memcroft needs snowballstemmer: pip install snowballstemmer")
    spec = ModuleSpec(alias, None, is_package=True)
    spec.submodule_search_locations = installed.submodule_search_locations
    sys.modules.setdefault(alias, module_from_spec(spec))
    return getattr(import_module(f"{alias}.{language}_stemmer"), f"{language.title()}Stemmer")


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
    language = _language(word[0])
    if language is None:
        return word
    # A stemmer keeps its word as state, so threads cannot share one.
    return str(_stemmer_class(language)().stemWord(_BASE_FORMS.get(word, word))) or word
