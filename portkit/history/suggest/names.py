"""Naming a cluster of files for the words that their paths share and other paths lack."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from portkit.history.suggest.traits import ChangedFile, words_of

_LONGEST_PHRASE = 4
_ENOUGH = 0.7
"""The share of a cluster that one phrase must stand for, or else a second is added."""
_LEAST = 0.2
"""A phrase must stand for this share of a cluster, and a second one have it of its uses there."""
_PART_OF_A_NAME = 0.7
"""How much a few words from a name count, beside the whole name."""


class Namer:
    """Finds the phrases that set some of a fork's changed files apart from the others."""

    def __init__(self, files: Sequence[ChangedFile]) -> None:
        self._phrases = {file: dict(_phrases(file.path)) for file in files}
        self._everywhere = self._weights(files)

    def phrases(self, files: Sequence[ChangedFile]) -> list[str]:
        """Return up to two phrases that together stand for most of the files."""
        chosen: list[str] = []
        left = list(files)
        while len(chosen) < 2 and _size(left) > _size(files) * (1 - _ENOUGH):
            used = {word for phrase in chosen for word in phrase.split()}
            scores = {
                phrase: weight**2 / self._everywhere[phrase] * (1 + phrase.count(" ") / 10)
                for phrase, weight in self._weights(left).items()
                if weight >= _LEAST * max(_size(files), self._everywhere[phrase] * bool(used))
                and used.isdisjoint(phrase.split())
                and not (used and len(used) + len(phrase.split()) >= _LONGEST_PHRASE)
            }
            if not scores:
                break
            chosen.append(max(sorted(scores), key=scores.__getitem__))
            left = [file for file in left if chosen[-1] not in self._phrases[file]]
        return chosen

    def _weights(self, files: Iterable[ChangedFile]) -> dict[str, float]:
        weights: dict[str, float] = defaultdict(float)
        for file in files:
            for phrase, share in self._phrases[file].items():
                weights[phrase] += share * _size([file])
        return weights


def _size(files: Iterable[ChangedFile]) -> float:
    return sum(math.sqrt(file.lines + 1) for file in files)


def _phrases(path: str) -> Iterator[tuple[str, float]]:
    """Yield the runs of words in the path's names, and then the whole names, which count more."""
    names = [words_of(part) for part in path.split("/")]
    for words in names:
        for start in range(len(words)):
            for end in range(start + 1, min(start + _LONGEST_PHRASE, len(words)) + 1):
                yield " ".join(words[start:end]), _PART_OF_A_NAME
    yield from ((" ".join(words), 1) for words in names if 0 < len(words) <= _LONGEST_PHRASE)
