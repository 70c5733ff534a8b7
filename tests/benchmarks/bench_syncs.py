"""How often the resolvers settle a file as a fork's maintainers did on merging upstream.

Needs PORTKIT_CLONES. For each merge in tests/tables/syncs.tsv, or in the table that PORTKIT_SYNCS
names, the fork's whole difference from the base is merged into upstream,
and each listed file is scored alone. It matches as in `bench_resolve`. Exits 1 below the targets.

A merge whose id ends in an odd digit is held out: look at the others only when tuning.
"""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from portkit.conflicts.auto_resolve import auto_resolve
from portkit.git.merge.trees import merge_trees
from portkit.git.repo import Repo
from portkit.git.trees import read_file
from portkit.model import Change
from portkit.settings import Settings
from tests.benchmarks.resolution_scoring import by_wiggle, matches
from tests.support import real_clone, table

MODES = {"--resolve-safe": "safe", "--resolve": True}
SAFE_SETTLED, SAFE_PRECISION, MATCHED, PRECISION = 0.20, 0.82, 0.30, 0.70


def part_of(row):
    return "held out" if int(row["merge"][-1], 16) % 2 else "tuning"


def conflict_of(repo, row):
    """The fork as one change, and its merge into upstream with only the listed files left."""
    base, fork, upstream = (repo.objects.tree_of(row[key]) for key in ("base", "fork", "upstream"))
    merge = merge_trees(repo, base, upstream, fork)
    files = [file for file in merge.files if file.path in row["files"].split()]
    return Change("Fork\n", None, base, fork, parent=row["base"]), replace(merge, files=files)


def resolutions(repo, row, change, merge, mode, skip=()):
    """Map each settled path to its content and the resolvers that took part."""
    settings = Settings(reuse_resolutions=False, skip_resolvers=list(skip))
    onto, tree = row["upstream"], repo.objects.tree_of(row["upstream"])
    settled = auto_resolve(repo, merge, change, tree, settings, resolve=mode, onto=onto)
    found = {}
    for done in settled.resolved:
        _, names = found.setdefault(done.path, (read_file(repo, settled.tree, done.path), []))
        names.append(done.by)
    return found


def score(repo, row, folder, skip, counts):
    change, merge = conflict_of(repo, row)
    listed = len(row["files"].split())
    counts["not in conflict"] += listed - len(merge.files)
    tools = {}
    for flag, mode in MODES.items():
        start = time.process_time()
        tools[flag] = resolutions(repo, row, change, merge, mode, skip)
        counts[flag, "seconds"] += time.process_time() - start
    if shutil.which("wiggle"):
        tools["wiggle"] = {p: (text, []) for p, text in by_wiggle(repo, merge, folder).items()}
    landed = repo.objects.tree_of(row["merge"])
    for tool, files in tools.items():
        right = {
            path: matches(path, files[path][0], read_file(repo, landed, path)) for path in files
        }
        for part in ("all", part_of(row), row["repo"]):
            counts[tool, part, "files"] += listed
            counts[tool, part, "settled"] += len(files)
            counts[tool, part, "matched"] += sum(right.values())
        for path, (_, names) in files.items() if tool == "--resolve" else ():
            for name in names:
                counts[name, "took part"] += 1
                counts[name, "right"] += right[path]


def show(counts, parts):
    print(f"{'tool':15} {'part':19} files  settled  matched  settled  matched  of settled")
    for tool in (*MODES, "wiggle"):
        for part in parts:
            files, done, right = (counts[tool, part, k] for k in ("files", "settled", "matched"))
            if files:
                rates = f"{done / files:7.1%}  {right / files:7.1%}  {right / (done or 1):10.1%}"
                print(f"{tool:15} {part:19} {files:5}  {done:7}  {right:7}  {rates}")
    if not shutil.which("wiggle"):
        print("wiggle is not installed")
    print("\nresolver         files it took part in  matching")
    for name in sorted(key[0] for key in counts if key[-1] == "took part"):
        files = counts[name, "took part"]
        print(f"{name:16} {files:21}  {counts[name, 'right'] / files:8.0%}")
    print(f"\n{counts['not in conflict']} listed files did not conflict, and count as unsettled")
    print(f"{counts['--resolve', 'seconds']:.1f} CPU seconds in --resolve, less git's")


def meets_targets(counts):
    (files, safe, safe_right), (_, settled, right) = (
        [counts[flag, "all", key] for key in ("files", "settled", "matched")] for flag in MODES
    )
    return (
        safe >= SAFE_SETTLED * files
        and safe_right >= SAFE_PRECISION * safe
        and right >= max(MATCHED * files, PRECISION * settled)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip-resolver", action="append", default=[], metavar="NAME")
    skip = parser.parse_args().skip_resolver
    rows = sorted(table("syncs"), key=lambda row: row["repo"])
    counts = Counter()
    for name, group in groupby(rows, key=lambda row: row["repo"]):
        with tempfile.TemporaryDirectory() as folder:
            clone = real_clone(name, Path(folder, "clone"))
            with Repo(str(clone.path)) as repo:
                for row in group:
                    score(repo, row, Path(folder), skip, counts)
    show(counts, ["all", "tuning", "held out", *dict.fromkeys(row["repo"] for row in rows)])
    return int(not meets_targets(counts))


if __name__ == "__main__":
    sys.exit(main())
