"""Turning a plugin's edited copies into patch modules, one for each of upstream's files."""

from __future__ import annotations

import ast
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from portkit.audit.adopt_names import NameCarrier, Needs, NotAdoptableError
from portkit.audit.model import Adoption
from portkit.audit.run import Audit, label_of
from portkit.audit.stale_copy import upstream_text, vendor_text
from portkit.audit.verdicts import Judged
from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, lookup
from portkit.model import Entry
from portkit.modules.folder import Update, slug, taken_names, updating
from portkit.modules.manifest_writer import write_manifest
from portkit.modules.patch_file import render_mail
from portkit.modules.starting_trees import StartingTrees
from portkit.modules.tree_diff import diff_files
from portkit.python.definitions import Found, find_target
from portkit.python.outline import FUNCTIONS, last_name, scope_statements
from portkit.python.parse import compiles, parse, source_lines
from portkit.python.plugin.copies import Def, FunctionText, as_edit_of, behaviour_of
from portkit.python.plugin.expressions import BINDERS
from portkit.python.plugin.values import Defined, only
from portkit.python.project import ModuleLocation, Project
from portkit.python.replacements import Replacement
from portkit.replay.loop import replay_changes
from portkit_runtime._format.layout import dotted_name
from portkit_runtime._format.mail import Mail
from portkit_runtime._format.manifest import load_module


@dataclass
class _Copy:
    """One edited function, ready to stand in upstream's file."""

    target: str
    theirs: FunctionText
    ours: Def
    opening: list[str]
    lines: list[str]


@dataclass
class _FileEdit:
    """All that is adopted into one of upstream's files."""

    location: ModuleLocation
    name: str
    copies: list[_Copy] = field(default_factory=list)
    needs: Needs = field(default_factory=Needs)


def adopt_copies(repo: Repo, audit: Audit, folder: str) -> list[Adoption]:
    """Write the modules into `folder`, and say for every site what became of it."""
    return _Adopter(repo, audit, folder).run()


class _Adopter:
    def __init__(self, repo: Repo, audit: Audit, folder: str) -> None:
        self._repo, self._audit, self._folder = repo, audit, folder
        self._project = Project(repo, audit.written_for.tree)
        self._patch_files = {it.patch.position.path for it in audit.judged}
        self._rebound = {
            target.name
            for it in audit.judged
            for target in it.patch.targets
            if it.patch.form != "item"
        }
        self._files: dict[str, _FileEdit] = {}
        self._taken = taken_names(Path(folder))
        self._rivals: dict[object, list[Judged]] = defaultdict(list)
        self._adopted: dict[object, str] = {}

    def run(self) -> list[Adoption]:
        pairs = [
            (it, self._find(it.site.target) if it.patch.targets else None)
            for it in self._audit.judged
        ]
        for judged, found in pairs:
            self._rivals[found and found.place].append(judged)
        adoptions = []
        # A site that patches an importer's name is covered once the definition is adopted.
        for judged, found in sorted(pairs, key=lambda pair: not self._defines(*pair)):
            adoption = Adoption(judged.site.path, judged.site.line, judged.site.target)
            try:
                adoption.module = self._adopt(judged, found)
            except NotAdoptableError as why:
                adoption.reason = str(why)
            else:
                if conditions := self._audit.scan.file_conditions.get(judged.patch.position.path):
                    test = " and ".join(conditions)
                    adoption.reason = f"the plugin loads it only if {test}, so add a [when]"
            adoptions.append(adoption)
        if edits := [edit for edit in self._files.values() if edit.copies]:
            with updating(self._folder) as update:
                for edit in edits:
                    self._write(update, edit)
                update.commit(os.devnull)
        return sorted(adoptions, key=lambda it: (it.path, it.line))

    def _find(self, target: str, project: Project | None = None) -> Found | None:
        module, _, names = target.partition(":")
        found = find_target(project or self._project, module, names.split(".") if names else [])
        return found if isinstance(found, Found) else None

    def _defines(self, judged: Judged, found: Found | None) -> bool:
        """Whether the site patches the function where it is defined."""
        module, _, names = judged.site.target.partition(":")
        if not found or getattr(found.node, "name", "") != names.rpartition(".")[2]:
            return False
        if "." not in names:
            return self._project.find(module) == found.location
        owner = self._find(judged.site.target.rpartition(".")[0])
        inside = scope_statements(getattr(owner and owner.node, "body", ()))
        return bool(owner and found.place in {Found(owner.location, it).place for it in inside})

    def _adopt(self, judged: Judged, found: Found | None) -> str:
        patch, functions = judged.patch, only(Defined, judged.patch.values)
        if not found:
            raise NotAdoptableError(
                f"its target is not found in {label_of(self._audit.written_for)}"
            )
        theirs = upstream_text(self._project, found)
        if patch.form in ("item", "sys.modules") or not theirs:
            raise NotAdoptableError("its target is not a function")
        if judged.restores or judged.wraps:
            raise NotAdoptableError(
                "it restores the original" if judged.restores else "it wraps the original"
            )
        ours = (
            vendor_text(Replacement(functions[0].node, functions[0].scope.file))
            if functions
            else None
        )
        if ours and patch.form == "decorator":
            ours = ours.without_decorator(patch.position.line)
        if not ours:
            raise NotAdoptableError("its replacement is not a function written with def")
        if as_edit_of(theirs, ours) is None:
            raise NotAdoptableError("its replacement is a rewrite, and not a copy")
        if patch.conditions:
            raise NotAdoptableError(f"it is patched only if {' and '.join(patch.conditions)}")
        rivals = {
            getattr(v, "node", None)
            for it in self._rivals[found.place]
            for v in it.patch.values or [None]
        }
        if len(rivals) > 1:
            raise NotAdoptableError("the plugin has more than one replacement for it")
        if found.place not in self._adopted:
            if not self._defines(judged, found):
                raise NotAdoptableError(
                    f"it patches one name of a function of {dotted_name(found.location.path)}, "
                    "whose other callers would change too"
                )
            self._adopted[found.place] = self._add(
                judged.site.target, found, theirs, ours, functions[0]
            )
        return self._adopted[found.place]

    def _add(
        self, target: str, found: Found, theirs: FunctionText, ours: FunctionText, defined: Defined
    ) -> str:
        _check_movable(theirs.node, ours.node, defined)
        edit = self._files.get(found.location.path) or self._start(found.location)
        needs = edit.needs.copy()
        carrier = NameCarrier(self._project, found.location, self._patch_files, self._rebound)
        opening = carrier.opening(ours.node, defined.scope, needs, theirs.node.lineno)
        lines = as_edit_of(theirs, ours, opening) or []
        if lines == theirs.lines:
            raise NotAdoptableError("it is the same as upstream's, so the patch can go")
        copies = [*edit.copies, _Copy(target, theirs, ours.node, opening, lines)]
        trial = _FileEdit(edit.location, edit.name, copies, needs)
        if not self._is_faithful(trial, self._tree_with(trial)):
            raise NotAdoptableError("the edited function could not be proved equal to the copy")
        self._files[found.location.path] = trial
        return edit.name

    def _start(self, location: ModuleLocation) -> _FileEdit:
        parts = dotted_name(location.path).split(".")
        stem = slug(" ".join(parts[1:][-2:] or parts))
        ours = {edit.name for edit in self._files.values()}
        name = next(it for n in count(1) if (it := f"{stem}-{n}" if n > 1 else stem) not in ours)
        if name in self._taken:
            raise NotAdoptableError(f"{os.path.join(self._folder, name)} already exists")
        return _FileEdit(location, name)

    def _tree_with(self, edit: _FileEdit) -> str:
        """Upstream's tree with the edit made."""
        source = self._repo.objects.read(edit.location.oid)
        lines, tree = source_lines(source), parse(source)
        try:
            kept = source.decode().splitlines(keepends=True)
        except UnicodeDecodeError:
            kept = []
        ending = "\r\n" if b"\r\n" in source else "\n"
        if tree is None or "".join(lines).replace("\n", ending) != "".join(kept):
            raise NotAdoptableError(
                "upstream's file is not plain UTF-8 with one kind of line ending"
            )
        changes = [(it.theirs.span.start, it.theirs.span.stop, it.lines) for it in edit.copies]
        first = min(start for start, _, _ in changes)
        holder = next(it for it in tree.body if (it.end_lineno or 0) > first)
        above = min(it.lineno for it in (holder, *getattr(holder, "decorator_list", ()))) - 1
        while above and lines[above - 1].startswith("#") and above > 2:
            above -= 1
        imports = [it for it in tree.body if isinstance(it, (ast.Import, ast.ImportFrom))]
        after = max((it.end_lineno or 0 for it in imports if it.lineno <= above), default=above)
        added = [f"{line}\n" for group in edit.needs.imports.values() for line in group]
        helpers = [f"{text}\n\n" for text in edit.needs.definitions.values()]
        changes = [(after, after, added), (above, above, helpers), *changes]
        for start, stop, new in sorted(changes, key=lambda it: it[:2])[::-1]:
            lines[start:stop] = new
        oid = self._repo.objects.write("blob", "".join(lines).replace("\n", ending).encode())
        old = lookup(self._repo, self._project.tree, edit.location.path)
        return edit_tree(
            self._repo,
            self._project.tree,
            {edit.location.path: Entry(old.mode if old else "100644", oid)},
        )

    def _is_faithful(self, edit: _FileEdit, tree: str) -> bool:
        """Whether each target in `tree` is the vendor's copy, but for its opening imports."""
        project = Project(self._repo, tree)
        for copy in edit.copies:
            found = self._find(copy.target, project)
            if not (found and isinstance(found.node, FUNCTIONS)):
                return False
            if behaviour_of(found.node, len(copy.opening)) != behaviour_of(copy.ours):
                return False
        return compiles(self._repo.objects.read(project.at(edit.location.stem).oid))

    def _write(self, update: Update, edit: _FileEdit) -> None:
        upstream, tree = self._audit.written_for, self._tree_with(edit)
        module = dotted_name(edit.location.path)
        summary = f"Edit {', '.join(it.target.partition(':')[2] for it in edit.copies)} in {module}"
        mail = Mail(f"{summary}\n", None, None, diff_files(self._repo, upstream.tree, tree))
        folder, file = update.create(edit.name), f"0001-{edit.name}.patch"
        (folder / file).write_bytes(render_mail(mail))
        base = (
            upstream.commit
            if upstream.members is None
            else "".join(upstream.releases[:1] if len(upstream.releases) == 1 else ())
        )
        values = {
            "summary": summary,
            "tags": ["adopted"],
            "package": module.partition(".")[0],
            "base": base,
            "patches": [file],
        }
        write_manifest(folder, values)
        written = load_module(str(folder))
        changes = StartingTrees(self._repo, [written], upstream.tree).changes(written)
        if [turn.after for turn in replay_changes(self._repo, changes, upstream.tree)] != [tree]:
            raise PortkitError(
                f"the module {edit.name} would not rebuild its functions, so nothing was written",
                "This is a bug in portkit: please report it.",
            )


def _check_movable(theirs: Def, ours: Def, defined: Defined) -> None:
    """Refuse a copy that would behave otherwise in upstream's class than where it is written."""
    bound = {*map(last_name, ours.decorator_list), defined.binder}.intersection(BINDERS)
    if bound != set(map(last_name, theirs.decorator_list)).intersection(BINDERS):
        raise NotAdoptableError(
            "it is not bound as upstream's is: one is a property, static or class method"
        )
    if defined.is_decorated:
        raise NotAdoptableError("it is passed through a decorator where it is assigned")
    for node in scope_statements(getattr(defined.scope.node, "body", ())):
        for target in map(ast.unparse, node.targets if isinstance(node, ast.Assign) else ()):
            if re.fullmatch(rf"{ours.name}\.(?!__(doc|name|qualname|module)__)\w+", target):
                raise NotAdoptableError(f"the plugin also sets {target}")
    for node in ast.walk(ours):
        name = last_name(node) if isinstance(node, (ast.Name, ast.Attribute)) else ""
        if re.fullmatch(r"__\w*[^\W_]_?", name):
            raise NotAdoptableError(f"it uses the private name {name}, which depends on its class")
        if isinstance(node, ast.Call) and last_name(node) == "super" and not node.args:
            raise NotAdoptableError("it calls super(), which depends on its class")
