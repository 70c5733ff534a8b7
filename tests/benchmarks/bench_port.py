"""Port a synthetic fork with portkit and with each peer that is installed.

Every run is a whole process on a fresh copy of the repository, and must reach the same tree.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import IDENTITY

ENV = os.environ | IDENTITY | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
ENV |= {"JJ_USER": "Porter", "JJ_EMAIL": "porter@example.com", "JJ_CONFIG": ""}
PORTKIT = [str(Path(sys.executable).with_name("portkit"))]
PORT = [*PORTKIT, "port", "--from", "vendor", "--onto", "main", "--branch", "v2"]
WITHOUT_INTERFACES = """echo 'skip_checks = ["interfaces"]' >portkit.toml && exec "$@" """
FUNCTIONS = 20


def path_of(number):
    return f"pkg{number // 1000}/sub{number // 50 % 20}/mod{number}.py"


def content(number, edits):
    return "\n\n".join(
        f"def f{number}_{n}(x):\n    y = x + {n}\n    return y * {edits.get(n, 1)}\n"
        for n in range(FUNCTIONS)
    )


def _commit(branch, mark, parent, files):
    who = f"Vendor <vendor@example.com> {1_700_000_000 + mark} +0000"
    message = f"Change {mark}\n"
    yield f"commit refs/heads/{branch}\nmark :{mark}\nauthor {who}\ncommitter {who}\n"
    yield f"data {len(message)}\n{message}" + (f"from :{parent}\n" if parent else "")
    for number, edits in files.items():
        text = content(number, edits)
        yield f"M 644 inline {path_of(number)}\ndata {len(text)}\n{text}\n"


def build(folder, files=3000, commits=300, upstream=200):
    """`vendor` edits 3 files a commit; `main` has edited other lines of a third of those files."""
    rng = random.Random(1)
    stream = list(_commit("base", 1, None, {number: {} for number in range(files)}))
    edited = {}
    for mark in range(2, commits + 2):
        chosen = rng.sample(range(files), 3)
        for number in chosen:
            edited.setdefault(number, {})[rng.randrange(FUNCTIONS // 2)] = mark
        stream += _commit("vendor", mark, mark - 1, {number: edited[number] for number in chosen})
    shared = rng.sample(sorted(edited), len(edited) // 3)
    for step in range(upstream):
        mark = commits + 2 + step
        changes = {number: {FUNCTIONS - 2: mark} for number in shared[step::upstream]}
        stream += _commit("main", mark, mark - 1 if step else 1, changes)
    run(["git", "init", "-q", "-b", "main", folder], ".")
    run(["git", "fast-import", "--quiet"], folder, input="".join(stream).encode())
    run(["git", "config", "gc.auto", "0"], folder)
    run(["git", "config", "maintenance.auto", "false"], folder)


def run(command, cwd, **options):
    done = subprocess.run(command, cwd=cwd, env=ENV, capture_output=True, **options)
    assert done.returncode == 0, (command, done.stdout, done.stderr)
    return done.stdout.decode().strip()


def measure(command, cwd, *, cpu=False):
    """Seconds, and the peak megabytes of the largest process, measured from a small parent.

    The seconds are the clock's, or with `cpu` those that all its processes used.
    """
    script = (
        "import resource, subprocess, sys, time\n"
        "start = time.perf_counter()\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN)\n"
        "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    figures = run([sys.executable, "-S", "-c", script, *command], cwd).split()
    clock, used, megabytes = map(float, figures)
    return used if cpu else clock, megabytes


def tools(gits):
    """Each tool's untimed set-up, its timed command, and the ref that then holds the result."""
    found = {
        "portkit --no-check": ([], [*PORT, "--no-check"], "v2"),
        "portkit, no interfaces": ([], ["sh", "-c", WITHOUT_INTERFACES, "sh", *PORT], "v2"),
        "portkit, with checks": ([], PORT, "v2"),
    }
    checkout = ["git", "reset", "-q", "--hard"]
    for git in gits:
        version = run([git, "version"], ".").split()[2]
        pick = [git, "cherry-pick", "base..vendor"]
        found[f"git cherry-pick {version}"] = ([checkout, [git, "status"]], pick, "HEAD")
        if tuple(map(int, version.split(".")[:2])) >= (2, 44):
            replay = f"{git} replay --onto main base..vendor | {git} update-ref --stdin"
            found[f"git replay {version}"] = ([], ["sh", "-c", replay], "vendor")
    if shutil.which("jj"):
        rebase = ["jj", "--ignore-working-copy", "rebase", "-b", "vendor", "-d", "main"]
        export = ["sh", "-c", f"{' '.join(rebase)} && jj --ignore-working-copy git export"]
        found["jj rebase"] = ([checkout, ["jj", "git", "init", "--colocate"]], export, "vendor")
    if shutil.which("stg"):
        stack = [["git", "checkout", "-qf", "vendor"], ["stg", "init"]]
        stack.append(["stg", "uncommit", "--to", "base", "--exclusive"])
        found["stg rebase"] = (stack, ["stg", "rebase", "main"], "HEAD")
    return found


def compare(files, commits, runs, chosen):
    print(f"\n{files:,} files, {commits:,} commits; median of {runs}")
    with tempfile.TemporaryDirectory() as scratch:
        source, copy = Path(scratch, "source"), Path(scratch, "copy")
        build(source, files, commits)
        trees = set()
        for name, (setup, command, ref) in chosen.items():
            samples = []
            for _ in range(runs):
                shutil.copytree(source, copy)
                if setup:
                    run(setup[0], copy)
                    time.sleep(1)  # Git rereads files that are as new as its index.
                for step in setup[1:]:
                    run(step, copy)
                os.sync()
                samples.append(measure(command, copy))
                trees.add(run(["git", "rev-parse", f"{ref}^{{tree}}"], copy))
                shutil.rmtree(copy)
            assert len(trees) == 1, f"{name} made another tree"
            seconds, megabytes = map(statistics.median, zip(*samples, strict=True))
            print(f"  {name:26} {seconds:7.2f} s {megabytes:5.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--git", action="append", default=[], help="another git, as a peer")
    parser.add_argument("--only", nargs="+", default=[""], help="tools whose name holds a word")
    options = parser.parse_args()
    found = tools(["git", *options.git])
    chosen = {name: tool for name, tool in found.items() if any(w in name for w in options.only)}
    seconds = statistics.median(measure([*PORTKIT, "--help"], ".")[0] for _ in range(9))
    print(f"portkit --help: {seconds:.3f} s")
    compare(3000, 300, options.runs, chosen)
    compare(30000, 300, options.runs, chosen)
    in_memory = {name: tool for name, tool in chosen.items() if not tool[0]}
    compare(30000, 3000, options.runs, in_memory)


if __name__ == "__main__":
    main()
