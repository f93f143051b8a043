"""Cutting text into passages, and passages into terms.

Stored text and queries go through the same analysis. Raise `_VERSION` with any change
to it or to the cutting, and the index is rebuilt.
"""

from collections.abc import Iterator
from functools import lru_cache
import hashlib
import re
from typing import NamedTuple
import unicodedata

import Stemmer  # type: ignore[import-not-found]

from . import words

_VERSION = 1
_PASSAGE = 900
_BREAKS = ("\n#", "\n\n", ". ", "。", "\n", " ")
_LONGEST_WORD = 64
_MOST_CONCEPTS = 48
# Marks a term that is spelled backwards, so that a range finds words by their ending.
_BACKWARDS = "¬"
_SHORTEST_COMPOUND = 6

# Thai, Lao, kana, Han and Hangul: spaces do not mark where their words end.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
# `\w` lacks the vowel signs of Indic scripts.
_WORD = re.compile(
    rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])+)"
)
# Accents, Hebrew and Arabic vowel points, soft hyphens and zero-width marks.
_MARKS = re.compile(
    "[\u0300-\u036f\u05b0-\u05c7\u064b-\u0652\u00ad\u200b-\u200d\ufeff]"
)
_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"}
)
_HYPHENATED = re.compile(r"\b([a-z]{1,12})-(?=([a-z]{1,12})\b)")
_IRREGULAR = {
    form: base
    for base, *forms in (entry.split(":") for entry in words.IRREGULAR_ENGLISH.split())
    for form in forms
}


class Concept(NamedTuple):
    """One word of a query."""

    term: str
    weight: float = 1.0
    # Beginnings of the terms of compounds that start or end with the word.
    compounds: tuple[str, ...] = ()
    # Ways to read the word itself as a compound.
    splits: tuple[tuple[str, str], ...] = ()


def digest(text: str) -> bytes:
    """Identify a text."""
    return hashlib.blake2b(text.encode(), digest_size=12).digest()


def passages(text: str) -> Iterator[str]:
    """Cut text at its strongest breaks. Joined, the pieces are the text again."""
    start = 0
    while len(text) - start > _PASSAGE:
        end = start + _PASSAGE
        for mark in _BREAKS:
            if (found := text.rfind(mark, start + _PASSAGE // 3, end)) >= 0:
                end = found + len(mark.rstrip("#"))
                break
        yield text[start:end]
        start = end
    yield text[start:]


def fold(text: str) -> str:
    """Drop case, accents and the differences between forms of one character."""
    if text.isascii():
        return text.lower()
    bare = _MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_LETTERS)


def _pairs(run: str) -> list[str]:
    return [run[i : i + 2] for i in range(len(run) - 1)]


class Analyser:
    """Analysis for the hub's language. A stemmer is for one thread at a time."""

    def __init__(self, language: str) -> None:
        language = language.partition("-")[0].lower()
        try:
            stemmer = Stemmer.Stemmer({"nb": "no"}.get(language, language), 0)
        except KeyError:
            stemmer = Stemmer.Stemmer("en", 0)
        irregular = _IRREGULAR if language == "en" else {}
        self.recipe = f"{_VERSION} {_PASSAGE} {language} {Stemmer.version()}"
        self._stem = lru_cache(4096)(
            lambda word: str(stemmer.stemWord(irregular.get(word, word))) or word
        )
        self._stop = {
            *words.STOP_WORDS.get(language, words.STOP_WORDS["en"]).split(),
            *words.STOP_CHARACTERS,
        }
        self._shortest_part = 3 if language in words.COMPOUNDING else 4

    def terms(self, text: str) -> list[str]:
        """Return what the index holds for a passage."""
        folded = fold(text)
        found: list[str] = []
        for run, word in _WORD.findall(folded):
            if run:
                found += [*run, *_pairs(run)]
                continue
            found.append(stem := self._stem(word[:_LONGEST_WORD]))
            if len(stem) >= _SHORTEST_COMPOUND and stem.isalpha():
                found.append(_BACKWARDS + stem[::-1])
        # "Wi-Fi" is also "wifi".
        return found + [self._stem(a + b) for a, b in _HYPHENATED.findall(folded)]

    def concepts(self, query: str) -> list[Concept]:
        """Return what a query asks for, without stop words unless it has no others."""
        folded = fold(query)
        # A capital inside a sentence makes a name of "Will" or "May".
        names = {fold(name) for name in re.findall(r"(?<=\w )[A-Z][a-z]{2,}", query)}
        stop = self._stop if query.istitle() else self._stop - names
        found: list[tuple[bool, Concept]] = []
        for run, word in _WORD.findall(folded):
            if word:
                found.append((word in stop, self._concept(word[:_LONGEST_WORD])))
            found += [(c in stop, Concept(c, 0.4)) for c in run]
            found += [(stop.issuperset(p), Concept(p)) for p in _pairs(run)]
        found += [
            (False, Concept(self._stem(a + b))) for a, b in _HYPHENATED.findall(folded)
        ]
        kept = [c for stopped, c in found if not stopped] or [c for _, c in found]
        return list({c.term: c for c in kept}.values())[:_MOST_CONCEPTS]

    def _concept(self, word: str) -> Concept:
        stem, shortest = self._stem(word), self._shortest_part
        if len(stem) < shortest or not stem.isalpha():
            return Concept(stem)
        return Concept(
            stem,
            compounds=(stem, _BACKWARDS + stem[::-1]),
            splits=tuple(
                (self._stem(word[:cut]), self._stem(word[cut:]))
                for cut in range(shortest, len(word) - shortest + 1)
            ),
        )
