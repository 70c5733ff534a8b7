"""Refresh 1,000 modules with 200 fixes, beside `git rebase --autosquash` of the same branch.

Each module edits a line of its own, in files that several modules share. Every run is a whole
process on a fresh copy of the repository, and the folder must then rebuild the branch.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from tests.benchmarks.bench_modules import timed
from tests.benchmarks.bench_port import PORTKIT, run

LINES = 100
APPLY = [*PORTKIT, "apply", "--all", "--onto", "main", "--no-check", "--branch"]


def commit(branch, message, files, parent=None):
    text = f"commit refs/heads/{branch}\ncommitter A <a@example.com> 1700000000 +0000\n"
    text += f"data {len(message) + 1}\n{message}\n\n" + (f"from {parent}\n" if parent else "")
    for path, lines in files.items():
        content = "".join(lines)
        text += f"M 100644 inline {path}\ndata {len(content)}\n{content}\n"
    return text


def build(folder, modules, fixes, files, folders):
    """Make the modules, and the branches `fixups` and `plain` with fixes to their lines."""
    run(["git", "init", "-q", "-b", "main", folder], ".")
    run(["git", "config", "user.name", "A"], folder)
    run(["git", "config", "user.email", "a@example.com"], folder)
    paths = [f"pkg{n % folders}/file{n}.py" for n in range(files)]
    texts = {path: [f"line{n}_{at} = 0\n" for at in range(LINES)] for n, path in enumerate(paths)}

    def edit(number, value):
        path, at = paths[number % files], number // files * 10
        texts[path][at] = f"module{number} = {value}\n"
        return {path: texts[path]}

    def load(stream):
        subprocess.run(
            ["git", "fast-import", "--quiet"], cwd=folder, input=stream.encode(), check=True
        )

    stream = commit("main", "Start", texts)
    for n in range(modules):
        stream += commit("vendor", f"Change {n}", edit(n, 1), None if n else "refs/heads/main")
    load(stream)
    run([*PORTKIT, "extract", "--from", "vendor", "--onto", "main"], folder)
    run([*APPLY, "applied"], folder)
    stream = ""
    for turn, n in enumerate(random.Random(0).sample(range(modules), fixes)):
        parent, change = None if turn else "refs/heads/applied^0", edit(n, 2)
        stream += commit("fixups", f"fixup! Change {n}", change, parent)
        stream += commit("plain", f"Fix {n}", change, parent)
    load(stream)


def size(folder):
    return sum(os.path.getsize(Path(top, n)) for top, _, names in os.walk(folder) for n in names)


def one_run(source, command):
    """Seconds on the clock and of CPU time, and the megabytes that `.git` grew by."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(source, Path(scratch, "copy"))
        if "rebase" in command:
            run(["git", "checkout", "-qf", "fixups"], copy)
        before = size(copy / ".git")
        times = timed(command, copy)
        grown = (size(copy / ".git") - before) / 1e6
        run([*APPLY, "again"], copy)
        result = "HEAD" if "rebase" in command else "again"
        trees = run(["git", "rev-parse", f"{result}^{{tree}}", "plain^{tree}"], copy).split()
        assert trees[0] == trees[1]
    return *times, grown


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--modules", type=int, default=1000)
    parser.add_argument("--fixes", type=int, default=200)
    parser.add_argument("--files", type=int, default=500)
    parser.add_argument("--folders", type=int, default=20)
    options = parser.parse_args()
    jobs = {
        "refresh, fixup! commits": [*PORTKIT, "refresh", "--branch", "fixups"],
        "refresh --absorb": [*PORTKIT, "refresh", "--branch", "plain", "--absorb"],
        "git rebase --autosquash": [
            "git",
            "-c",
            "sequence.editor=true",
            "rebase",
            "-qi",
            "--autosquash",
            "main",
        ],
    }
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source")
        build(source, options.modules, options.fixes, options.files, options.folders)
        for name, command in jobs.items():
            runs = [one_run(source, command) for _ in range(options.runs)]
            clock, cpu, grown = map(statistics.median, zip(*runs, strict=True))
            print(f"{name:26} {clock:6.2f} s {cpu:6.2f} s of CPU {grown:6.1f} MB", flush=True)


if __name__ == "__main__":
    main()
