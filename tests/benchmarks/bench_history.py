"""Port, extract and apply 300 real commits, beside `git cherry-pick` of the same commits.

Upstream is the commits' base with one file added, so every commit must be made anew. Every run is
a whole process on a fresh copy with an empty cache, and must reach the same tree.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from tests.benchmarks.bench_modules import APPLY, EXTRACT, timed
from tests.benchmarks.bench_port import ENV, PORT, WITHOUT_INTERFACES, run
from tests.support import real_clone

TIPS = {"vllm-gaudi": "091bbadd", "vllm-ascend": "182b75ea"}
PEER = "git cherry-pick"
# A check that finds a fault in the real commits exits with 1, and has still done its work.
FINDINGS_ALLOWED = ["sh", "-c", '"$@"; [ $? -le 1 ]', "sh"]
JOBS = {
    PEER: ["git", "cherry-pick", "--keep-redundant-commits", "base..vendor"],
    "port --no-check": [*PORT, "--no-check"],
    "port, no interfaces": [*FINDINGS_ALLOWED, "sh", "-c", WITHOUT_INTERFACES, "sh", *PORT],
    "port": [*FINDINGS_ALLOWED, *PORT],
    "extract": EXTRACT,
    "apply --no-check": [*APPLY, "--no-check"],
    "the same, without the commits": [*APPLY, "--no-check"],
}
TARGETS = {"port --no-check": 10, "port, no interfaces": 3, "extract": 3, "apply --no-check": 5}


def build(name, folder, commits):
    """Make a repository with the branches `base`, `vendor` and `main`, on a clone's objects."""
    clone = real_clone(name, folder.with_suffix(".git"))
    tip = clone("rev-parse", TIPS[name])
    run(["git", "init", "-q", "-b", "main", folder], ".")
    alternates = "objects/info/alternates"
    shutil.copy(folder.with_suffix(".git") / alternates, folder / ".git" / alternates)
    run(["git", "config", "gc.auto", "0"], folder)
    run(["git", "config", "maintenance.auto", "false"], folder)
    run(["git", "branch", "vendor", tip], folder)
    run(["git", "branch", "base", f"{tip}~{commits}"], folder)
    run(["git", "reset", "-q", "--hard", "base"], folder)
    (folder / "UPSTREAM").write_text("Upstream has moved on.\n")
    run(["git", "add", "UPSTREAM"], folder)
    run(["git", "commit", "-qm", "Move on"], folder)


def copy_for(job, source, modules, copy):
    """Make the fresh copy that a job runs in."""
    if job == "the same, without the commits":
        run(["git", "init", "-q", "-b", "main", copy], ".")
        fetch = ["git", "fetch", "-q", "--depth=2", "--update-head-ok", source, "main:main"]
        run(fetch, copy)
    else:
        shutil.copytree(source, copy, symlinks=True)
    if job == PEER:
        time.sleep(1)  # Git rereads files that are as new as its index.
        run(["git", "status"], copy)
    if "apply" in JOBS[job]:
        shutil.copytree(modules, copy / "patches")


def compare(name, commits, runs, jobs):
    print(f"\n{name}, {commits} commits; median of {runs}")
    samples, trees = {job: [] for job in jobs}, set()
    with tempfile.TemporaryDirectory() as scratch:
        source, modules, copy = (Path(scratch, part) for part in ("source", "modules", "copy"))
        build(name, source, commits)
        ENV["PORTKIT_CACHE"] = os.fspath(copy / ".git" / "cache")
        if any("apply" in JOBS[job] for job in jobs):
            run([*EXTRACT, "--patches", modules], source)
        for _ in range(runs):
            for job in jobs:
                copy_for(job, source, modules, copy)
                samples[job].append(timed(JOBS[job], copy))
                if job != "extract":
                    ref = "HEAD" if job == PEER else "v2"
                    trees.add(run(["git", "rev-parse", f"{ref}^{{tree}}"], copy))
                    assert len(trees) == 1, f"{job} made another tree"
                shutil.rmtree(copy)
    peer = statistics.median(clock for clock, _ in samples[PEER])
    for job in jobs:
        clock, cpu = map(statistics.median, zip(*samples[job], strict=True))
        target = f" (target {TARGETS[job]})" if job in TARGETS else ""
        print(f"  {job:30} {clock:6.2f} s {cpu:6.2f} s of CPU {peer / clock:5.1f} times{target}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--commits", type=int, default=300)
    parser.add_argument("--repos", nargs="+", choices=TIPS, default=list(TIPS))
    parser.add_argument("--only", nargs="+", default=[""], help="jobs whose name holds a word")
    options = parser.parse_args()
    jobs = [job for job in JOBS if job == PEER or any(word in job for word in options.only)]
    for name in options.repos:
        compare(name, options.commits, options.runs, jobs)


if __name__ == "__main__":
    main()
