"""Consolidating three states of HabanaAI/vllm-fork: whole process, on a fresh clone each time.

The peer is git's own merge of the same fork with the same target, which cuts no patches.
Needs PORTKIT_CLONES. Exits 1 if case C takes 30 s or 500 MB.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.history.vllm_fork import FORKS, UPSTREAM
from tests.support import IDENTITY, real_clone

MOST_SECONDS, MOST_MEGABYTES = 30, 500


def measure(command, cwd):
    """The output, wall seconds, CPU seconds, and the megabytes of the largest process."""
    start = time.perf_counter()
    env = os.environ | IDENTITY
    with subprocess.Popen(command, cwd=cwd, env=env, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - start
    return output, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def run_case(case, target):
    tip, base, following = FORKS[case]
    onto = base if target == "base" else following
    with tempfile.TemporaryDirectory() as folder:
        git = real_clone("vllm-fork", Path(folder, "clone"))
        words = f"port --from {tip} --consolidate --upstream {UPSTREAM} --onto {onto}".split()
        command = [sys.executable, "-m", "portkit", *words, "--dry-run", "--no-check", "--json"]
        output, seconds, cpu, megabytes = measure(command, git.path)
        result = json.loads(output)
        if target == "base" and git.tree(result["head"]) != git.tree(tip):
            sys.exit(f"case {case}: the series does not give the fork's tree")
        merge = measure(["git", "merge-tree", "--write-tree", onto, tip], git.path)[1]
    patches = sum(commit["kind"] == "vendor" for commit in result["commits"])
    print(
        f"{case:4}  {target:4}  {result['status']:8}  {patches:7}  {seconds:6.1f}  {cpu:5.1f}"
        f"  {megabytes:4.0f}  {merge:11.2f}"
    )
    return seconds < MOST_SECONDS and megabytes < MOST_MEGABYTES


def main():
    if not os.environ.get("PORTKIT_CLONES"):
        sys.exit("Set PORTKIT_CLONES to a folder that holds a clone of HabanaAI/vllm-fork.")
    print("case  onto  status    patches  wall s  CPU s    MB  git merge s")
    within = [
        run_case(case, target) for case in sys.argv[1:] or FORKS for target in ("base", "next")
    ]
    sys.exit(0 if all(within) else 1)


if __name__ == "__main__":
    main()
