"""The `names` check on real backports that landed exactly as git merges them, and on vllm-fork.

Every alarm on a backport is counted as false. Needs PORTKIT_CLONES.
"""

import os
import statistics
import tempfile
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path

from portkit.checks.runner import run_checks
from portkit.git.commits import write_commit
from portkit.git.merge.trees import merge_trees
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.model import Change, Record, Result
from portkit.settings import Settings
from tests.support import IDENTITY, Git, portkit_process, real_clone, table

WHOLE_PORTS = 15
FORK_TIP = "555a209c47942052dd74612d40c2f361286f8d77"
NEXT_BASE = "7661e92ef85e552936195ae4b803e292b9a96776"


def check_backport(path, row):
    """The check and its seconds, with nothing cached from another port."""
    with Repo(str(path)) as repo:
        source, onto = repo.objects.commit(row["source"]), repo.objects.commit(row["onto"])
        base = repo.objects.commit(source.parents[0]).tree
        head = write_commit(repo, merge_trees(repo, base, onto.tree, source.tree).tree, [onto.oid])
        change = Change(source.message, None, base, source.tree)
        record = Record(source.oid, source.subject, change=change, ported=head)
        result = Result(onto.oid, "onto", commits=[record], head=head)
        started = time.perf_counter()
        [check] = run_checks(repo, result, Settings(), only=["names"])
        return check, time.perf_counter() - started


def clean_picks(path):
    """The vendor's latest commits that change Python and merge cleanly into its next base."""
    commits = Git(path)("rev-list", "--first-parent", "--no-merges", "-200", FORK_TIP).split()
    with Repo(str(path)) as repo:
        onto = repo.objects.commit(NEXT_BASE).tree
        for commit in map(repo.objects.commit, commits):
            base = repo.objects.commit(commit.parents[0]).tree
            merge = merge_trees(repo, base, onto, commit.tree)
            edits = diff_trees(repo, onto, merge.tree) if merge.clean else []
            if any(edit.path.endswith(".py") for edit in edits):
                yield commit.oid


def time_fork_ports(path):
    picks = list(islice(clean_picks(path), WHOLE_PORTS))
    print(f"vllm-fork: {len(picks)} ports that change Python, whole process")
    settings = path / "quick.toml"
    settings.write_text('skip_checks = ["interfaces"]\n')  # It has a benchmark of its own.
    ways = {"default checks but interfaces": ["--config", settings], "--no-check": ["--no-check"]}
    for name, options in ways.items():
        port = "port", "--onto", NEXT_BASE, "--dry-run", *options
        wall, cpu = zip(*(timed(path, *port, "--pick", pick) for pick in picks), strict=True)
        print(f"  {name}: {spread(wall)}; of CPU, {spread(cpu)}")


def timed(path, *args):
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    done = portkit_process(*args, cwd=path, env=IDENTITY)
    assert done.code in (0, 1), done.text
    return time.perf_counter() - wall, sum(os.times()[:4]) - cpu


def spread(seconds):
    return f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s"


def main():
    rows = defaultdict(list)
    for row in table("backports"):
        if row["git_result"] == "clean-same":
            rows[row["repo"]].append(row)
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        for name, ports in rows.items():
            path = real_clone(name, Path(folder, name)).path
            checks, seconds = zip(*(check_backport(path, row) for row in ports), strict=True)
            outcomes += [check.result for check in checks]
            print(f"{name}: {len(ports)} ports, names check {spread(seconds)}")
            for row, check in zip(ports, checks, strict=True):
                for found in check.findings:
                    print(f"  {row['source'][:10]} {found.path}:{found.line}: {found.message}")
        alarms = outcomes.count("failed")
        print(f"alarms on {alarms} of {len(outcomes)} ports ({alarms / len(outcomes):.1%})")
        print(f"not checked in full: {outcomes.count('unavailable')}")
        time_fork_ports(real_clone("vllm-fork", Path(folder, "fork")).path)


if __name__ == "__main__":
    main()
