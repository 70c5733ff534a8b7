"""The `names` check: undefined names, doubled definitions and broken imports that a range brings.

The same faults are listed for a file before and after the range, and the surplus is reported.
"""

from __future__ import annotations

import sys
from collections import Counter
from typing import Literal, NamedTuple

from portkit.checks.commit_range import CommitRange
from portkit.checks.finding_hints import module_clue, name_clue, spelling_clue
from portkit.checks.surplus import surplus
from portkit.git.repo import Repo
from portkit.git.trees import lookup, read_file
from portkit.model import Check, Finding, Progress, Result, no_progress
from portkit.python.cache import LARGEST_SOURCE
from portkit.python.compiler import compiler_for
from portkit.python.generated_modules import generated
from portkit.python.importers import affected_importers
from portkit.python.outline import Import, Outline
from portkit.python.project import ModuleLocation, Project
from portkit.text import listed

_MOST_SPELLINGS = 100_000
"""Each clue compares a name with all of a module's, so after this many comparisons they stop."""


class Fault(NamedTuple):
    """An undefined name, a doubled definition or a broken import in one version of a file."""

    kind: Literal["undefined", "export", "duplicate", "module", "import"]
    name: str
    line: int
    module: str = ""
    """What the import names, as written."""
    location: ModuleLocation = ModuleLocation("outside")
    """Where that leads."""
    first_line: int = 0

    @property
    def key(self) -> tuple[str, str, str]:
        """What identifies the fault in any version of its file."""
        return self.kind, self.name, self.module


def check_names(
    commit_range: CommitRange, result: Result, progress: Progress = no_progress
) -> Check:
    start = "--merge " if commit_range.other_parents else f"{commit_range.base[:12]}.."
    command = f"portkit check {start}{commit_range.head[:12]} --only names"
    check = Check("names", "passed", command=command)
    changed = commit_range.changed_files(".py")
    analysis = _Analysis(commit_range, result)
    analysis.start(changed)
    importers = commit_range.focus or affected_importers(
        analysis.base, analysis.head, commit_range.edits
    )
    paths = sorted({*changed, *importers})
    for done, path in enumerate(paths):
        progress("Checking names", done, len(paths))
        analysis.import_faults(analysis.head, path)
    # Last, as it waits for the compiler, which has been at work meanwhile.
    unread = analysis.read(changed, progress)
    faults = [(path, fault) for path in paths for fault in analysis.new_faults(path)]
    check.findings = [analysis.finding(*placed) for placed in analysis.less_generated(faults)]
    unread = list(dict.fromkeys([*unread, *(p for p in importers if not analysis.can_outline(p))]))
    if unread:
        python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
        why = f"not valid in {python}, nested too deeply, or over {LARGEST_SOURCE >> 20} MiB"
        check.result = "unavailable"
        check.reason = f"not checked: {listed(unread, 3)} ({why})"
        commit_range.gaps += [Finding(path, 0, f"names: {path} is {why}") for path in unread]
    return check


def _generated(repo: Repo) -> dict[tuple[str, bool], bool]:
    """Make the table, which `repo.shared` keeps, of whether a build makes an absent module."""
    return {}


class _Analysis:
    """Lists a file's faults at the base and at the head, and describes the new ones."""

    def __init__(self, commit_range: CommitRange, result: Result) -> None:
        self.commit_range = commit_range
        self.base = Project(commit_range.repo, commit_range.base_tree)
        self.head = Project(commit_range.repo, commit_range.head_tree)
        self._compiler = compiler_for(commit_range.repo)
        self._cleared: set[str] = set()
        self._clean: set[str] = set()
        self._spellings_tried = 0
        self._broken_imports: dict[tuple[str, str], set[Fault]] = {}
        self._counts: dict[tuple[str, str, bool], Counter[tuple[str, str, str]]] = {}
        # A search's many quick trials share these answers, as each costs a `git grep`.
        self._generated = {} if commit_range.explain else commit_range.repo.shared(_generated)
        self._projects = {commit_range.base_tree: self.base, commit_range.head_tree: self.head}
        # Where the changes were written, a module that is gone from the target still exists.
        written = [r.change.tree for r in result.commits if r.change and r.change.tree]
        written += map(commit_range.repo.objects.tree_of, commit_range.other_parents)
        trees = dict.fromkeys([commit_range.base_tree, *written[-1:], *written[:1]])
        self._earlier = [self._project(tree) for tree in trees]

    def start(self, changed: dict[str, str]) -> None:
        """Do for all the changed files at once what would be slower one by one."""
        sources = self.head.sources
        self._cleared = sources.cleared(changed.values())
        self._compiler.start(self._cleared)
        old = (e.old for e in self.commit_range.edits if e.path in changed)
        sources.load_sketches([*changed.values(), *(e.oid for e in old if e and e.is_file)])

    def read(self, changed: dict[str, str], progress: Progress) -> list[str]:
        """Analyse the changed files, and list those for which that is not possible."""
        sources = self.head.sources
        self._clean = {
            path
            for path, oid in changed.items()
            if oid in self._cleared and not self._compiler.error(oid)
        }
        edits = [
            (path, old.oid, changed[path])
            for path, old, _ in self.commit_range.edits
            if path in changed and path not in self._clean and old and old.is_file
        ]
        for done, clean in enumerate(sources.are_clean(edits)):
            progress("Checking names", done, len(changed))
            if clean:
                self._clean.add(edits[done][0])
        suspects = sorted(changed.keys() - self._clean)
        sources.load_problems((changed[path], path) for path in suspects)
        # What the base had is needed wherever there is something to compare with it.
        faulty = {path for path in suspects if self._name_faults(self.head, path)}
        sources.load_problems((old, path) for path, old, _ in edits if path in faulty)
        return [path for path in suspects if sources.problems(changed[path], path) is None]

    def can_outline(self, path: str) -> bool:
        """Whether the imports of the head's file can be read."""
        entry = lookup(self.head.repo, self.head.tree, path)
        return entry is None or self.head.sources.outline(entry.oid) is not None

    def new_faults(self, path: str) -> list[Fault]:
        settled = path in self._clean or not self._may_have_lost_names(path)
        faults = self._faults(self.head, path, imports_only=settled)
        old_path = self.commit_range.path_in(self.base.tree, path) if faults else None
        if old_path:
            old = self._faults(self.base, old_path, imports_only=all(f.module for f in faults))
            faults = surplus(
                faults, old, self._lines(self.head, path), self._lines(self.base, old_path)
            )
        return faults

    def less_generated(self, faults: list[tuple[str, Fault]]) -> list[tuple[str, Fault]]:
        """The paths and faults, but for imports of what a build makes."""
        absent = [self._absent_module(*placed) for placed in faults]
        unknown = {module for module in absent if module and module not in self._generated}
        made = generated(self.base, self.head, unknown)
        self._generated.update({module: module in made for module in unknown})
        pairs = zip(faults, absent, strict=True)
        return [placed for placed, module in pairs if not (module and self._generated[module])]

    def finding(self, path: str, fault: Fault) -> Finding:
        def count(project: Project, path: str | None) -> int:
            if not path:
                return 0
            key = project.tree, path, bool(fault.module)
            if key not in self._counts:
                find = self.import_faults if fault.module else self._name_faults
                self._counts[key] = Counter(other.key for other in find(project, path))
            return self._counts[key][fault.key]

        at_base = count(self.base, self.commit_range.path_in(self.base.tree, path))
        commit = self.commit_range.introduced(
            path, lambda tree, then: count(self._project(tree), then) > at_base, local=False
        )
        return Finding(path, fault.line, self._describe(path, fault), commit)

    def _may_have_lost_names(self, path: str) -> bool:
        """Whether the range changed the file, or it has a star import, which may bring less."""
        entry = lookup(self.head.repo, self.head.tree, path)
        if entry != lookup(self.base.repo, self.base.tree, path):
            return True
        outline = self.head.sources.sketch(entry.oid) if entry else None
        return bool(outline and outline.stars)

    def _project(self, tree: str) -> Project:
        if tree not in self._projects:
            self._projects[tree] = Project(self.commit_range.repo, tree)
        return self._projects[tree]

    def _lines(self, project: Project, path: str) -> list[bytes]:
        return (read_file(project.repo, project.tree, path) or b"").splitlines()

    def _faults(self, project: Project, path: str, *, imports_only: bool) -> list[Fault]:
        faults = set() if imports_only else self._name_faults(project, path)
        faults |= self.import_faults(project, path)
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

    def import_faults(self, project: Project, path: str) -> set[Fault]:
        def broken(outline: Outline | None) -> set[Fault]:
            wanted = outline.imports if outline else []
            return {fault for one in wanted if (fault := self._import(project, path, one))}

        if (project.tree, path) not in self._broken_imports:
            entry, sources = lookup(project.repo, project.tree, path), project.sources
            found = (
                entry and broken(sources.sketch(entry.oid)) and broken(sources.outline(entry.oid))
            )
            self._broken_imports[project.tree, path] = found or set()
        return self._broken_imports[project.tree, path]

    def _import(self, project: Project, path: str, wanted: Import) -> Fault | None:
        module, name = wanted.module, wanted.name
        location = project.find(module, path)
        if location.kind == "outside":
            if not any(earlier.may_hold(module, path) for earlier in self._earlier):
                return None
            if name and name != "*" and self._found_earlier(f"{module}.{name}", path):
                module = f"{module}.{name}"  # A module in a folder without `__init__.py`.
                location = project.find(module, path)
            if location.kind == "outside" and (was := self._found_earlier(module, path)):
                location = ModuleLocation("absent", was.stem)
        elif name and name != "*" and not project.offers(location, name):
            return Fault("import", name, wanted.line, module, location)
        if location.kind == "absent":
            return Fault("module", "", wanted.statement_line, module, location)
        return None

    def _found_earlier(self, module: str, path: str) -> ModuleLocation | None:
        locations = (project.find(module, path) for project in self._earlier)
        return next((location for location in locations if location.oid), None)

    def _absent_module(self, path: str, fault: Fault) -> tuple[str, bool] | None:
        """The stem of a module that would mend the fault, and whether it ever was source."""
        if fault.kind == "module":
            stem = fault.location.stem
            known = self._found_earlier(fault.module, path) is not None
        elif fault.kind == "import" and fault.location.kind != "module":
            stem = f"{fault.location.stem}/{fault.name}".lstrip("/")
            locations = ((p, p.find(fault.module, path)) for p in self._earlier)
            known = any(
                project.at(stem).oid or fault.name in (project.names(location) or ())
                for project, location in locations
            )
        else:
            return None
        return stem, known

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
        return text + self._clue(path, fault) if self.commit_range.explain else text

    def _clue(self, path: str, fault: Fault) -> str:
        name, location = fault.name, fault.location
        if fault.kind == "module":
            return module_clue(self.head, self._earlier, location.stem)
        found = name_clue(self.head, name, near=location.stem or path, besides=path)
        if fault.kind == "import":
            if not found and location.kind != "module":
                found = module_clue(self.head, self._earlier, f"{location.stem}/{name}")
            if not found and self._spellings_tried < _MOST_SPELLINGS:
                names = self.head.names(location) or ()
                self._spellings_tried += len(names)
                found = spelling_clue(name, names)
        return found
