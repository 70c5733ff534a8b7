"""Which modules change a file, a line of it, or a Python name."""

from __future__ import annotations

import ast
import os
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

from portkit.diff.align import differences
from portkit.diff.weave import pair_lines
from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.git.scratch import write_file
from portkit.git.trees import diff_trees, entry_at, lookup, read_file
from portkit.modules.bases import base_commit
from portkit.modules.changers import hooks_reach, modules_changing, usual_paths
from portkit.modules.drafts import Draft
from portkit.modules.prove import Rebuilt, rebuild
from portkit.modules.review.upstream_move import UpstreamMove
from portkit.python.outline import bound_names, scope_statements
from portkit.python.parse import is_python, parse
from portkit.text import listed, plural, short, to_text
from portkit_runtime._format.layout import dotted_name, import_name, installed_path
from portkit_runtime._format.lines import split_lines
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.source_change import SourceChange


class Blame(NamedTuple):
    """The modules that change something, in the order of applying."""

    modules: list[Module]
    text: str | None = None
    """The line that was asked about, as it reads with the modules applied."""


class Blamer:
    """Answers for some modules of `folder` on the upstream commit `base`, if that is known."""

    def __init__(
        self, repo: Repo | None, folder: str, modules: list[Module], base: str | None
    ) -> None:
        self._repo, self._folder, self._modules, self._base = repo, folder, modules, base
        self._moves: dict[str, UpstreamMove | None] = {}

    def _rebuilt(self) -> tuple[Repo, Rebuilt]:
        if self._repo is None or self._base is None:
            raise PortkitError(
                "no module's `base` is a commit of this repository, so lines cannot be numbered",
                "Fetch upstream, or name a commit that the modules apply to with --onto REF.",
            )
        tree, names = self._repo.objects.tree_of(self._base), [m.name for m in self._modules]
        return self._repo, rebuild(self._repo, self._folder, tree, names)

    def _read(self, path: str) -> bytes | None:
        repo, base = self._repo, self._base
        return read_file(repo, repo.objects.tree_of(base), path) if repo and base else None

    def _base_lacks(self, path: str) -> bool:
        repo, base = self._repo, self._base
        return bool(repo and base and not lookup(repo, repo.objects.tree_of(base), path))

    def _may_change(self, module: Module, path: str) -> bool:
        change = SourceChange(module, self._read)
        paths = {*change.paths, *self._former_paths(change)}
        return change.touches(path) or any(f"{it}/".startswith(f"{path}/") for it in paths)

    def _former_paths(self, change: SourceChange) -> dict[str, str]:
        """For each file that upstream has renamed since the module's base, its name there."""
        repo, old, new = self._repo, change.module.base, self._base
        if repo and new and old not in self._moves:
            start = base_commit(repo, old)
            self._moves[old] = UpstreamMove(repo, start, new) if start and start != new else None
        move = self._moves.get(old)
        return {now: it for it in change.paths if move and (now := move.new_path(it)) != it}

    def path(self, path: str) -> Blame:
        """The modules whose source changes a file or folder, or whose hooks patch that file."""
        found = {m.name for m in self._modules if self._may_change(m, path)}
        if self._base and any(module.rules for module in self._modules):
            # Only applying a rule shows which of the files that it covers it changes.
            repo, rebuilt = self._rebuilt()
            for name in (m.name for m in self._modules if m.rules):
                if name not in rebuilt.conflicts:
                    edits = (diff_trees(repo, it.base, it.tree) for it in rebuilt.drafts[name])
                    paths = (f"{edit.path}/" for own in edits for edit in own)
                    found.discard(name)
                    found.update(name for it in paths if it.startswith(f"{path}/"))
        found.update(self._hooking(path, []))
        if not found and self._base_lacks(path):
            raise self._no_such(path)
        return Blame([module for module in self._modules if module.name in found])

    def line(self, path: str, number: int) -> Blame:
        """The modules that wrote a line of the patched file, or that hook its definition."""
        repo, rebuilt = self._rebuilt()
        conflicting = [module for module in self._modules if module.name in rebuilt.conflicts]
        if unfit := [module.name for module in conflicting if self._may_change(module, path)]:
            raise PortkitError(
                f"{listed(unfit, 5)} would conflict on {short(self._base)}, so the lines of {path} "
                "cannot be numbered",
                "Name another commit with --onto, choose modules with --tag, or give no line.",
            )
        if (source := read_file(repo, rebuilt.tree, path)) is None:
            raise self._no_such(path)
        lines = split_lines(source)
        if not 1 <= number <= len(lines):
            raise PortkitError(
                f"{path} has {plural(len(lines), 'line')} with the modules applied, and no line "
                f"{number}",
                "Lines count from 1, as on the branch that `portkit apply` builds.",
            )
        found = set(self._hooking(path, names)) if (names := _names_at(source, number)) else set()
        place: tuple[str, int] | None = path, number - 1
        for name, drafts in reversed(rebuilt.drafts.items()):
            for draft in reversed(drafts):
                if place:
                    wrote, place = _trace(repo, draft, *place)
                    found.update([name] if wrote else [])
        modules = [module for module in self._modules if module.name in found]
        return Blame(modules, to_text(lines[number - 1]).rstrip("\r\n"))

    def name(self, target: str, installed: Sequence[Module], roots: Sequence[str]) -> Blame:
        """The modules that change `package.module:name`, among the folder's and `installed`."""
        name, _, inside = target.partition(":")
        paths = usual_paths(name)
        # The folder's modules are for their base, whatever version is installed.
        source = next((it for it in map(self._read, paths) if it is not None), None)

        def changing(name: str, modules: list[Module]) -> list[Module]:
            with tempfile.TemporaryDirectory(prefix="portkit-") as upstream:
                if source is not None:
                    write_file(os.path.join(upstream, usual_paths(name)[0]), source)
                return modules_changing(f"{name}:{inside}", modules, [upstream, *roots])

        found = set(changing(name, self._modules))
        for module in self._modules:
            former = self._former_paths(SourceChange(module, self._read))
            for path in former.keys() & paths:
                found.update(changing(dotted_name(former[path]), [module]))
        own = [module for module in self._modules if module in found]
        return Blame(own + modules_changing(target, installed, roots))

    def _hooking(self, path: str, names: list[str]) -> list[str]:
        """The modules with a hook on these names, one inside the other, in the file."""
        return [
            module.name
            for module in self._modules
            if module.hooks
            and is_python(path)
            and (name := import_name(installed_path(path, module.package).path))
            and hooks_reach(module, f"{name}:{'.'.join(names)}".rstrip(":"))
        ]

    def _no_such(self, path: str) -> PortkitError:
        return PortkitError(
            f"{path} is neither a file of {short(self._base)} nor one that a module adds",
            "Give a path in the repository, or a Python name as package.module:name.",
        )


def _trace(repo: Repo, draft: Draft, path: str, index: int) -> tuple[bool, tuple[str, int] | None]:
    """Say whether a commit wrote a line, and where the line or its forerunner was before it."""
    before = entry_at(repo, draft.base, path)
    if before == entry_at(repo, draft.tree, path):
        return False, (path, index)
    new = split_lines(read_file(repo, draft.tree, path) or b"")
    if before is None:
        path = next((it.old_path for it in draft.file_diffs(repo) if it.path == path), "") or ""
    old = split_lines(read_file(repo, draft.base, path) or b"") if path else []
    shift = 0
    for start, end, new_start, new_end in differences(old, new):
        if new_start <= index < new_end:
            pairs = pair_lines(old[start:end], new[new_start:new_end])
            return True, next(((path, start + i) for i, j in pairs if new_start + j == index), None)
        if new_end <= index:
            shift = end - new_end
    return False, (path, index + shift)


def _names_at(source: bytes, line: int) -> list[str]:
    """The names of the Python definitions that hold a line, from the outermost in."""
    names: list[str] = []
    node: ast.AST | None = parse(source)
    while isinstance(node, ast.Module | ast.ClassDef):
        holding = (
            statement
            for statement in scope_statements(node.body)
            if isinstance(statement, ast.stmt)
            and statement.lineno <= line <= (statement.end_lineno or 0)
            and bound_names(statement)
        )
        node = next(holding, None)
        names += bound_names(node)[:1] if node else []
    return names
