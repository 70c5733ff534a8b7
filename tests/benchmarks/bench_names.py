"""The `names` check on real backports that landed exactly as git merges them, and on vllm-fork.

Every alarm on a backport is counted as false. Needs PORTKIT_CLONES and PORTKIT_BACKPORTS.
"""

import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from portkit.checks.runner import run_checks
from portkit.git.commits import write_commit
from portkit.git.merge import merge_trees
from portkit.git.repo import Repo
from portkit.model import Change, Record, Result
from portkit.settings import Settings
from tests.support import IDENTITY, Git, backports, portkit_process, real_clone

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


def time_fork_ports(path):
    """Whole processes, on the vendor's latest commits that merge cleanly into its next base."""
    commits = Git(path)("rev-list", "--first-parent", "--no-merges", "-200", FORK_TIP).split()
    checked, unchecked = [], []
    for commit in commits:
        port = "port", "--pick", commit, "--onto", NEXT_BASE, "--dry-run", "--json"
        done, seconds = timed(path, *port, "--no-check")
        if done.code == 0 and Git(path)(
            "diff", "--name-only", NEXT_BASE, done.json["head"], "*.py"
        ):
            unchecked.append(seconds)
            checked.append(timed(path, *port)[1])
        if len(checked) == WHOLE_PORTS:
            break
    print(f"vllm-fork: {len(checked)} ports that change Python, whole process")
    print(f"  default checks: {spread(checked)}\n  --no-check: {spread(unchecked)}")


def timed(path, *args):
    started = time.perf_counter()
    done = portkit_process(*args, cwd=path, env=IDENTITY)
    assert done.code != 2, done.text
    return done, time.perf_counter() - started


def spread(seconds):
    return f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s"


def main():
    rows = defaultdict(list)
    for row in backports():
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
        time_fork_ports(real_clone("vllm-fork", Path(folder, "fork")).path)
    alarms = outcomes.count("failed")
    print(f"alarms on {alarms} of {len(outcomes)} ports ({alarms / len(outcomes):.1%})")
    print(f"not checked in full: {outcomes.count('unavailable')}")


if __name__ == "__main__":
    main()
