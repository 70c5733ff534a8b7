"""How often `--resolve` settles a real conflict as the maintainers did, beside wiggle.

Needs PORTKIT_CLONES. A conflict is resolved when every conflicted file is,
and matches when each equals the landed file: in bytes, as a syntax tree with top-level imports as
a set, or, outside Python, ignoring whitespace. Exits 1 below the targets.

The resolvers were tuned on tests/tables/backports.tsv. Point PORTKIT_BACKPORTS at another table to
try them afresh.
"""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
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

LEAST_MATCHED, LEAST_PRECISION = 0.21, 0.65


def score(repo, row, folder, skip, counts):
    source = repo.objects.commit(row["source"])
    base, onto, landed = (
        repo.objects.commit(oid).tree for oid in (source.parents[0], row["onto"], row["landed"])
    )
    merge = merge_trees(repo, base, onto, source.tree)
    assert merge.files, f"{source.oid} is listed as a conflict, but no file conflicts"
    change = Change(source.message, source.author, base, source.tree, parent=source.parents[0])
    settings = Settings(reuse_resolutions=False, skip_resolvers=skip)
    start = time.process_time()
    settled = auto_resolve(repo, merge, change, onto, settings, resolve=True, onto=row["onto"])
    counts["seconds"] += time.process_time() - start
    tools = {"portkit": {r.path: read_file(repo, settled.tree, r.path) for r in settled.resolved}}
    if shutil.which("wiggle"):
        tools["wiggle"] = by_wiggle(repo, merge, folder)
    for tool, files in tools.items():
        right = {path: matches(path, files[path], read_file(repo, landed, path)) for path in files}
        whole = settled.clean if tool == "portkit" else len(files) == len(merge.files)
        counts[tool, "tried"] += 1
        counts[tool, "resolved"] += whole
        counts[tool, "matched"] += whole and all(right.values())
        for resolution in settled.resolved if tool == "portkit" else ():
            counts[resolution.by, "files"] += 1
            counts[resolution.by, "right"] += right[resolution.path]


def show(counts):
    print("tool     conflicts  resolved  matched  of conflicts  of resolved")
    for tool in ("portkit", "wiggle"):
        tried, done, right = (counts[tool, key] for key in ("tried", "resolved", "matched"))
        if tried:
            rates = f"{right / tried:12.1%}  {right / (done or 1):11.1%}"
            print(f"{tool:8} {tried:9}  {done:8}  {right:7}  {rates}")
    if not shutil.which("wiggle"):
        print("wiggle is not installed")
    print("\nresolver      files it took part in  matching")
    for name in sorted(key[0] for key in counts if key[-1] == "files"):
        files = counts[name, "files"]
        print(f"{name:13} {files:21}  {counts[name, 'right'] / files:8.0%}")
    print(f"\n{counts['seconds']:.1f} CPU seconds in the resolvers")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip-resolver", action="append", default=[], metavar="NAME")
    skip = parser.parse_args().skip_resolver
    rows = [row for row in table("backports") if row["git_result"] == "conflict"]
    counts = Counter()
    for name, group in groupby(sorted(rows, key=lambda r: r["repo"]), key=lambda r: r["repo"]):
        with tempfile.TemporaryDirectory() as folder:
            clone = real_clone(name, Path(folder, "clone"))
            with Repo(str(clone.path)) as repo:
                for row in group:
                    score(repo, row, Path(folder), skip, counts)
    show(counts)
    matched, resolved = counts["portkit", "matched"], counts["portkit", "resolved"]
    return int(matched < LEAST_MATCHED * len(rows) or matched < LEAST_PRECISION * resolved)


if __name__ == "__main__":
    sys.exit(main())
