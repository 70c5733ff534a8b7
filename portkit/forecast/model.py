"""A forecast: a grid of changes against upstream refs. Its JSON is these fields, by name."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from portkit.conflicts.excerpts import Sides
from portkit.model import Finding, Resolution
from portkit.text import plural

Verdict = Literal["clean", "conflict", "upstream", "broken"]


@dataclass
class Cell:
    """One change on one ref."""

    change: str
    """A module's name, `pr-N`, or a commit's id."""
    onto: str
    verdict: Verdict
    files: list[str] = field(default_factory=list)
    first_bad: str | None = None
    first_bad_subject: str | None = None
    subject: str = ""
    position: int = 0
    """The change's place in the series, which orders the rows when shards are merged."""
    blocked_by: list[str] = field(default_factory=list)
    """The conflicting modules that this one requires."""
    messages: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    sides: list[Sides] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """What the checks could not look at."""
    resolved: list[Resolution] = field(default_factory=list)
    """Conflicts that a resolver or a remembered resolution settled."""
    hunks: int = 0
    """How many places a person must settle in its conflicts."""

    @property
    def word(self) -> str:
        """The verdict for a reader, for whom `clean` means that git merged it and checks passed."""
        if self.findings and not self.is_trouble:
            return "warned"
        if self.verdict == "clean" and (self.unchecked or self.resolved):
            return "unchecked" if self.unchecked else "resolved"
        return self.verdict

    @property
    def conflicted(self) -> list[str]:
        """The files that are in trouble without a finding to say so."""
        return self.files if self.verdict == "conflict" or not self.findings else []

    @property
    def is_quiet(self) -> bool:
        """Whether the verdict says all that there is to say."""
        return self.word in ("clean", "upstream")

    @property
    def remarks(self) -> list[str]:
        settled = [f"{item.path} resolved by {item.by}" for item in self.resolved]
        return [*self.unchecked, *settled, *self.messages]

    @property
    def is_trouble(self) -> bool:
        return self.verdict in ("conflict", "broken")


@dataclass
class Ref:
    """An upstream ref as the user named it, and its commit."""

    name: str
    onto: str


@dataclass
class JobSize:
    """What a person would have to settle to move to one upstream commit."""

    onto: str
    files: int = 0
    hunks: int = 0
    """This and `files` are of the one stop that `--at-once` makes."""
    stops: int = 0
    """Of a stepwise port, if each conflict goes the way that the forecast guesses."""

    @property
    def summary(self) -> str:
        if not self.stops and not self.files:
            return "no conflict to resolve"
        stepwise = f"about {plural(self.stops, 'stop')}" if self.stops else "no stop"
        if not self.files:
            return f"{stepwise} step by step, and no file to resolve with --at-once"
        conflicts = f"{plural(self.hunks, 'hunk')} in {plural(self.files, 'file')}"
        return f"{conflicts} at one stop with --at-once, or {stepwise} step by step"


@dataclass
class Forecast:
    """The verdict of each change on each ref."""

    results: list[Cell]
    refs: list[Ref] = field(default_factory=list)
    pin: str | None = None
    """The newest upstream commit on which every change is good, if asked for and found."""
    warnings: list[str] = field(default_factory=list)
    sizes: list[JobSize] = field(default_factory=list)
    """One for each of the refs' commits."""

    @property
    def jobs(self) -> list[tuple[Ref, JobSize]]:
        """Each ref with the size of its job, or nothing if no ref has a conflict."""
        sizes = {size.onto: size for size in self.sizes}
        if not any(size.files or size.stops for size in self.sizes):
            return []
        return [(ref, sizes[ref.onto]) for ref in self.refs if ref.onto in sizes]

    @property
    def trouble(self) -> list[Cell]:
        return [cell for cell in self.results if cell.is_trouble]

    @property
    def tally(self) -> dict[str, int]:
        """How many cells show each word, the worst first."""
        words = [cell.word for cell in self.results]
        order = "conflict", "broken", "warned", "unchecked", "resolved", "upstream", "clean"
        return {word: words.count(word) for word in order if word in words}
