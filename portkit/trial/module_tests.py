"""Running a module's tests against an upstream revision: unpatched, as commits, and at run time."""

from __future__ import annotations

import glob
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from portkit.git.process import user_environment
from portkit.git.refs import resolve_commit
from portkit.git.repo import Repo
from portkit.git.scratch import scratch_checkout
from portkit.git.trees import list_files
from portkit.model import CheckOutcome, Progress, no_progress
from portkit.modules.plan import plan_modules
from portkit.port.operation import replay_plan
from portkit.process import CommandResult, run_command
from portkit.replay.loop import write_commits
from portkit.settings import Settings
from portkit.trial.process_reports import Process, environment, failures, gather, overall_state
from portkit.trial.verdict import Tally, Way, judge_patched, judge_unpatched, read_tally
from portkit_runtime._format.layout import SOURCE_ROOTS, import_name, installed_path
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.selection import Selection
from portkit_runtime._format.states import NOT_APPLICABLE

WAYS = ("unpatched", "commits", "runtime")
_COMMITTER = "portkit <portkit@localhost> 1700000000 +0000"
_NOT_INHERITED = (
    "PORTKIT_PATCHES",
    "PORTKIT_DISABLE",
    "PORTKIT_ON_ERROR",
    "PYTEST_ADDOPTS",
    "PYTEST_CURRENT_TEST",
)


@dataclass
class Trial:
    """The results of one module's tests, run in each of the three ways."""

    module: str
    ways: list[Way]

    @property
    def result(self) -> CheckOutcome:
        order: tuple[CheckOutcome, ...] = ("failed", "unavailable", "passed")
        return next((it for it in order if any(way.result == it for way in self.ways)), "skipped")


@dataclass
class ModuleTester:
    """A runner of the selected modules' tests against one upstream revision."""

    repo: Repo
    settings: Settings
    selection: Selection
    onto_name: str
    python: str
    timeout: float

    def __post_init__(self) -> None:
        self.onto = resolve_commit(self.repo, self.onto_name, "--onto")
        tree = self.repo.objects.tree_of(self.onto)
        self.paths = [path for path, _ in list_files(self.repo, tree)]

    def try_all(self, progress: Progress = no_progress) -> list[Trial]:
        """Test each selected module, except those that only a requirement brought in."""
        wanted = [m for m in self.selection.modules if m.name not in self.selection.required_by]
        trials = []
        for done, module in enumerate(wanted):
            progress(f"Testing {module.name}", done, 0)
            trials.append(Trial(module.name, self._try(module)))
        return trials

    def _try(self, module: Module) -> list[Way]:
        if module.package and not self._prefixes(module):
            result: CheckOutcome = (
                "unavailable" if module.name in self.selection.named else "skipped"
            )
            reason = f"{self.onto_name} has no package {module.package}"
            return [Way(way, result, reason) for way in WAYS]
        if not _test_files(module):
            return [Way(way, "unavailable", "the module has no test_*.py") for way in WAYS]
        needed = _requirements(module, self.selection.modules)
        hooks_only = [other for other in needed if not other.has_source]
        patched = [self._as_commits(module, needed, hooks_only), self._at_run_time(module, needed)]
        base, problem = self._commit(needed)
        if base is None:
            return [Way("unpatched", "unavailable", problem), *patched]
        outcome, tally, _ = self._run(module, "unpatched", base, hooks_only)
        return [judge_unpatched(outcome, tally, patched), *patched]

    def _as_commits(self, module: Module, needed: list[Module], hooks_only: list[Module]) -> Way:
        if not module.has_source:
            return Way("commits", "skipped", "not applicable: the module has only hooks")
        head, problem = self._commit([*needed, module])
        if head is None:
            return Way("commits", "failed", problem)
        outcome, tally, _ = self._run(module, "commits", head, hooks_only)
        return judge_patched("commits", outcome, tally, self._is_own(module))

    def _at_run_time(self, module: Module, needed: list[Module]) -> Way:
        outcome, tally, processes = self._run(module, "runtime", self.onto, [*needed, module])
        if module.when and overall_state(module.name, processes) == NOT_APPLICABLE:
            return Way("runtime", "unavailable", "its [when] does not hold here", outcome.output)
        if problems := failures(processes):
            return Way("runtime", "failed", problems[0], outcome.output)
        return judge_patched("runtime", outcome, tally, self._is_own(module))

    def _commit(self, modules: list[Module]) -> tuple[str | None, str]:
        """Return the commit that `apply` would make of these modules, or None and the reason."""
        modules = [module for module in modules if module.has_source]
        if not modules:
            return self.onto, ""
        names = frozenset(module.name for module in modules)
        selection = self.selection._replace(
            modules=modules, named=names, by_tag=frozenset(), required_by={}
        )
        result = plan_modules(self.repo, selection, self.onto_name)
        result.conflict = replay_plan(self.repo, result, self.settings, no_progress)
        if result.conflict is None:
            return write_commits(self.repo, result, _COMMITTER, signoff=False), ""
        merge, name = result.conflict.merge, result.commits[result.conflict.index].module
        detail = ", ".join(file.path for file in merge.files) or "; ".join(merge.messages)
        return None, f"{name} conflicts with {self.onto_name}: {detail}"

    def _run(
        self, module: Module, way: str, commit: str, active: Sequence[Module]
    ) -> tuple[CommandResult, Tally | None, list[Process]]:
        """Run pytest on a commit; return its result, its tally, and what its processes said."""
        with (
            scratch_checkout(self.repo, commit) as tree,
            tempfile.TemporaryDirectory(prefix="portkit-") as folder,
        ):
            junit = os.path.join(folder, "junit.xml")
            command = [
                *(self.python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-c", os.devnull),
                *(f"--rootdir={module.path}", f"--confcutdir={module.path}"),
                *(f"--junit-xml={junit}", *_test_files(module)),
            ]
            env = environment(active, folder, self._variables(module, way, tree))
            outcome = run_command(command, tree, self.timeout, env=env, is_own=self._is_own(module))
            return outcome, read_tally(junit), gather(folder)

    def _variables(self, module: Module, way: str, tree: str) -> dict[str, str]:
        env = {
            name: text for name, text in user_environment().items() if name not in _NOT_INHERITED
        }
        prefixes = self._prefixes(module) or [
            f"{root}/" for root in SOURCE_ROOTS if os.path.isdir(f"{tree}/{root}")
        ]
        search = [os.path.join(tree, prefix) for prefix in dict.fromkeys([*prefixes, ""])]
        search += map(os.path.abspath, filter(None, env.get("PYTHONPATH", "").split(os.pathsep)))
        return env | {
            "PYTHONPATH": os.pathsep.join(search),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PORTKIT_DEFAULTS": "off",
            "PORTKIT_TEST_MODE": way,
            "PORTKIT_TEST_TREE": tree,
        }

    def _prefixes(self, module: Module) -> list[str]:
        """The shallowest folder of the repository that holds the module's package, if any does."""
        top = module.package.partition(".")[0]
        places = (installed_path(path, top) for path in self.paths if top and top in path)
        return sorted({place.prefix for place in places if place.top == top}, key=len)[:1]

    def _is_own(self, module: Module) -> Callable[[str], bool]:
        """A test for top-level names whose absence is the change's fault, not the machine's."""
        places = (installed_path(path, module.package) for path in (*self.paths, *module.files))
        own = {place.top for place in places if import_name(place.path)}
        return lambda name: name in own


def _test_files(module: Module) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(module.path), "test_*.py")))


def _requirements(module: Module, ordered: list[Module]) -> list[Module]:
    needed = set(module.requires)
    for other in reversed(ordered):
        if other.name in needed:
            needed.update(other.requires)
    return [other for other in ordered if other.name in needed]
