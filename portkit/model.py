"""The values that pass between reading changes, replaying them and reporting on them.

Text that comes from git (paths, messages, names) is UTF-8 decoded with `surrogateescape`, so any
bytes survive a round trip. Object ids are full hexadecimal strings.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Kind = Literal["vendor", "merge", "sync", "reverted", "upstream", "empty", "excluded"]
Cause = Literal["plain-merge", "landed", "resolved-away", "duplicate"]
"""A merge with no change of its own; a change skipped because upstream landed another version; a
change of which the resolution of an `--at-once` stop left nothing; one that an earlier change
has made."""
Status = Literal["ok", "ported", "checks-failed", "conflict"]
CheckOutcome = Literal["passed", "warned", "failed", "unavailable", "skipped"]
ResolveMode = bool | Literal["safe"]
"""Which resolvers to try: none, all, or only those that are rarely wrong."""

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the total (0 when unknown)."""


def no_progress(stage: str, done: int, total: int) -> None:
    """Ignore a progress report."""


class Entry(NamedTuple):
    """What a tree holds under one name. The mode is git's: 100644, 120000, 40000 and so on."""

    mode: str
    oid: str

    @property
    def is_tree(self) -> bool:
        return self.mode == "40000"

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class Edit(NamedTuple):
    """One path's entry before and after; None where it is absent. A rename is two edits."""

    path: str
    old: Entry | None
    new: Entry | None


class Commit(NamedTuple):
    """A parsed commit. `author` and `committer` read `Name <email> seconds zone`."""

    oid: str
    tree: str
    parents: tuple[str, ...]
    author: str
    committer: str
    message: str

    @property
    def subject(self) -> str:
        return subject_of(self.message)


def subject_of(message: str) -> str:
    """Return the first paragraph on one line, as `git log --format=%s` does."""
    lines = []
    for line in message.lstrip("\n").split("\n"):
        if not line.strip():
            break
        lines.append(line.rstrip())
    return " ".join(lines)


@dataclass
class Change:
    """One future commit: the step from tree `base` to tree `tree`, or else a `recipe`."""

    message: str
    """As its author wrote it. The replay adds `trailers`, the cherry-pick line and a sign-off."""
    author: str | None
    """None stands for whoever runs the port, now."""
    base: str | None = None
    """A tree, where `Result.base` is a commit."""
    tree: str | None = None
    recipe: dict[str, Any] | None = None
    """JSON data for `replay.recipes`: an edit worked out against the target, such as a rule."""
    picked_from: str | None = None
    """The commit to name in `(cherry picked from commit ...)`."""
    parent: str | None = None
    """The commit that the change was made on, when known; conflicts are explained from there."""
    trailers: list[str] = field(default_factory=list)
    edits: list[Edit] | None = None
    """The difference from `base` to `tree`, if already read. It only saves time."""
    diffs: list[Any] | None = None
    """The `FileDiff`s of a patch recipe, if already parsed. It only saves time."""


@dataclass
class Resolution:
    """A conflicted file that was settled: by `hand`, from `memory`, or by a named resolver."""

    path: str
    by: str
    diff: str = ""
    """From the file with git's markers to the settled file."""
    note: str | None = None
    """What a reviewer must know, such as that an edit was dropped."""


@dataclass
class Record:
    """What became of one source commit, pull request or piece of a module."""

    source: str | None
    subject: str
    kind: Kind = "vendor"
    reason: str | None = None
    """Why it was left out, for people. Code reads `kind` and `cause`."""
    module: str | None = None
    pull_request: int | None = None
    sources: list[str] = field(default_factory=list)
    """The commits it was made from, when there are several."""
    change: Change | None = None
    """What to replay; None for anything left out."""
    tree: str | None = None
    """The branch's tree after this change, once replayed."""
    ported: str | None = None
    resolved: list[Resolution] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Clean-ups folded into the commit, and anything else its reviewer should know."""
    cause: Cause | None = None


@dataclass
class ConflictFile:
    """A path that did not merge, with its three index stages."""

    path: str
    base: Entry | None = None
    ours: Entry | None = None
    """The target's side."""
    theirs: Entry | None = None
    """The change's side."""


@dataclass
class Merge:
    """A change merged into a tree. Conflicted files hold their markers in `tree`."""

    tree: str
    files: list[ConflictFile] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    """Why it conflicts. A conflict may have messages and no files."""
    clean: bool = True
    resolved: list[Resolution] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """The hunks of a patch whose place was not certain."""

    @property
    def remarks(self) -> list[str]:
        """The messages, less those that only say that a file's lines conflict."""
        return [text for text in self.messages if not text.startswith("CONFLICT (content)")]


@dataclass
class Culprit:
    """An upstream commit behind a conflict."""

    commit: str
    subject: str
    role: Literal["touched", "landed", "unblocks"] = "touched"
    """It touched the same lines, landed another version of the change, or is missing before it."""
    paths: list[str] = field(default_factory=list)


@dataclass
class Conflict:
    """Where a replay stopped."""

    index: int
    """Of the record in `Result.commits`."""
    merge: Merge
    onto_tree: str
    """The tree that the change was merged into."""
    worktree: str | None = None
    culprits: list[Culprit] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    skip_loses: list[str] = field(default_factory=list)
    """The files in which skipping would also lose edits that merged cleanly."""
    at_once: bool = False
    """Whether it is the merge of all the changes; `index` is then the first that conflicts."""
    owners: dict[str, list[int]] = field(default_factory=dict)
    """With `at_once`, the indexes of the records that edit each conflicted file."""
    stops_ahead: int = 0
    """How many later changes would conflict too, if the vendor's side were taken each time."""


@dataclass
class Finding:
    """One thing that a check found wrong. `line` counts from 1, and is 0 for a whole file."""

    path: str
    line: int
    message: str
    commit: str | None = None
    module: str | None = None
    detail: str | None = None
    """Longer evidence, such as upstream's diff."""


@dataclass
class Check:
    """The outcome of one check."""

    name: str
    result: CheckOutcome
    reason: str | None = None
    findings: list[Finding] = field(default_factory=list)
    command: str | None = None
    """What ran, or its everyday equivalent, for the report."""
    required: bool = False
    output: str | None = None
    waived: list[Finding] = field(default_factory=list)

    @property
    def blocks(self) -> bool:
        """Whether this outcome fails the port."""
        return self.result == "failed" or (self.required and self.result == "unavailable")


@dataclass
class Result:
    """A plan, and then its outcome. The terminal, the JSON and the reports all render this.

    Reading sources or modules fills in the fields down to `modules`; the replay does the rest.
    """

    onto: str
    onto_name: str
    origin: str = ""
    """Where the changes come from, in the user's words: a fork's name, `PR 7`, `tag kunlun`."""
    base: str | None = None
    base_evidence: list[str] = field(default_factory=list)
    commits: list[Record] = field(default_factory=list)
    left_behind: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    """Said again at a conflict, such as that the fork needs `--consolidate`."""
    net_change: Change | None = None
    """For a fork with merges, whose commits may not add up to it: from `base` to its tip."""
    modules: list[str] = field(default_factory=list)
    """The folders of the selected modules, for the `hooks` check."""
    status: Status = "ok"
    branch: str | None = None
    head: str | None = None
    dry_run: bool = False
    conflict: Conflict | None = None
    checks: list[Check] = field(default_factory=list)
    only_checked: bool = False
    """Whether it comes from `check`, whose commits stand as they are."""
