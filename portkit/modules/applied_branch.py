"""Recognising a branch that `apply` built, and which module holds each commit on it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from portkit.git.objects import MissingObjectError
from portkit.git.repo import Repo
from portkit.model import Commit, subject_of
from portkit.modules.commits import ModuleCommit, digest
from portkit.modules.trailers import SourceTrailer, module_of, source_of
from portkit_runtime._format.manifest import Module


def applied_commits(repo: Repo, tip: str, patience: int = 2000) -> list[Commit]:
    """The first-parent commits from the branch's first module commit on, oldest first.

    The walk ends at a base that a commit names, so module commits that upstream has merged do not
    count. It gives up after `patience` commits in a row that name no module.
    """
    commits: list[Commit] = []
    bases: set[str] = set()
    found = 0
    oid: str | None = tip
    while oid and oid[:12] not in bases and len(commits) - found < patience:
        try:
            commits.append(commit := repo.objects.commit(oid))
        except MissingObjectError:  # The edge of a shallow clone.
            break
        oid = commit.parents[0] if commit.parents else None
        if oid and module_of(commit.message):
            found = len(commits)
            if source := source_of(commit.message):
                bases.add(source.base)
    return commits[:found][::-1]


def sits_on_its_base(commits: Sequence[Commit]) -> bool:
    """Whether the first commit's parent is the base that it names. A rebase or pick breaks that."""
    source = source_of(commits[0].message) if commits else None
    return source is not None and commits[0].parents[0].startswith(source.base)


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
    tip, _, written = module.refreshed.partition(" ")
    refreshed = written == now and any(oid.startswith(tip) for oid in history)
    return refreshed or any(source.digest == now for source in sources)
