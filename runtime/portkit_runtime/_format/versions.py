"""PEP 440 version ranges. `packaging` is too slow to import at start-up, and may be absent."""

from __future__ import annotations

import re
from typing import NamedTuple

from portkit_runtime._format.errors import PatchError

_VERSION = (
    r"(?a)v?(?:(\d{1,99})!)?(\d{1,99}(?:\.\d{1,99})*)"
    r"(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d{0,99}))?"
    r"(?:-(\d{1,99})|[-_.]?(post|rev|r)[-_.]?(\d{0,99}))?"
    r"(?:[-_.]?(dev)[-_.]?(\d{0,99}))?"
    r"(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?"
)
_OPERATORS = ("===", "==", "~=", "!=", "<=", ">=", "<", ">")
_LAST = float("inf")


class Version(NamedTuple):
    """A version, with its fields in the order that versions sort by."""

    epoch: int
    release: tuple[int, ...]
    """Without trailing zeros."""
    pre: tuple[float, int]
    post: int
    dev: float
    local: str


ZERO = Version(0, (), (_LAST, 0), -1, _LAST, "")


def parse(text: str) -> Version | None:
    match = re.fullmatch(_VERSION, text.strip().lower())
    if match is None:
        return None
    epoch, numbers, phase, pre, bare_post, post_word, post, dev_word, dev, local = match.groups()
    post_number = int(bare_post or post or 0) if bare_post or post_word else -1
    stage: tuple[float, int] = (-1 if dev_word and post_number < 0 else _LAST, 0)
    if phase:
        stage = ({"a": 0, "b": 1}.get(phase[0], 2), int(pre or 0))
    return Version(
        int(epoch or 0),
        _release(numbers),
        stage,
        post_number,
        int(dev or 0) if dev_word else _LAST,
        re.sub("[-_]", ".", local or ""),
    )


def _release(numbers: str) -> tuple[int, ...]:
    release = [int(number) for number in numbers.split(".")]
    while release and not release[-1]:
        release.pop()
    return tuple(release)


def allows(specifiers: str, version: Version) -> bool:
    """Whether `version` is in the range. Pre-releases count, and every clause is validated."""
    verdicts = [_holds(clause, version) for clause in specifiers.split(",") if clause.strip()]
    return all(verdicts)


def _holds(clause: str, version: Version) -> bool:
    operator = next(filter(clause.strip().startswith, _OPERATORS), "")
    text = clause.strip().removeprefix(operator).strip()
    wildcard = text.endswith(".*") and operator in ("==", "!=")
    bound = parse(text.removesuffix(".*") if wildcard else text)
    numbers = text.rpartition("!")[2].lstrip("vV")
    length = numbers.removesuffix(numbers.lstrip("0123456789.")).rstrip(".").count(".") + 1
    if not operator or bound is None or (operator == "~=" and length < 2):
        raise PatchError(
            f"`versions` has {clause.strip()!r}, which is not a version range",
            'Write it as pip would take it, such as ">=0.9,<0.11".',
        )
    public = version._replace(local=bound.local and version.local)
    if operator == "~=":
        return public >= bound and _starts_with(version, bound, length - 1)
    if operator in ("==", "===", "!="):
        equal = _starts_with(version, bound, length) if wildcard else public == bound
        return equal != (operator == "!=")
    if operator == "<":
        # `<2` does not let in 2's own pre-releases.
        if (bound.pre[0], bound.dev) == (_LAST, _LAST):
            bound = bound._replace(pre=bound.pre if bound.post >= 0 else (-1, 0), dev=0)
        return public < bound
    if operator == ">":
        # Nor does `>2` let in 2's own post-releases.
        plain = (bound.post, bound.dev) == (-1, _LAST)
        return public[:3] > bound[:3] if plain else public > bound
    return public <= bound if operator == "<=" else public >= bound


def _starts_with(version: Version, bound: Version, length: int) -> bool:
    padding = (0,) * length
    same = (version.release + padding)[:length] == (bound.release + padding)[:length]
    return same and version.epoch == bound.epoch
