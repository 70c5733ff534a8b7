"""The `interfaces` check: calls, attributes, overrides and subclasses that a range breaks.

Misuses are listed at the head and on each side that went into it. Those that no side had remain.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple

from portkit.checks.changed_definition import UsedDefinition
from portkit.checks.commit_range import CommitRange
from portkit.checks.false_alarms import (
    is_assignment,
    is_caught,
    is_defined_anywhere,
    is_made_by_name,
    is_only_a_base,
    members_of_subclasses,
)
from portkit.checks.surplus import surplus
from portkit.git.graph import is_ancestor, merge_bases
from portkit.git.log import blame
from portkit.git.refs import find_commit
from portkit.git.trees import diff_trees
from portkit.model import Check, Edit, Finding, Result
from portkit.python.cache import LARGEST_SOURCE, collector_paused
from portkit.python.classes import Member, decorators, heading
from portkit.python.compiler import compiler_for
from portkit.python.definitions import module_statements
from portkit.python.misuses import Misuse, Misuses
from portkit.python.parse import is_python
from portkit.python.project import ModuleLocation, Project
from portkit.python.reach import Reach, search_roots
from portkit.python.texts import Texts
from portkit.python.ty import TyError
from portkit.python.users import affected_users
from portkit.text import listed, short
from portkit_runtime._format.layout import module_stem

_MESSAGES = {
    "missing": "the call of {label} lacks the {arguments}",
    "surplus": "the call of {label} has too many positional arguments",
    "unknown": "the call of {label} has the unknown {arguments}",
    "repeated": "the call of {label} gives the {arguments} twice",
    "attribute": "{owner} has no attribute {member!r}",
    "union": "{owner} has no attribute {member!r}",
    "override": "{user}.{member} does not fit {label} ({clauses})",
    "abstract": "{user} lacks the abstract method {label}",
}


class _Side(NamedTuple):
    """A tree that went into the head."""

    tree: str
    commit: str | None
    """Whose history holds the side's upstream, if that is known."""


def check_interfaces(commit_range: CommitRange, result: Result) -> Check:
    check = Check("interfaces", "passed", command="ty check, on the result and on each side")
    comparison = _Comparison(commit_range, result)
    try:
        with collector_paused(lasting=True):
            paths = comparison.affected()
            unread = comparison.unreadable(paths)
            check.findings = comparison.findings(sorted(set(paths).difference(unread)))
    except (TyError, RecursionError) as error:
        check.result = "unavailable"
        check.reason = str(error) if isinstance(error, TyError) else "code is nested too deeply"
        commit_range.gaps.append(Finding("", 0, f"interfaces: {check.reason}"))
        return check
    if unread:
        why = f"not valid in portkit's Python, or over {LARGEST_SOURCE >> 20} MiB"
        check.result, check.reason = "unavailable", f"not checked: {listed(unread, 3)} ({why})"
        commit_range.gaps += [Finding(path, 0, f"interfaces: {path} is {why}") for path in unread]
    return check


class _Comparison:
    """Compares the head's misuses with those of its sides."""

    def __init__(self, commit_range: CommitRange, result: Result) -> None:
        self._range = commit_range
        self._repo = repo = commit_range.repo
        self._written = [
            (_Side(change.tree, change.parent or result.base), change.base)
            for record in result.commits
            if (change := record.change) and change.tree
        ]
        self._views: dict[str, Misuses] = {}
        self._head = self._view(commit_range.head_tree)
        self._base = _Side(commit_range.base_tree, commit_range.base)
        self._parents = [_Side(repo.objects.tree_of(p), p) for p in commit_range.other_parents]
        self._old_keys: set[object] = set()
        self._edits = {self._base.tree: commit_range.edits}
        self._changed = commit_range.changed_files(".py")
        # Findings come in crowds that ask the same questions.
        self._tree_of = cache(repo.objects.tree_of)
        self._find_commit = cache(partial(find_commit, repo))
        self._merge_bases = cache(partial(merge_bases, repo))
        self._blame = cache(partial(blame, repo))
        self._is_only_a_base = cache(partial(is_only_a_base, self._head.project))
        self._in_subclasses = cache(partial(members_of_subclasses, self._head.classes))

    def affected(self) -> list[str]:
        """The files that may have a misuse that no side had."""
        edits = [edit for edit in self._range.edits if edit.path.endswith(".py")]
        differing = [self._python_changes(side.tree) for side in self._others()]
        if not all(differing):
            return []
        users = affected_users(self._view(self._base.tree).project, self._head.project, edits)
        # A file that is the same on every side has met each side's definitions before.
        if differing:
            differing += [self._python_changes(side.tree) for side, _ in self._written[:1]]
            users &= set().union(*differing)
        paths = sorted(users | self._changed.keys())
        project = self._head.project
        return [path for path in paths if path.isprintable() and project.at(module_stem(path)).oid]

    def unreadable(self, paths: list[str]) -> list[str]:
        """The files that the range changed into ones that cannot be analysed."""
        project, compiler = self._head.project, compiler_for(self._repo)

        def is_readable(location: ModuleLocation) -> bool:
            if len(self._repo.shared(Texts).read(location.oid)) > LARGEST_SOURCE:
                return False
            return compiler.has_passed(location.oid) or (
                module_statements(project, location) is not None
            )

        changed = (path for path in paths if path in self._changed)
        return [path for path in changed if not is_readable(project.at(module_stem(path)))]

    def findings(self, paths: list[str]) -> list[Finding]:
        # The side where the files were written accounts for most, so the next has less to do.
        compared = [*self._others(), self._base]
        # The roots stay the same while the files get fewer, or imports would lead elsewhere.
        roots = search_roots(self._head.project, paths)
        reach = Reach(self._head.project, paths, roots)
        # A file that reads on some side just what it reads now has the misuses that it had there.
        wanted = set(paths)
        for side in compared:
            wanted &= reach.affected_by(self._edits_since(side.tree))
        if len(wanted) < len(paths) / 2:
            reach = Reach(self._head.project, wanted, roots)
        paths = sorted(wanted)
        misuses = self._head.typed(paths, reach) + self._head.abstract(paths)
        new = set(misuses)

        def compare(side: _Side, paths: set[str]) -> None:
            suspects = {misuse for misuse in new if misuse.path in paths}
            new.difference_update(self._accounted_for(misuses, side, suspects, roots))

        for side in compared:
            compare(side, set(paths))
        uses = [UsedDefinition(misuse, self._head, self._commit_view) for misuse in sorted(new)]
        # Modules and picks may each have been written without the others.
        remaining: dict[_Side, set[str]] = {}
        for used in uses:
            for side in self._others(used.misuse.path, *used.paths):
                remaining.setdefault(side, set()).add(used.misuse.path)
        for side, own in remaining.items():
            if side not in compared:
                compare(side, own)
        # One finding tells of all the arguments that are wrong with a call in the same way.
        groups: dict[object, list[UsedDefinition]] = {}
        for used in (used for used in uses if used.misuse in new):
            misuse = used.misuse
            call = used.call if misuse.kind in ("missing", "unknown", "repeated") else None
            place = (call.lineno, call.col_offset) if call else misuse.line
            key = misuse.kind, misuse.path, place, misuse.owner, misuse.member
            groups.setdefault(key, []).append(used)
        found = [
            self._finding(group[0], [used.misuse for used in group])
            for group in groups.values()
            if self._is_real(group[0])
        ]
        return sorted(found, key=lambda finding: (finding.path, finding.line))

    def _accounted_for(
        self, misuses: list[Misuse], side: _Side, suspects: set[Misuse], roots: list[str]
    ) -> set[Misuse]:
        """Those of the head's `misuses` that a side had too, in the files of the `suspects`."""
        view = self._view(side.tree)
        paths = {path: self._range.path_in(side.tree, path) for path in {m.path for m in suspects}}
        typed = sorted(filter(None, {paths[m.path] for m in suspects if m.kind != "abstract"}))
        abstract = list(filter(None, {paths[m.path] for m in suspects if m.kind == "abstract"}))
        roots = list(dict.fromkeys([*search_roots(view.project, typed), *roots]))
        old = view.typed(typed, Reach(view.project, typed, roots)) + view.abstract(abstract)
        accounted = set()
        now, before = _by_path(misuses), _by_path(old)
        for path, then in paths.items():
            if then:
                ours, theirs = now[path], before[then]
                self._old_keys.update((path, misuse.key) for misuse in theirs)
                lines = self._head.lines(path), view.lines(then)
                accounted |= set(ours).difference(surplus(ours, theirs, *lines))
        return accounted

    def _others(self, *paths: str) -> list[_Side]:
        """The sides besides the base: where `paths` were last changed, and the last change's."""
        if self._parents:
            return self._parents
        found = [self._last_changed.get(path) for path in paths]
        return list(
            dict.fromkeys([*filter(None, found), *(side for side, _ in self._written[-1:])])
        )

    @cached_property
    def _last_changed(self) -> dict[str, _Side]:
        """For each path, the side of the last change to it."""
        return {
            edit.path: side
            for side, base in self._written
            if base
            for edit in diff_trees(self._repo, base, side.tree)
        }

    def _python_changes(self, tree: str) -> set[str]:
        return {edit.path for edit in self._edits_since(tree) if is_python(edit.path)}

    def _edits_since(self, tree: str) -> list[Edit]:
        if tree not in self._edits:
            self._edits[tree] = diff_trees(self._repo, tree, self._range.head_tree)
        return self._edits[tree]

    def _view(self, tree: str) -> Misuses:
        if tree not in self._views:
            self._views[tree] = Misuses(Project(self._repo, tree))
        return self._views[tree]

    def _commit_view(self, commit: str) -> Misuses:
        return self._view(self._tree_of(commit))

    def _fitted(self, used: UsedDefinition) -> _Side | None:
        """The side on which the definition was different, in the way that matters."""
        now = used.state(self._head)
        sides = [*self._others(used.misuse.path), self._base]
        return next((side for side in sides if used.state(self._view(side.tree)) != now), None)

    def _is_real(self, used: UsedDefinition) -> bool:
        """Whether the misuse can be trusted to fail, given what ty cannot see."""
        misuse = used.misuse
        if misuse.kind == "abstract":
            return not self._is_only_a_base(misuse.owner)
        if misuse.kind == "override":
            return True
        owner = used.owner_class
        line = self._head.classes.ancestors(owner) if owner else []
        # A decorator that ty cannot see, such as pydantic's `dataclass`, may make the constructor.
        if used.takes_nothing and (not owner or any(decorators(one.node) for one in line if one)):
            return False
        if misuse.kind not in ("attribute", "union"):
            return not is_caught(used, "TypeError")
        if is_caught(used, "AttributeError") or used.at(self._head):
            return False
        if is_made_by_name([one.node for one in line if one], misuse.member):
            return False
        if side := self._fitted(used):
            old = used.at(self._view(side.tree))
            return not (
                None in line and old and f"super().{misuse.member}" in ast.unparse(old.node)
            )
        if misuse.kind == "union" or None in line or is_assignment(used):
            return False
        if (misuse.path, misuse.key) in self._old_keys:  # One more use of what ty never saw.
            return False
        # The class never had it, so an annotation that became vaguer may be all that changed.
        if owner and misuse.member in self._in_subclasses(owner.node.name):
            return False
        return bool(self._others(misuse.path)) or not is_defined_anywhere(self._head.project, used)

    def _finding(self, used: UsedDefinition, alike: list[Misuse]) -> Finding:
        misuse = used.misuse
        names = ", ".join(repr(one.parameter) for one in alike if one.parameter)
        message = _MESSAGES[misuse.kind].format(
            label=used.label or "a function",
            owner=used.owner,
            member=used.member,
            user=misuse.owner,
            arguments=f"argument{'s' * (len(alike) > 1)} {names}".strip(),
            clauses="; ".join(dict.fromkeys(one.clause for one in alike)),
        )
        side = self._fitted(used)
        finding = Finding(misuse.path, misuse.line, message, self._blamed(used, side))
        old = used.at(self._view(side.tree)) if side else None
        about = []
        if change := self._upstream_change(used, side):
            verb, commit = change
            made = self._repo.objects.commit(commit)
            finding.message += f"; {verb} {short(commit)} {made.subject}"
            about = [f"commit {commit}"]
            old = old if side else used.at(self._commit_view(made.parents[0]))
        finding.detail = "\n".join([*about, *_signatures(old, used.at(self._head))]) or None
        return finding

    def _blamed(self, used: UsedDefinition, side: _Side | None) -> str:
        """The commit of the range that changed the definition, or else wrote the use."""
        path = used.misuse.path
        if self._parents:
            return self._range.head
        if side == self._base and (commit := used.changed_by(self._range.head, self._range.base)):
            return commit
        if path in self._changed:
            return self._range.wrote_line(path, used.misuse.line)
        return self._range.head

    def _upstream_change(self, used: UsedDefinition, side: _Side | None) -> tuple[str, str] | None:
        """The words that introduce the upstream commit behind the misuse, and that commit."""
        base = self._range.base
        if self._parents:
            tips = dict.fromkeys([base, *self._range.other_parents], "changed by")
        elif side == self._base:
            return self._new_use(used.misuse)
        else:
            then = side and side.commit and self._find_commit(side.commit)
            tips = {then: "the target lacks"} if then else {}
            tips[base] = "changed by"
        shared = next(iter(self._merge_bases(*tips)), None) if len(tips) > 1 else None
        if self._parents and not side:
            return None
        now = used.state(self._head)
        for tip in sorted(tips, key=lambda tip: used.state(self._commit_view(tip)) != now):
            if commit := used.changed_by(tip, shared):
                undone = self._parents and used.state(self._commit_view(tip)) != now
                return "the merge left out" if undone else tips[tip], commit
        return None

    def _new_use(self, misuse: Misuse) -> tuple[str, str] | None:
        """The upstream commit that added a use of what the range changed."""
        base, others = self._range.base, self._others(misuse.path)
        since = others[-1].commit if others else None
        lines = self._view(self._base.tree).lines(misuse.path)
        text = self._head.lines(misuse.path)[misuse.line - 1]
        if not since or not self._find_commit(since) or text not in lines:
            return None
        numbers = [number for number, line in enumerate(lines, 1) if line == text]
        nearest = min(numbers, key=lambda number: abs(number - misuse.line))
        commit = self._blame(since, base, misuse.path).get(nearest)
        is_new = commit and not is_ancestor(self._repo, commit, since)
        return ("this use came with", commit) if commit and is_new else None


def _by_path(misuses: list[Misuse]) -> dict[str, list[Misuse]]:
    grouped = defaultdict(list)
    for misuse in misuses:
        grouped[misuse.path].append(misuse)
    return grouped


def _signatures(old: Member | None, new: Member | None) -> Iterator[str]:
    if shown := new or old:
        yield f"@@ {shown.location.path}: {shown.name}"
    yield from (f"{mark}{heading(one.node)}" for mark, one in (("-", old), ("+", new)) if one)
