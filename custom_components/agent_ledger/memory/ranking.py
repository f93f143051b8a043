"""Scoring passages against a query.

Only passages that the caller may see take part, in the statistics too, so a score says
nothing about anyone else's memories. A query is never parsed as search syntax.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
import math
import re

import numpy as np
from numpy.typing import NDArray

from . import dates
from .catalogue import Catalogue, Mask, Rows, Scores
from .text import Analyser, Concept, fold

# BM25's constants, and the length in characters that counts as usual.
_K1, _B, _TYPICAL_TURN = 0.6, 0.45, 150
# What a match is worth, against 1 for the word itself in the passage itself.
_IN_COMPOUND, _ALL_PARTS, _ONE_PART, _NAME_IN_TURN = 0.75, 0.9, 0.5, 0.1
_NEXT, _ANSWER, _NEXT_BUT_ONE, _PREVIOUS, _PREVIOUS_BUT_ONE = 0.5, 0.8, 0.5, 0.35, 0.2
_EPISODE = 0.8
# What is added, against 1 for the best match by text.
_ON_THE_DAY, _MEANING = 0.1, 0.8
_MEANING_NEXT, _MEANING_PREVIOUS, _MEANING_EPISODE = 0.3, 0.2, 0.3
# Shares by which a score is raised, or for a question lowered.
_FACT, _SPEAKER, _DURING, _SOON_AFTER = 0.5, 1.0, 2.0, 1.0
_TELLS_WHEN, _TELLS_WHEN_ASKED, _OPENS, _ASKS = 0.1, 0.6, 0.2, 0.15
_LENGTH_POWER = 0.15
# A fact may correct the best one if it has this share of its score.
_RIVAL = 0.75
# Below this cosine, a passage needs a word in common with the query.
_UNRELATED = 0.25
_NEAREST, _SHORTLIST, _SAMPLE = 400, 200, 100
# Standard deviations of likeness that are worth all of `_MEANING`.
_SPREADS = 3
_WEEK = 7 * 86_400


def named_speakers(
    catalogue: Catalogue, owners: Sequence[str], query: str
) -> dict[int, str]:
    """Return the speakers whose label, or its first word, is in a query."""
    words = set(re.findall(r"\w+", fold(query)))
    return {
        code: first
        for (owner, label), code in catalogue.speakers.items()
        if owner in owners and (first := fold(label).partition(" ")[0]) in words
    }


class Ranking:
    """One query, by one caller."""

    def __init__(
        self,
        catalogue: Catalogue,
        analyser: Analyser,
        owners: Sequence[str],
        query: str,
        now: datetime,
    ) -> None:
        self._all = catalogue
        self._visible = catalogue.visible(owners, now.timestamp())
        self._count = int(np.count_nonzero(self._visible))
        self._concepts = analyser.concepts(query)
        self._speakers = named_speakers(catalogue, owners, query)
        self._names = set(analyser.terms(" ".join(self._speakers.values())))
        self._periods = dates.periods(query, now)
        self._asks_when = dates.asks_when(query)
        # One bit for each concept that a passage holds.
        self._matched = np.zeros(len(catalogue.id), np.uint64)

    def best(self, limit: int, vector: bytes | None) -> dict[int, float]:
        """Return the IDs of the best passages, best first, with their scores."""
        if not self._count:
            return {}
        scores = self._by_text()
        if (top := scores.max()) > 0:
            scores /= top
        boost = self._boost(scores)
        if vector is not None:
            scores += self._by_meaning(vector, _top(scores * boost, _SHORTLIST))
        scores *= boost
        rows = self._results(scores, limit + _SHORTLIST // 10)
        values = scores[rows].tolist()
        rows = self._corrections_first(rows, scores[rows])
        return dict(zip(self._all.id[rows[:limit]].tolist(), values, strict=False))

    def _results(self, scores: Scores, count: int) -> Rows:
        """Return the best rows. A long fact or turn has only its best passage there."""
        wanted = count
        while True:
            rows = _top(scores, wanted)
            _, firsts = np.unique(self._all.result[rows], return_index=True)
            if len(firsts) >= count or len(rows) < wanted:
                return rows[np.sort(firsts)[:count]]
            wanted *= 8

    def _by_text(self) -> Scores:
        """Score with BM25, letting a turn borrow the words of those around it."""
        catalogue = self._all
        scores = self._zeros()
        episodes = np.zeros(catalogue.episodes, np.float32)
        episode_count = _distinct(catalogue.episode[self._visible])
        for bit, concept in enumerate(self._concepts):
            strength = self._strength(concept)
            rows = np.flatnonzero(strength > 0)
            if not len(rows):
                continue
            self._matched[rows] |= np.uint64(1 << bit)
            rarity = _rarity(len(rows), self._count)
            turns = rows[catalogue.is_turn[rows]]
            if concept.term in self._names:
                # In a conversation, a name is mostly said to that person.
                strength[turns] *= _NAME_IN_TURN
            else:
                present = np.zeros_like(episodes)
                np.add.at(present, catalogue.episode[rows], strength[rows])
                episodes += (
                    concept.weight
                    * present
                    / (present + 1)
                    * _rarity(int(np.count_nonzero(present)), episode_count)
                )
                self._lend(strength, turns)
            scores += strength * np.float32(concept.weight * rarity)
        context = episodes.take(catalogue.episode) * np.float32(_EPISODE)
        scores += context * (catalogue.is_turn | (scores > 0))
        scores *= self._visible
        return scores

    def _zeros(self) -> Scores:
        return np.zeros(len(self._all.id), np.float32)

    def _strength(self, concept: Concept) -> Scores:
        """Return how strongly each passage holds a concept: about 1, or 0."""
        strength = self._zeros()
        for weight, occurrences in self._readings(concept):
            rows, times = np.unique(
                occurrences[self._visible[occurrences]], return_counts=True
            )
            # Brevity must not favour a fact over its correction.
            length = np.where(
                self._all.is_turn[rows], self._all.length[rows] / _TYPICAL_TURN, 1
            )
            damping = _K1 * (1 - _B + _B * length)
            held = weight * times * (_K1 + 1) / (times + damping)
            strength[rows] = np.maximum(strength[rows], held)
        return strength

    def _readings(self, concept: Concept) -> Iterator[tuple[float, Rows]]:
        catalogue = self._all
        yield 1.0, (exact := catalogue.holding(concept.term))
        for start in concept.compounds:
            if len(rows := catalogue.holding_longer(start)):
                yield _IN_COMPOUND, rows
        if self._visible[exact].any():
            return
        for parts in concept.splits:
            found = [catalogue.holding(p) for p in parts if catalogue.knows(p)]
            found = [rows for rows in found if self._visible[rows].any()]
            if len(found) == len(parts):
                yield _ALL_PARTS, np.intersect1d(found[0], found[1])
            for rows in found:
                yield _ONE_PART, rows

    def _lend(self, strength: Scores, turns: Rows) -> None:
        """Let the turns around those that hold a concept hold it too, more weakly."""
        after, before = self._all.after, self._all.before
        held = strength[turns]
        for rows, share in (
            (after[turns], np.where(self._all.asks[turns], _ANSWER, _NEXT)),
            (after[after[turns]], _NEXT_BUT_ONE),
            (before[turns], _PREVIOUS),
            (before[before[turns]], _PREVIOUS_BUT_ONE),
        ):
            strength[rows] = np.maximum(strength[rows], held * share)

    def _boost(self, scores: Scores) -> Scores:
        """Weigh by who spoke, when, and how. The right day is worth a score alone."""
        catalogue = self._all
        boost: Scores = (catalogue.length.clip(20, 400) / _TYPICAL_TURN) ** np.float32(
            _LENGTH_POWER
        )
        boost *= 1 - np.float32(_ASKS) * catalogue.asks
        boost *= 1 + np.float32(_OPENS) * (catalogue.before == 0)
        boost[~catalogue.is_turn] = 1
        boost[catalogue.is_fact] = 1 + _FACT
        boost *= 1 + np.float32(
            _TELLS_WHEN_ASKED if self._asks_when else _TELLS_WHEN
        ) * (catalogue.tells_when & (catalogue.is_turn | self._asks_when))
        if self._speakers:
            theirs = np.isin(catalogue.speaker, list(self._speakers))
            boost *= 1 + np.float32(_SPEAKER) * (theirs | ~catalogue.is_turn)
        if self._periods:
            during = self._within(0)
            scores += np.float32(_ON_THE_DAY) * during
            # People tell of things some days after they happen.
            boost *= np.where(
                during, 1 + _DURING, 1 + _SOON_AFTER * self._within(_WEEK)
            )
        return boost

    def _within(self, slack: float) -> Mask:
        at = self._all.at
        inside = [(at >= start) & (at < end + slack) for start, end in self._periods]
        return np.asarray(self._visible & np.any(inside, axis=0))

    def _by_meaning(self, vector: bytes, shortlist: Rows) -> Scores:
        """Score by likeness of vectors, on a scale that suits any model."""
        catalogue = self._all
        nearest = catalogue.nearest(vector, self._visible, _NEAREST)
        rows, cosines = catalogue.cosines(vector, np.union1d(nearest, shortlist))
        scores = self._zeros()
        if not len(rows):
            return scores
        # Likeness counts from that of the also-rans, which differs between models.
        floor = float(np.percentile(cosines, 80 if len(rows) > 50 else 50))
        floor = floor if len(rows) > 2 else 0
        # It is measured in the spread of all passages, so the best of a poor lot counts
        # for less than one that stands out.
        everything = np.flatnonzero(self._visible)
        _, usual = catalogue.cosines(vector, everything[:: self._count // _SAMPLE + 1])
        spread = float(usual.std()) if len(usual) else 0
        unit = max(_SPREADS * spread, float(cosines.max() - floor) / 2, 0.05)
        scores[rows] = (cosines - floor).clip(min=0) / unit
        unrelated = (cosines < _UNRELATED) & ~np.isin(rows, shortlist)
        if cosines.max() >= _UNRELATED:
            # Talk wanders, so a turn is never much like a question that it answers.
            unrelated &= ~catalogue.is_turn[rows]
        scores[rows[unrelated]] = 0
        turns = rows[catalogue.is_turn[rows]]
        own = scores[turns]
        scores[catalogue.after[turns]] += own * _MEANING_NEXT
        scores[catalogue.before[turns]] += own * _MEANING_PREVIOUS
        episodes = np.zeros(catalogue.episodes, np.float32)
        np.maximum.at(episodes, catalogue.episode[turns], own * _MEANING_EPISODE)
        scores += episodes.take(catalogue.episode)
        return scores * self._visible * np.float32(_MEANING)

    def _corrections_first(self, rows: Rows, scores: Scores) -> Rows:
        """Order facts that match as the best one does by age, newest first."""
        facts = np.flatnonzero(self._all.is_fact[rows] & (self._matched[rows] > 0))
        if len(facts):
            matched = self._matched[rows[facts]]
            places = facts[
                (matched == matched[0]) & (scores[facts] >= _RIVAL * scores[facts[0]])
            ]
            rivals = rows[places]
            rows[places] = rivals[np.lexsort((-rivals, -self._all.at[rivals]))]
        return rows


def _distinct(codes: NDArray[np.int32]) -> int:
    return int(np.count_nonzero(np.bincount(codes)))


def _rarity(holding: float, among: int) -> float:
    return math.log(1 + (among - holding + 0.5) / (holding + 0.5))


def _top(scores: Scores, count: int) -> Rows:
    """Return the rows that score highest, and above 0. The newer of equals wins."""
    rows = np.flatnonzero(scores > 0)
    if len(rows) > count:
        held = scores[rows]
        rows = rows[held >= np.partition(held, -count)[-count]]
    order: Rows = np.lexsort((-rows, -scores[rows]))
    return rows[order[:count]]


def without_speakers(catalogue: Catalogue, owners: Sequence[str], query: str) -> str:
    """Drop the names of speakers, which would otherwise dominate a query's vector."""
    names = set(named_speakers(catalogue, owners, query).values())
    return re.sub(
        r"(\w+)(?:['\u2019]s)?", lambda m: "" if fold(m[1]) in names else m[0], query
    )
