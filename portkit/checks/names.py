"""The `names` check: undefined names, doubled definitions and broken imports that a range brings.

The same faults are listed for a file before and after the range, and the surplus is reported.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from typing import Literal, NamedTuple

from portkit.checks.commit_range import CommitRange
from portkit.git.trees import lookup, read_file
from portkit.model import Check, Finding, Progress, Result, no_progress
from portkit.python.cache import LARGEST_SOURCE
from portkit.python.generated_modules import is_generated
from portkit.python.importers import affected_importers
from portkit.python.locate import nearest_name, where_module_went, where_name_is
from portkit.python.outline import Import
from portkit.python.project import ModuleLocation, Project
from portkit.text import listed


class Fault(NamedTuple):
    kind: Literal["undefined", "export", "duplicate", "module", "import"]
    name: str
    line: int
    module: str = ""
    """What the import names, as written."""
    place: ModuleLocation = ModuleLocation("outside")
    """Where that leads."""
    first_line: int = 0

    @property
    def key(self) -> tuple[str, str, str]:
        """The same for one fault in any version of its file."""
        return self.kind, self.name, self.module


def check_names(span: CommitRange, result: Result, progress: Progress = no_progress) -> Check:
    command = f"portkit check {span.base[:12]}..{span.head[:12]} --only names"
    check = Check("names", "passed", command=command)
    changed = span.changed_files(".py")
    analysis = _Analysis(span, result)
    # Analysing a file also outlines it, so doing this first saves a second parse.
    unread = analysis.read(changed, progress)
    importers = affected_importers(span, analysis.base, analysis.head)
    for path in sorted({*changed, *importers}):
        check.findings += [analysis.finding(path, fault) for fault in analysis.new_faults(path)]
    if unread:
        python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
        why = f"not valid in {python}, nested too deeply, or over {LARGEST_SOURCE >> 20} MiB"
        check.result = "unavailable"
        check.reason = f"not checked: {listed(unread, 3)} ({why})"
        span.gaps += [Finding(path, 0, f"names: {path} is {why}") for path in unread]
    return check


class _Analysis:
    def __init__(self, span: CommitRange, result: Result) -> None:
        self.span = span
        self.base = Project(span.repo, span.base_tree)
        self.head = Project(span.repo, span.head_tree)
        self._clean: set[str] = set()
        self._generated: dict[tuple[str, bool], bool] = {}
        self._projects = {span.base_tree: self.base, span.head_tree: self.head}
        # Where the changes were written, a module that is gone from the target still exists.
        written = [r.change.tree for r in result.commits if r.change and r.change.tree]
        trees = dict.fromkeys([span.base_tree, *written[-1:], *written[:1]])
        self._earlier = [self._project(tree) for tree in trees]

    def read(self, changed: dict[str, str], progress: Progress) -> list[str]:
        """Analyse the changed files, and list those for which that is not possible."""
        sources = self.head.sources
        edits = [
            (path, old.oid, changed[path])
            for path, old, _ in self.span.edits
            if path in changed and old and old.is_file
        ]
        for done, clean in enumerate(sources.are_clean(edits)):
            progress("Checking names", done, len(changed))
            if clean:
                self._clean.add(edits[done][0])
        unread = []
        for done, path in enumerate(sorted(changed.keys() - self._clean), len(self._clean)):
            progress("Checking names", done, len(changed))
            if sources.problems(changed[path], path) is None:
                unread.append(path)
        return unread

    def new_faults(self, path: str) -> list[Fault]:
        faults = self._faults(self.head, path, imports_only=path in self._clean)
        old_path = self.span.path_in(self.base.tree, path) if faults else None
        if old_path:
            old = self._faults(self.base, old_path, imports_only=all(f.module for f in faults))
            faults = _surplus(
                faults, old, self._lines(self.head, path), self._lines(self.base, old_path)
            )
        return [fault for fault in faults if not self._is_generated(path, fault)]

    def finding(self, path: str, fault: Fault) -> Finding:
        def count(project: Project, path: str | None) -> int:
            find = self._import_faults if fault.module else self._name_faults
            return sum(other.key == fault.key for other in find(project, path)) if path else 0

        upstreams = count(self.base, self.span.path_in(self.base.tree, path))
        commit = self.span.introduced(
            path, lambda tree, then: count(self._project(tree), then) > upstreams, local=False
        )
        return Finding(path, fault.line, self._describe(path, fault), commit)

    def _project(self, tree: str) -> Project:
        if tree not in self._projects:
            self._projects[tree] = Project(self.span.repo, tree)
        return self._projects[tree]

    def _lines(self, project: Project, path: str) -> list[bytes]:
        return (read_file(project.repo, project.tree, path) or b"").splitlines()

    def _faults(self, project: Project, path: str, *, imports_only: bool) -> list[Fault]:
        faults = set() if imports_only else self._name_faults(project, path)
        faults |= self._import_faults(project, path)
        return sorted(faults, key=lambda fault: (fault.line, fault.key))

    def _name_faults(self, project: Project, path: str) -> set[Fault]:
        entry = lookup(project.repo, project.tree, path)
        problems = project.sources.problems(entry.oid, path) if entry else None
        outline = project.sources.outline(entry.oid) if entry and problems else None
        if outline is None or problems is None:
            return set()
        faults = set()
        starred = project.starred(outline, path)
        for kind, name, line, first_line in problems:
            if kind == "duplicate":
                faults.add(Fault(kind, name, line, first_line=first_line))
            elif starred is None or outline.makes_names or name in starred:
                continue
            elif kind == "undefined" or (kind == "starred" and name not in (outline.listed or ())):
                faults.add(Fault("undefined", name, line))
            elif "__getattr__" not in outline.names:
                faults.add(Fault("export", name, line))
        return faults

    def _import_faults(self, project: Project, path: str) -> set[Fault]:
        entry = lookup(project.repo, project.tree, path)
        outline = project.sources.outline(entry.oid) if entry else None
        wanted = outline.imports if outline else []
        return {fault for one in wanted if (fault := self._import(project, path, one))}

    def _import(self, project: Project, path: str, wanted: Import) -> Fault | None:
        module, name = wanted.module, wanted.name
        place = project.find(module, path)
        if place.kind == "outside":
            if name and name != "*" and self._found_earlier(f"{module}.{name}", path):
                module = f"{module}.{name}"  # A module in a folder without `__init__.py`.
                place = project.find(module, path)
            if place.kind == "outside" and (was := self._found_earlier(module, path)):
                place = ModuleLocation("absent", was.stem)
        elif place.kind != "absent" and name and name != "*" and not project.offers(place, name):
            return Fault("import", name, wanted.line, module, place)
        if place.kind == "absent":
            return Fault("module", "", wanted.statement_line, module, place)
        return None

    def _found_earlier(self, module: str, path: str) -> ModuleLocation | None:
        places = (project.find(module, path) for project in self._earlier)
        return next((place for place in places if place.oid), None)

    def _is_generated(self, path: str, fault: Fault) -> bool:
        if fault.kind == "module":
            stem = fault.place.stem
            known = self._found_earlier(fault.module, path) is not None
        elif fault.kind == "import" and fault.place.kind != "module":
            stem = f"{fault.place.stem}/{fault.name}".lstrip("/")
            places = ((p, p.find(fault.module, path)) for p in self._earlier)
            known = any(
                project.at(stem).oid or fault.name in (project.names(place) or ())
                for project, place in places
            )
        else:
            return False
        if (stem, known) not in self._generated:
            self._generated[stem, known] = is_generated(self.span, stem, was_source=known)
        return self._generated[stem, known]

    def _describe(self, path: str, fault: Fault) -> str:
        name = fault.name
        if fault.kind == "duplicate":
            return f"duplicate definition of {name!r}, first defined on line {fault.first_line}"
        if fault.kind == "module":
            text = f"no module named {fault.module!r} in the repository"
        elif fault.kind == "import":
            text = f"cannot import name {name!r} from {fault.module!r}"
        else:
            text = f"undefined name {name!r}{' in __all__' if fault.kind == 'export' else ''}"
        return text + self._whereabouts(path, fault) if self.span.explain else text

    def _whereabouts(self, path: str, fault: Fault) -> str:
        name, place = fault.name, fault.place
        if fault.kind == "module":
            return where_module_went(self.head, self._earlier, place.stem)
        found = where_name_is(self.head, name, near=place.stem or path, besides=path)
        if fault.kind == "import":
            if not found and place.kind != "module":
                found = where_module_went(self.head, self._earlier, f"{place.stem}/{name}")
            found = found or nearest_name(name, self.head.names(place) or ())
        return found


def _surplus(
    faults: list[Fault], old: list[Fault], lines: list[bytes], old_lines: list[bytes]
) -> list[Fault]:
    """Each old fault accounts for one of its kind, on a line that reads the same if possible."""
    remaining = defaultdict(list)
    for fault in faults:
        remaining[fault.key].append(fault)
    unmatched = []
    for fault in old:
        text = old_lines[fault.line - 1 : fault.line]
        alike = remaining[fault.key]
        if same := next((f for f in alike if lines[f.line - 1 : f.line] == text), None):
            alike.remove(same)
        else:
            unmatched.append(fault)
    for fault in unmatched:
        del remaining[fault.key][:1]
    return [fault for fault in faults if fault in remaining[fault.key]]
