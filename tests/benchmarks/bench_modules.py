"""Extract 300 commits and apply 300 modules, beside `git cherry-pick` of the same commits.

Every run is a whole process on a fresh copy of the repository, and must reach the same tree.
"""

import argparse
import os
import resource
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from tests.benchmarks.bench_port import PORTKIT, build, measure, run

EXTRACT = [*PORTKIT, "extract", "--from", "vendor", "--onto", "main"]
APPLY = [*PORTKIT, "apply", "--all", "--onto", "main", "--branch", "v2"]


def timed(command, folder):
    """Seconds on the clock, and of CPU time in every process."""
    os.sync()
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, _ = measure(command, folder)
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def one_round(source, scratch):
    """Each job's times."""
    picked, kept, checked, fresh = (Path(scratch, name) for name in "abcd")
    for copy in (picked, kept, checked):
        shutil.copytree(source, copy)
    run(["git", "clone", "-qn", "--single-branch", source.as_uri(), fresh], scratch)
    run(["git", "reset", "-q", "--hard"], picked)
    time.sleep(1)  # Git rereads files that are as new as its index.
    run(["git", "status"], picked)
    times = {"git cherry-pick": timed(["git", "cherry-pick", "base..vendor"], picked)}
    times["extract"] = timed(EXTRACT, kept)
    for copy in (checked, fresh):
        shutil.copytree(kept / "patches", copy / "patches")
    times["apply --no-check"] = timed([*APPLY, "--no-check"], kept)
    times["the same, in a fresh clone"] = timed([*APPLY, "--no-check"], fresh)
    times["apply, with checks"] = timed(APPLY, checked)
    times["refresh --check"] = timed([*PORTKIT, "refresh", "--check", "--branch", "v2"], kept)
    results = [(picked, "HEAD"), (kept, "v2"), (checked, "v2"), (fresh, "v2")]
    assert len({run(["git", "rev-parse", f"{ref}^{{tree}}"], copy) for copy, ref in results}) == 1
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--files", type=int, nargs="+", default=[3000, 30000])
    options = parser.parse_args()
    for files in options.files:
        print(f"\n{files:,} files, 300 commits; median of {options.runs}")
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "source")
            build(source, files)
            rounds = []
            for _ in range(options.runs):
                with tempfile.TemporaryDirectory() as scratch:
                    rounds.append(one_round(source, scratch))
        for name in rounds[0]:
            clock, cpu = map(statistics.median, zip(*(r[name] for r in rounds), strict=True))
            print(f"  {name:28} {clock:6.2f} s {cpu:6.2f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
