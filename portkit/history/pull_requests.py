"""Pull requests: each one's own commits, measured from the branch it was aimed at."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from portkit.git.graph import Graph, is_ancestor, main_line, merge_bases, walk
from portkit.git.refs import find_commit, list_refs
from portkit.git.remote import fetch_commits
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.history.classified_commits import (
    Step,
    mark_excluded,
    read_steps,
    undo_excluded,
    vendor_steps,
)
from portkit.history.fork_point import merge_base, refuse_cut_history, unrelated_error
from portkit.history.landed_version import find_landed
from portkit.history.pull_heads import HeadFinder, PullHead
from portkit.history.squash_message import squash_message
from portkit.history.taken_back import find_revert_since
from portkit.history.upstream_refs import Upstream
from portkit.model import Change, Record, subject_of
from portkit.text import short


class PullRequests:
    """The heads of some pull requests, and the branches that they may have been aimed at."""

    def __init__(
        self, repo: Repo, upstream: Upstream, onto: str, onto_name: str, warn: Callable[[str], None]
    ) -> None:
        self._repo = repo
        self._upstream = upstream
        self._onto, self._onto_name = onto, onto_name
        self._warn = warn
        self._heads: dict[int, PullHead] = {}
        self._earlier: set[str] = set()
        self._targets: dict[int, set[str]] = {}
        """The tips of the branches that each may have been aimed at."""
        self._others: dict[int, set[str]] = {}
        """The tips of branches that are not taken for its target, but could be."""

    def find(self, numbers: Sequence[int], remote: str | None, offline: bool) -> None:
        """Fetch the pull requests, or else read local refs."""
        repo = self._repo
        finder = HeadFinder(repo, numbers, remote, offline)
        self._heads = {number: finder.find(number, self._warn) for number in dict.fromkeys(numbers)}
        for name, refs in finder.refs.items():
            heads = {n: h for n, h in self._heads.items() if h.remote == name and not h.is_local}
            if heads:
                self._fetch(name, refs, heads)
        for number, head in self._heads.items():
            if head.is_local:
                self._read_local(number, head, has_remotes=bool(finder.remotes))

    def read(
        self, number: int, base: str | None, excluded: Collection[str]
    ) -> tuple[list[Record], str]:
        """Return a pull request's records (each excluded commit, then the rest) and its base."""
        repo, head, name = self._repo, self._heads[number].commit, f"PR {number}"
        graph = walk(repo, [head], [base]) if base else self._own_commits(number)
        refuse_cut_history(repo, graph, name)
        # From a base that has moved on since, the pull request would seem to undo its newer work.
        start = merge_base(repo, graph, head) or base
        if start is None or not merge_bases(repo, start, self._onto):
            raise unrelated_error(repo, name, self._onto_name)
        self._earlier.add(head)
        steps = read_steps(repo, graph)
        mark_excluded(steps, excluded)
        record = Record(head, repo.objects.commit(head).subject, pull_request=number)
        record.notes.append(f"read from {self._heads[number].place}")
        if not steps:
            record.kind, record.reason = "upstream", f"its head is in {self._onto_name}"
        else:
            self._squash(record, steps, start)
        return [*(step.record() for step in steps if step.kind == "excluded"), record], start

    def _squash(self, record: Record, steps: list[Step], start: str) -> None:
        repo, head = self._repo, steps[-1].commit
        commits = [step.commit for step in vendor_steps(steps)] or [head]
        message = squash_message(commits)
        before = repo.objects.tree_of(start)
        after = undo_excluded(repo, head.tree, steps, f"PR {record.pull_request}")
        record.subject = subject_of(message)
        record.sources = [step.oid for step in steps if step.kind != "excluded"]
        if before == after:
            record.kind, record.reason = "empty", "changes nothing"
            return
        record.change = Change(
            message,
            commits[0].author,
            before,
            after,
            picked_from=head.oid,
            parent=start,
            edits=diff_trees(repo, before, after),
        )
        if landed := find_landed(repo, record, self._onto, start):
            record.notes.append(
                f"upstream landed a version of it as {short(landed.commit)} ({landed.subject})"
            )

    def _fetch(self, remote: str, refs: dict[str, str], heads: dict[int, PullHead]) -> None:
        """Fetch a remote's pull requests, with the branches that they may be aimed at."""
        repo, upstream = self._repo, self._upstream
        branches = {ref: oid for ref, oid in refs.items() if ref.startswith("refs/heads/")}
        named = {oid for ref, oid in branches.items() if self._is_named(remote, ref)}
        # A stale branch would make upstream's newer commits look like the pull request's.
        targets = named or set(branches.values())
        wanted = [oid for h in heads.values() for oid in (h.commit, h.trial_merge) if oid]
        fetch_commits(repo, remote, [*wanted, *targets])
        # A stale copy of the pull request's own branch would hide its first commits.
        if upstream.named or remote != "upstream":
            targets |= set(upstream.tips.values())
        others = {oid for oid in branches.values() if oid not in targets and repo.objects.find(oid)}
        for number, head in heads.items():
            self._aim(number, head, targets, others)

    def _read_local(self, number: int, head: PullHead, *, has_remotes: bool) -> None:
        """Take the branches that a pull request may be aimed at from local refs."""
        repo, targets = self._repo, set(self._upstream.tips.values())
        if has_remotes and not self._upstream.named:
            # A bare clone keeps the remote's branches as its own.
            own = ["refs/heads/"] if repo.flag("core.bare") and not targets else []
            targets.update(list_refs(repo, f"refs/remotes/{head.remote}/", *own).values())
        others = list_refs(repo, "refs/remotes/" if targets else "refs/heads/")
        self._aim(number, head, targets, set(others.values()) - targets)

    def _aim(self, number: int, head: PullHead, targets: set[str], others: set[str]) -> None:
        """Note a pull request's possible targets. The host's trial merge shows the true one."""
        parents = self._repo.objects.commit(head.trial_merge).parents if head.trial_merge else ()
        if list(parents[1:]) == [head.commit]:
            named = self._upstream.tips.values() if self._upstream.named else ()
            targets, others = {parents[0], *named}, set()
        self._targets[number], self._others[number] = targets, others - {head.commit}

    def _is_named(self, remote: str, ref: str) -> bool:
        """Whether the user has named this branch of the remote as upstream's."""
        name = ref.removeprefix("refs/heads/")
        spellings = name, ref, f"{remote}/{name}", f"refs/remotes/{remote}/{name}"
        return self._upstream.named and any(text in self._upstream.tips for text in spellings)

    def _own_commits(self, number: int) -> Graph:
        """Return the pull request's commits that the branch it was aimed at did not have."""
        repo, head = self._repo, self._heads[number].commit
        tips = self._targets[number] or set(filter(None, [find_commit(repo, "HEAD")]))
        # One that is stacked on another brings only its own commits.
        tips = tips | self._earlier | {self._onto}
        if graph := walk(repo, [head], tips):
            if others := self._others[number]:
                self._warn_of_other_branches(head, tips | others, len(graph))
            return graph
        # Some branch holds the head: the pull request's own, or one that has merged it.
        if is_ancestor(repo, head, self._onto):
            return self._reverted_commits(head)
        later = walk(repo, tips, [head], "--ancestry-path")
        before = set()
        for tip in tips - {head}:
            line = main_line(later, tip)
            before.add(later[line[-1]][0] if line else tip)
        before.discard(head)
        if before == {self._onto}:
            self._warn(
                f"no branch shows where {short(head)} began, so it was measured from"
                f" {self._onto_name}; give --base REV if that brings too much"
            )
        return walk(repo, [head], before)

    def _reverted_commits(self, head: str) -> Graph:
        """Return the commits of a pull request that the target merged, if it then reverted them."""
        repo = self._repo
        later = walk(repo, [self._onto], [head], "--ancestry-path")
        line = main_line(later, self._onto)
        before = later[line[-1]][0] if line else head
        # After a fast-forward, nothing shows where it began.
        stops = [before] if before != head else repo.objects.commit(head).parents[:1]
        graph = walk(repo, [head], stops)
        if start := merge_base(repo, graph, head):
            edits = diff_trees(repo, *map(repo.objects.tree_of, (start, head)))
            if revert := find_revert_since(repo, edits, head, self._onto):
                doubt = "; give --base REV if it has more commits" if before == head else ""
                self._warn(
                    f"{self._onto_name} merged {short(head)}, but {short(revert.oid)} took all or "
                    f"part of it back, so it is ported again{doubt}"
                )
                return graph
        return {}

    def _warn_of_other_branches(self, head: str, tips: set[str], commits: int) -> None:
        own = len(walk(self._repo, [head], tips))
        if 0 < own < commits:
            self._warn(
                f"another branch holds {commits - own} of the {commits} commits up to"
                f" {short(head)}; if the pull request was aimed at it, name it with --upstream"
            )
