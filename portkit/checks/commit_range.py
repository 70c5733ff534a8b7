"""The range of commits under check, and the search for the one that brought a fault."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise

from portkit.git.commits import read_commits
from portkit.git.diff import renamed_from
from portkit.git.log import blame
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, lookup
from portkit.model import Commit, Edit, Finding

FaultTest = Callable[[str, str], bool]
"""Says whether a tree has the fault, given the file's path in that tree."""

_STEPS_BEFORE_BISECTING = 8


class CommitRange:
    """The commits from `base` to `head`: what they change, and which one brought a fault."""

    def __init__(
        self,
        repo: Repo,
        base: str,
        head: str,
        *,
        explain: bool = True,
        linear: bool = False,
        other_parents: Sequence[str] = (),
    ) -> None:
        self.repo = repo
        self.base = base
        self.head = head
        self.other_parents = other_parents
        """If `head` is a merge that is judged by itself, its parents besides `base`."""
        self.focus: set[str] | None = None
        """If set, only the faults of these files are wanted."""
        self.explain = explain
        """Whether a finding is worth a search of the tree, to say where a name went."""
        self._linear = linear
        """Whether `head` is known to follow `base` with no merge, so git need not be asked."""
        self.base_tree = repo.objects.tree_of(base)
        self.head_tree = repo.objects.tree_of(head)
        self.gaps: list[Finding] = []
        """What the checks could not look at, each with its path or module if it has one."""
        self._renames: dict[str, dict[str, str]] = {}
        self._chains: dict[str, list[str]] = {}
        self._blames: dict[str, dict[int, str]] = {}

    @cached_property
    def edits(self) -> list[Edit]:
        return diff_trees(self.repo, self.base_tree, self.head_tree)

    def changed_files(self, *suffixes: str) -> dict[str, str]:
        """The path and blob of each regular file that the range adds or changes."""
        return {
            path: new.oid
            for path, _, new in self.edits
            if new and new.is_file and (not suffixes or path.endswith(suffixes))
            if self.focus is None or path in self.focus
        }

    def path_in(self, tree: str, path: str) -> str | None:
        """What the head's `path` was called in an earlier tree, if it was there as a file."""
        entry = lookup(self.repo, tree, path)
        if entry and entry.is_file:
            return path
        if tree not in self._renames:
            removes = any(not e.new for e in diff_trees(self.repo, tree, self.head_tree))
            self._renames[tree] = renamed_from(self.repo, tree, self.head_tree) if removes else {}
        return self._renames[tree].get(path)

    def wrote_line(self, path: str, line: int) -> str:
        """The commit of the range that wrote this line of the head's file."""
        if self.other_parents:
            return self.head
        touching = self._touching.get(path) or [self.head]
        if len(touching) > 1 or (touching[0] in self._deleting and not self._was_there(path)):
            if path not in self._blames:
                self._blames[path] = blame(
                    self.repo, self.base, self.head, path, short_cuts=self._short_cuts(path)
                )
            if (commit := self._blames[path].get(line, "")) in self._commits:
                return commit
        return touching[0]

    def introduced(self, path: str, has_fault: FaultTest, *, local: bool = True) -> str:
        """The commit that has the head's fault while none of its parents does.

        A fault is `local` if only a change to the file itself can bring or cure it.
        """

        def faulty(oid: str) -> bool:
            tree = self._commits[oid].tree
            then = self.path_in(tree, path)
            return then is not None and has_fault(tree, then)

        if self.other_parents or self.repo.objects.commit(self.head).parents == (self.base,):
            return self.head
        local = local and self._was_there(path)
        if local and self._is_one_line:
            return _last_faulty(self._touching[path] or [self.head], faulty)
        suspects = set(self._touching[path]) if local else None
        start: str | None = self.head
        culprit = self.head
        while start:
            chain = self._chain(start)
            if not (chain := chain if suspects is None else [o for o in chain if o in suspects]):
                break
            culprit = _last_faulty(chain, faulty)
            merged = self._commits[culprit].parents[1:]
            start = next((oid for oid in merged if oid in self._commits and faulty(oid)), None)
        return culprit

    def _was_there(self, path: str) -> bool:
        entry = lookup(self.repo, self.base_tree, path)
        return entry is not None and entry.is_file

    def _chain(self, start: str) -> list[str]:
        """The first-parent line from `start` down to where it leaves the range."""
        if start not in self._chains:
            chain, oid = [], start
            while oid in self._commits:
                chain.append(oid)
                oid = next(iter(self._commits[oid].parents), "")
            self._chains[start] = chain
        return self._chains[start]

    def _short_cuts(self, path: str) -> dict[str, str]:
        """Parents to give commits, so that a blame meets only those that change the file."""
        if not self._is_one_line:
            return {}
        stops = [self.head]
        for oid in self._touching.get(path, ()):
            stops.append(oid)
            parent = self._commits[oid].parents[0]
            before = lookup(self.repo, self.repo.objects.tree_of(parent), path)
            if not (before and before.is_file):
                # Git looks for a rename here. If that can matter, it needs the real history.
                stops += [] if oid in self._deleting else [parent, self.base]
                break
        else:
            stops.append(self.base)
        return dict(pairwise(dict.fromkeys(stops)))

    @cached_property
    def _is_one_line(self) -> bool:
        """Whether the range leads from the base to the head with no merge."""
        parents = [commit.parents for commit in self._commits.values()]
        return all(len(one) == 1 for one in parents) and parents[-1:] == [(self.base,)]

    @cached_property
    def _deleting(self) -> set[str]:
        """The commits that may rename a file that another commit of the range has changed."""
        return {
            commit.oid
            for commit, edits in self._history
            if any(not new and len(self._touching[path]) > 1 for path, _, new in edits)
        }

    @cached_property
    def _history(self) -> list[tuple[Commit, list[Edit]]]:
        if not self._linear:
            return read_commits(self.repo, ["--topo-order", f"{self.base}..{self.head}"])
        history = []
        commit = self.repo.objects.commit(self.head)
        while commit.oid != self.base:
            parent = self.repo.objects.commit(commit.parents[0])
            history.append((commit, diff_trees(self.repo, parent.tree, commit.tree)))
            commit = parent
        return history

    @cached_property
    def _commits(self) -> dict[str, Commit]:
        return {commit.oid: commit for commit, _ in self._history}

    @cached_property
    def _touching(self) -> dict[str, list[str]]:
        """The commits that change each path, newest first."""
        touching = defaultdict(list)
        for commit, edits in self._history:
            for edit in edits:
                touching[edit.path].append(commit.oid)
        return touching


def _last_faulty(chain: list[str], faulty: Callable[[str], bool]) -> str:
    """The oldest of the faulty commits that start `chain`, which is newest first.

    A long chain is bisected, so a fault that came more than once may be blamed on any arrival.
    """
    bad, good = 0, len(chain)
    while good - bad > 1:
        probe = bad + 1 if bad < _STEPS_BEFORE_BISECTING else (bad + good) // 2
        bad, good = (probe, good) if faulty(chain[probe]) else (bad, probe)
    return chain[bad]
