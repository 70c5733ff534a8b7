"""Recognising a branch that `apply` built, and which module holds each commit on it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from portkit.commit_message import BASE_HEADER, SOURCE_TRAILER
from portkit.git.commits import commit_header, load_commits, person
from portkit.git.graph import has_ref_without, is_ancestor
from portkit.git.log import commits_saying
from portkit.git.object_reader import MissingObjectError
from portkit.git.repo import Repo
from portkit.model import Commit, subject_of
from portkit.modules.commits import ModuleCommit, digest
from portkit.modules.stamps import read_stamps
from portkit.modules.trailers import SourceTrailer, module_of, source_of
from portkit_runtime._format.manifest import Module

_MOST_UNNAMED = 200
"""How many commits in a row with no trailer are looked through, in a side or below a series."""


def line_parent(repo: Repo, commit: Commit) -> str | None:
    """The parent that a branch's series goes on in: usually the first.

    It is the second if that has the merge's tree, and either leads straight to the first or is a
    series that the first lacks, as when a move is landed.
    """
    side = _same_tree_parent(repo, commit)
    if side and side != commit.parents[0]:
        oid: str | None = side
        for _ in range(_MOST_UNNAMED):
            if oid == commit.parents[0]:
                return side
            if oid is None or (found := repo.objects.find(oid)) is None:
                break
            part = repo.objects.parse_commit(oid, found[2])
            if source_of(part.message):
                return commit.parents[0] if is_ancestor(repo, oid, commit.parents[0]) else side
            oid = _same_tree_parent(repo, part)
    return next(iter(commit.parents), None)


def _same_tree_parent(repo: Repo, commit: Commit) -> str | None:
    """The second parent if it has the commit's tree, or else the first."""
    with suppress(MissingObjectError):
        if len(commit.parents) == 2 and repo.objects.tree_of(commit.parents[1]) == commit.tree:
            return commit.parents[1]
    return next(iter(commit.parents), None)


def branch_line(repo: Repo, tip: str) -> Iterator[Commit]:
    """Yield a branch's commits from `tip` back, each the `line_parent` of the one before."""
    oid: str | None = tip
    with suppress(MissingObjectError):  # The edge of a shallow clone.
        while oid:
            yield (commit := repo.objects.commit(oid))
            oid = line_parent(repo, commit)


def applied_commits(repo: Repo, tip: str, patience: int = 2000) -> list[Commit]:
    """The line of commits from the branch's first module commit on, oldest first.

    The walk ends at a base that a commit names, so module commits that upstream has merged do not
    count. It gives up after `patience` commits in a row that name no module.
    """
    commits: list[Commit] = []
    bases: set[str] = set()
    found = 0
    for commit in branch_line(repo, tip):
        if commit.oid[:12] in bases or len(commits) - found >= patience:
            break
        commits.append(commit)
        if commit.parents and module_of(commit.message):
            found = len(commits)
            bases |= named_bases(repo, commit)
    return commits[:found][::-1]


def moved_below(repo: Repo, first: Commit) -> list[Commit]:
    """The commits that a rebase left between the base and the `first` module commit, oldest first.

    They are the branch's own, and not a newer upstream, if whoever rebased committed them too, and
    no other ref has them.
    """
    bases = named_bases(repo, first)
    below: list[Commit] = []
    for commit in islice(branch_line(repo, first.parents[0]), _MOST_UNNAMED) if bases else ():
        if commit.oid[:12] in bases:
            return [] if below and has_ref_without(repo, below[0].oid, first.oid) else below
        if len(commit.parents) != 1 or person(commit.committer) != person(first.committer):
            break
        below.insert(0, commit)
    return []


def sits_on_its_base(repo: Repo, commits: Sequence[Commit]) -> bool:
    """Whether the first commit's parent is the base that it names. A rebase or pick breaks that."""
    return bool(commits) and commits[0].parents[0][:12] in named_bases(repo, commits[0])


def named_bases(repo: Repo, commit: Commit) -> set[str]:
    """The short id of the upstream commit that `apply` built a commit on; none for other commits.

    A rebase or a pick drops the header that names it. The commits that this one may have been made
    from then answer, and those can be on several bases.
    """
    source = source_of(commit.message)
    if source is None:
        return set()
    if base := source.base or commit_header(repo, commit.oid, BASE_HEADER):
        return {base}
    return repo.shared(_Originals).bases(commit)


class _Originals:
    """The bases of the commits that `apply` made and that refs or reflogs still hold."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._bases: dict[SourceTrailer | None, set[str]] | None = None

    def bases(self, copy: Commit) -> set[str]:
        """Return those of the commits with the trailer of `copy`."""
        if self._bases is None:
            self._bases = {}
            oids = commits_saying(self._repo, f"{SOURCE_TRAILER}: ", copy.oid)
            for commit in load_commits(self._repo, oids):
                if base := commit_header(self._repo, commit.oid, BASE_HEADER):
                    self._bases.setdefault(source_of(commit.message), set()).add(base)
        return self._bases.get(source_of(copy.message), set())


class ModuleFinder:
    """Finds the module that was written from a commit, even after a rebase."""

    def __init__(self, modules: Iterable[tuple[Module, list[ModuleCommit]]]) -> None:
        self._by_origin: dict[str, str] = {}
        self._by_author: dict[tuple[str | None, str], list[str]] = {}
        for module, stored_commits in modules:
            for stored in stored_commits:
                if stored.mail.origin:
                    self._by_origin.setdefault(stored.mail.origin, module.name)
                    key = stored.mail.author, stored.subject
                    self._by_author.setdefault(key, []).append(module.name)

    def take(self, oid: str | None, author: str | None, message: str) -> str | None:
        """The module written from this commit, if any.

        Each patch is matched once only, because two commits may share author, date and subject.
        """
        twins = self._by_author.get((author, subject_of(message)), [])
        name = self._by_origin.get(oid or "") or next(iter(twins), None)
        if name in twins:
            twins.remove(name)
        return name


def is_current(
    module: Module,
    stored_commits: list[ModuleCommit],
    sources: Iterable[SourceTrailer],
    history: set[str],
) -> bool:
    """Whether the folder's module is the one on a branch, or was refreshed from that branch.

    `history` holds the commits that are, or once were, on the branch.
    """
    now = digest(stored_commits)
    tips = tuple(tip for tip, written in read_stamps(module) if written == now)
    refreshed = bool(tips) and any(oid.startswith(tips) for oid in history)
    return refreshed or any(source.digest == now for source in sources)
