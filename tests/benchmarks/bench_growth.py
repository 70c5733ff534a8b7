"""Every command at a usual size and at ten times that: CPU time and peak memory, whole process.

Exits 1 if one grows clearly faster than its input. A ratio leaves out the cost of starting.
"""

import argparse
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from portkit.cli.main import SECTIONS
from tests.benchmarks.bench_port import PORTKIT, measure, run
from tests.benchmarks.growth_forks import FORKS

SCALE = 10
MOST_RATIO = 20
LEAST_SECONDS, LEAST_MEGABYTES = 0.1, 5
"""A smaller cost at the usual size is mostly noise, so it counts as this much."""


class Step(NamedTuple):
    """A shell command, the step that prepares the repository for it, and its exit code."""

    command: str
    after: str = ""
    code: int = 0


FORK = "--from vendor --onto main"
MODULES = "--all --patches patches"
STOP = "portkit port --from vendor --onto next --branch v2 --no-check"
STEPS = {
    "scan": Step(f"portkit scan {FORK}"),
    "port": Step(f"portkit port {FORK} --branch v2 --no-check"),
    "port, checks": Step(f"portkit port {FORK} --branch v2 --report ../port.html"),
    "port --consolidate": Step(
        f"portkit port {FORK} --branch v2 --no-check --consolidate", "merge"
    ),
    "undo": Step("portkit undo", "port"),
    "check": Step("portkit check main..v2", "port"),
    "check --merge": Step("portkit check --merge vendor", "merge"),
    "audit": Step("portkit audit ../plugin --base base --onto vendor", "plugin", 1),
    "port, to a stop": Step(STOP, code=3),
    "skip": Step("portkit skip || test $? = 3", "port, to a stop"),
    "port --at-once": Step(f"{STOP} --at-once", code=3),
    "port --resolve": Step(f"{STOP} --at-once --resolve", code=3),
    "status": Step("portkit status --report ../stop.html", "port --at-once"),
    "conflicts": Step("portkit conflicts", "port --at-once"),
    "abort": Step("portkit abort", "port --at-once"),
    "kept": Step("portkit kept --move-to ../kept && test -d ../kept", "aborted"),
    "take": Step("portkit take vendor .", "port --at-once"),
    "continue": Step("portkit continue", "take"),
    "resolutions": Step("portkit resolutions show", "continue"),
    "port, remembered": Step(f"{STOP} --at-once --force", "continue"),
    "init": Step("portkit init --wheel --name acme"),
    "extract": Step(f"portkit extract {FORK}"),
    "extract --name": Step(f"portkit extract {FORK} --name all"),
    "extract, again": Step(f"portkit extract {FORK}", "extract"),
    "forecast": Step("portkit forecast --all --onto next --json >../result.json", "extract", 1),
    "report": Step("portkit report ../result.json --report ../all.html", "forecast", 1),
    "apply": Step("portkit apply --all --onto main --branch v2 --no-check", "extract"),
    "apply, no base": Step("portkit apply --all --onto main --branch v2 --no-check", "no base"),
    "apply, no base, to a stop": Step(
        "portkit apply --all --onto next --branch v2 --no-check", "no base", 3
    ),
    "apply, a rule": Step("portkit apply --all --onto main --branch v2 --no-check", "rule"),
    "apply --at-once": Step(
        "portkit apply --all --onto next --branch v2 --no-check --at-once", "extract", 3
    ),
    "refresh --check": Step("portkit refresh --branch v2 --check", "apply"),
    "refresh": Step("portkit refresh --branch v2", "resolved"),
    "refresh --absorb": Step("portkit refresh --branch v2 --absorb", "fixed"),
    "diff": Step("portkit diff ../before patches", "refresh"),
    "bisect": Step("portkit bisect --all --onto main -- grep -q . ../none", "extract", 1),
    "ci fetch": Step("portkit ci fetch --url ../origin", "committed"),
    "ci prepare": Step("portkit ci prepare --all --onto upstream/main --out ../port", "ci fetch"),
    "ci publish": Step("portkit ci publish ../port", "ci prepare"),
    "list": Step("portkit list --check", "extract"),
    "show": Step("portkit show change-2", "extract"),
    "blame": Step("portkit blame $FILE:3", "extract"),
    "edit rename": Step("portkit edit rename change-2 first", "extract"),
    "edit move": Step("portkit edit move change-2 --after change-3", "extract"),
    "edit join": Step("portkit edit join $(grep -v '#' patches/series) --name all", "extract"),
    "edit split": Step("portkit edit split change-2 --paths $FILE --name part", "extract"),
    "drop": Step("portkit drop $(tail -n 1 patches/series)", "extract"),
    "export": Step("portkit export --all --onto main --out ../mails", "extract"),
    "new": Step("portkit new --from-series ../mails/series --patches ../adopted", "export"),
    "run": Step(f"portkit run {MODULES} -- python ../import_all.py", "installed"),
    "verify": Step(f"portkit verify {MODULES}", "installed"),
    "bake": Step("portkit bake --all --onto ../site --out ../dist", "installed"),
    "test": Step("portkit test change-2 --onto main", "installed"),
}
PREPARATIONS = {
    "merge": Step(
        "git worktree add -q ../merged vendor && git -C ../merged merge -q --no-edit main"
        " && git worktree remove ../merged"
    ),
    "plugin": Step(
        'mkdir ../plugin && for name in $(cat ../edited); do echo "import $name\n'
        '$name.f${name##*mod}_1 = lambda x, y: 0"; done >../plugin/patches.py'
    ),
    "no base": Step(
        "for ref in main next; do tip=$(git commit-tree -m $ref $ref^{tree}) &&"
        " git branch -qf $ref $tip; done && git branch -qD vendor base"
        " && git reflog expire --expire=now --all && git gc -q --prune=now",
        "extract",
    ),
    "aborted": Step(
        "nested=.git/portkit/worktree/nested && git init -q $nested"
        " && git archive main | tar -x -C $nested && portkit abort",
        "port --at-once",
    ),
    "rule": Step("mkdir -p patches/rule && cp ../rule.toml patches/rule/patch.toml"),
    "resolved": Step(
        "cp -r patches ../before && portkit take vendor . && portkit continue", "apply --at-once"
    ),
    "fixed": Step(
        "git worktree add -q ../fixed v2 && cd ../fixed"
        " && git diff --name-only main | xargs sed -i 's/2\\(\",\\|,\\|\\)$/5\\1/'"
        " && git commit -qam 'Fix it all' && cd ../repo && git worktree remove ../fixed",
        "apply",
    ),
    "committed": Step(
        "echo 'skip_checks = [\"interfaces\"]' >portkit.toml && git add . && git commit -qm Keep"
        " && git clone -q --bare . ../origin && git remote add origin ../origin",
        "extract",
    ),
    "installed": Step(
        "mkdir -p ../site/pkg0-1.dist-info && git archive main | tar -x -C ../site"
        " && printf 'Name: pkg0\\nVersion: 1\\n' >../site/pkg0-1.dist-info/METADATA"
        " && printf 'Wheel-Version: 1.0\\nTag: py3-none-any\\n' >../site/pkg0-1.dist-info/WHEEL"
        " && sed 's/^/import /' ../edited >../import_all.py"
        " && cp ../test_source.py patches/change-2",
        "extract",
    ),
}
RULE = """\
format = 1
summary = "Rewrite a line in most functions, or in a third of the entries"

[[rules]]
paths = "**/*.py"
match.any = [{ pattern = "y * $A" }, { kind = "true", pattern = "$A" }]
rewrite = "int($A)"
count = "1+"
"""
TEST = """\
import inspect
import {name}

def test_it_is_patched():
    assert inspect.getsource({name}) != {unpatched!r}
"""

CHECKS = "port, checks|check|check --merge"
STOPS = "port --at-once|status|conflicts|take|continue|resolutions|port, remembered"
LOOP = "port|extract|apply|refresh|diff"
HUNKS = f"{LOOP}|{STOPS}|apply, no base|apply, no base, to a stop|blame|run"
USUAL_ROWS = {
    "commits": "|".join(name for name in STEPS if name != "audit"),
    "tree": "scan|port|port, checks|port, to a stop|extract|apply|forecast",
    "stack": f"{LOOP}|port --consolidate|continue|apply, no base|blame|edit join|drop|run",
    "wide": f"{LOOP}|{STOPS}|{CHECKS}|audit",
    "moves": "port|extract|apply",
    "lock": f"{HUNKS}|apply, a rule",
    "table": "port|extract|apply, no base, to a stop|continue",
    "binary": "port|extract|apply|apply, no base|refresh --check|export",
}
"""For each fork, the steps that its way of growing bears on most. `--only` can name any other."""


class Bench:
    """One fork at one size. It keeps a copy of each state that another step starts from."""

    def __init__(self, scratch, fork, scale):
        self.scratch, self.work = scratch, scratch / "work"
        self.repo, self.states = self.work / "repo", {}
        FORKS[fork](self.repo, scale)
        run(["git", "symbolic-ref", "HEAD", "refs/heads/home"], self.repo)
        first = self._git("rev-list", "base..vendor")[-1]
        self.file = self._git("diff", "--name-only", "--diff-filter=M", "base", first)[0]
        edited = self._git("diff", "--name-only", "base", "vendor", "--", "*.py")
        (self.work / "edited").write_text("".join(f"{import_name(path)}\n" for path in edited))
        if self.file.endswith(".py") and self._git("ls-tree", "main", self.file):
            unpatched = run(["git", "show", f"main:{self.file}"], self.repo) + "\n"
            test = TEST.format(name=import_name(self.file), unpatched=unpatched)
            (self.work / "test_source.py").write_text(test)
        (self.work / "rule.toml").write_text(RULE)
        self._keep("")

    def _git(self, *arguments):
        return run(["git", *arguments], self.repo).split()

    def _keep(self, name):
        self.states[name] = self.work.rename(self.scratch / str(len(self.states)))

    def measure(self, name):
        """Run a step on a fresh copy of its state. Return its CPU seconds and megabytes."""
        command = self.prepare(name)
        figures = measure(command, self.repo, cpu=True)
        if any(step.after == name for step in (STEPS | PREPARATIONS).values()):
            self._keep(name)
        return figures

    def prepare(self, name):
        """Lay out the state that a step starts from, and return the step's command."""
        step = (STEPS | PREPARATIONS)[name]
        if step.after not in self.states:
            self.measure(step.after)
        shutil.rmtree(self.work, ignore_errors=True)
        shutil.copytree(self.states[step.after], self.work, symlinks=True)
        programs, work = (shlex.quote(str(it)) for it in (Path(PORTKIT[0]).parent, self.work))
        variables = f"PATH={programs}:$PATH PORTKIT_CACHE={work}/cache PYTHONPATH={work}/site"
        script = f"export {variables} FILE={self.file}; {step.command}; test $? = {step.code}"
        return ["sh", "-c", script]


def import_name(path):
    return path.removesuffix(".py").replace("/", ".")


def compare(fork, names, start):
    """Print a row for each step, and return the names of those that grow too fast."""
    print(f"\n{fork}: {FORKS[fork].__doc__}", flush=True)
    too_fast = []
    with tempfile.TemporaryDirectory() as scratch:
        benches = [Bench(Path(scratch, str(scale)), fork, scale) for scale in (1, SCALE)]
        for name in names:
            usual, large = (bench.measure(name) for bench in benches)
            seconds, megabytes = (
                max(large[n] - start[n], 0) / max(usual[n] - start[n], least)
                for n, least in enumerate((LEAST_SECONDS, LEAST_MEGABYTES))
            )
            fails = max(seconds, megabytes) > MOST_RATIO
            too_fast += [f"{fork}/{name}"] * fails
            print(
                f"  {name:26} {usual[0]:5.2f} to {large[0]:6.2f} s, {seconds:5.1f} times"
                f"  {usual[1]:4.0f} to {large[1]:4.0f} MB, {megabytes:4.1f} times"
                + "  SUPERLINEAR"
                * fails,
                flush=True,
            )
    return too_fast


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", metavar="ROW", help="such as lock/extract, lock/ or /extract"
    )
    options = parser.parse_args()
    commands = {name for section in SECTIONS.values() for name in section} - {"demo"}
    missing = commands - {name.replace(",", " ").split()[0] for name in STEPS}
    assert not missing, f"no step measures {missing}"
    start = min(measure([*PORTKIT, "port", "--help"], ".", cpu=True) for _ in range(5))
    print(f"Starting takes {start[0]:.2f} s and {start[1]:.0f} MB.")
    too_fast, measured, only = [], False, set(options.only or ())
    for fork, usual in USUAL_ROWS.items():
        names = [
            name
            for name in STEPS
            if f"{fork}/{name}" in only
            or (name in usual.split("|") and (not only or only & {f"{fork}/", f"/{name}"}))
        ]
        if names:
            measured = True
            too_fast += compare(fork, names, start)
    if not measured:
        parser.error("--only names no row")
    return f"Growing faster than the input: {', '.join(too_fast)}" if too_fast else 0


if __name__ == "__main__":
    sys.exit(main())
