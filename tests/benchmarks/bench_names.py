"""The `names` check on real backports that landed exactly as git merges them.

Every alarm there is counted as false. Needs PORTKIT_CLONES and PORTKIT_BACKPORTS.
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
from tests.support import IDENTITY, backports, portkit_process, real_clone

WHOLE_PORTS = 15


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


def time_whole_port(path, row, *flags):
    started = time.perf_counter()
    sources = "--pick", row["source"], "--onto", row["onto"]
    done = portkit_process("port", *sources, "--dry-run", *flags, cwd=path, env=IDENTITY)
    assert done.code in (0, 1), done.text
    return time.perf_counter() - started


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
            if name.endswith("vllm-fork"):
                sample = ports[:: max(1, len(ports) // WHOLE_PORTS)]
                for label, flags in (("all checks", ()), ("--no-check", ("--no-check",))):
                    seconds = [time_whole_port(path, row, *flags) for row in sample]
                    print(f"  whole process, {len(sample)} ports, {label}: {spread(seconds)}")
    alarms = outcomes.count("failed")
    print(f"alarms on {alarms} of {len(outcomes)} ports ({alarms / len(outcomes):.1%})")
    print(f"not checked in full: {outcomes.count('unavailable')}")


if __name__ == "__main__":
    main()
