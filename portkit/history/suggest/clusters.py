"""Joining changed files into a few clusters, the most alike first."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, count

from portkit.history.suggest.traits import ChangedFile, Trait, trait_vectors

Cluster = list[ChangedFile]

_ALIKE = 0.2
"""The mean cosine between the files of two clusters at which they are one feature."""
_RELATED = 0.08
"""That at which a small cluster joins another."""
_SMALL_SHARE = 0.005
"""A cluster with less of the changed lines is too small to stand alone."""
_MANY_FILES = 40


class _Clusters:
    """Numbered clusters, each with the mean of its files' unit vectors."""

    def __init__(self, units: Sequence[Cluster]) -> None:
        self._vectors = trait_vectors([file for unit in units for file in unit])
        for vector in self._vectors.values():
            length = math.hypot(*vector.values())
            vector.update({trait: value / length for trait, value in vector.items()})
        self._numbers = count()
        self._means: dict[int, dict[Trait, float]] = {}
        self.files: dict[int, Cluster] = {}
        for unit in units:
            self._add(unit)

    def _add(self, files: Cluster) -> int:
        number = next(self._numbers)
        mean: dict[Trait, float] = defaultdict(float)
        for file in files:
            for trait, value in self._vectors[file].items():
                mean[trait] += value / len(files)
        self.files[number], self._means[number] = files, dict(mean)
        return number

    def join(self, one: int, other: int) -> int:
        return self._add(self.files.pop(one) + self.files.pop(other))

    def likeness(self, one: int, other: int) -> float:
        left, right = self._means[one], self._means[other]
        return math.fsum(left[trait] * right[trait] for trait in left.keys() & right.keys())


def lines_in(files: Iterable[ChangedFile]) -> int:
    return sum(file.lines for file in files)


def cluster(units: Sequence[Cluster], fewest: int, most: int) -> tuple[list[Cluster], Cluster]:
    """Return the features, and the files of small changes that are like none of them.

    Together they are at most `most` clusters, and `fewest` or more if there are many files.
    """
    clusters = _Clusters(units)
    _join_alike(clusters, fewest if sum(map(len, units)) >= _MANY_FILES else 1)
    files = clusters.files
    small = sum(map(lines_in, units)) * _SMALL_SHARE
    strays: Cluster = []
    while len(files) > max(fewest, 1):
        smallest = min(files, key=lambda number: lines_in(files[number]))
        is_small = lines_in(files[smallest]) < small
        if not is_small and len(files) + bool(strays) <= most:
            break
        likeness, nearest = max(
            (clusters.likeness(smallest, other), other) for other in files if other != smallest
        )
        if likeness >= _RELATED:
            clusters.join(smallest, nearest)
        else:
            strays += files.pop(smallest)
    return list(files.values()), strays


def _join_alike(clusters: _Clusters, fewest: int) -> None:
    pairs: list[tuple[float, int, int]] = []

    def consider(one: int, other: int) -> None:
        if one != other and (likeness := clusters.likeness(one, other)) >= _ALIKE:
            heapq.heappush(pairs, (-likeness, one, other))

    for pair in combinations(clusters.files, 2):
        consider(*pair)
    while pairs and len(clusters.files) > fewest:
        _, one, other = heapq.heappop(pairs)
        if one in clusters.files and other in clusters.files:
            joined = clusters.join(one, other)
            for number in clusters.files:
                consider(joined, number)
