"""Forecasts of a long-lived fork on its next base, beside the stop that `--at-once` then makes.

Needs PORTKIT_CLONES. Times are those of all processes, which a busy machine distorts least.
"""

import os
import tempfile
import time
from collections import Counter

from tests.support import IDENTITY, portkit_process, real_clone

CASES = {
    "207 commits, with first bad commits": ("9bb65b727b", "a79e522984", [], 30),
    "918 commits, --no-first-bad": ("555a209c47", "7661e92ef8", ["--no-first-bad"], 15),
}


def measure(git, name, fork, onto, options, goal):
    move = f"--from={fork}", "--consolidate", f"--onto={onto}", "--json"
    objects = git("count-objects", "-v")
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    answer = portkit_process("forecast", *move, *options, cwd=git.path).json
    wall, cpu = time.perf_counter() - wall, sum(os.times()[:4]) - cpu
    cells, (size,) = answer["results"], answer["sizes"]
    print(f"{name}: {wall:.1f} s, {cpu:.1f} s of CPU (goal: {goal} s)")
    print(f"  {dict(Counter(cell['verdict'] for cell in cells))}")
    print(f"  {sum(bool(cell['first_bad']) for cell in cells)} first bad commits")
    print(f"  {size['files']} files, {size['hunks']} hunks, {size['stops']} stops", flush=True)
    assert git("count-objects", "-v") == objects

    port = portkit_process("port", *move, "--at-once", "--branch=moved", cwd=git.path).json
    hunks = portkit_process("conflicts", "--json", cwd=git.path).json["hunks"]
    portkit_process("abort", cwd=git.path)
    assert (size["files"], size["hunks"]) == (len(port["conflict"]["files"]), len(hunks))


def main():
    os.environ.update(IDENTITY, GIT_CONFIG_GLOBAL=os.devnull)
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            measure(real_clone("vllm-fork", folder), name, *case)


if __name__ == "__main__":
    main()
