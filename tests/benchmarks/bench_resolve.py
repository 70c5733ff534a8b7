"""How often `--resolve` settles a real conflict as the maintainers did, beside wiggle.

Needs PORTKIT_CLONES and PORTKIT_BACKPORTS. A conflict is resolved when every conflicted file is,
and matches when each equals the landed file: in bytes, as a syntax tree with top-level imports as
a set, or, outside Python, ignoring whitespace. Exits 1 below the targets.

Sources whose id divides by three are held out: tune the resolvers on the others only.
"""

import argparse
import ast
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import groupby
from pathlib import Path

from portkit.checks.pynames import parse
from portkit.git.merge import merge_trees
from portkit.git.repo import Repo
from portkit.git.trees import read_file
from portkit.model import Change
from portkit.port.settle import settle
from portkit.settings import Settings
from tests.support import backports, real_clone

LEAST_MATCHED, LEAST_PRECISION = 0.21, 0.65


def shape(source):
    tree = parse(source)
    if tree is None:
        return source
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {
        (getattr(node, "module", None), getattr(node, "level", None), alias.name, alias.asname)
        for node in imports
        for alias in node.names
    }
    return names, [ast.dump(node) for node in tree.body if node not in imports]


def matches(path, content, landed):
    if content == landed or content is None or landed is None:
        return content == landed
    if path.endswith(".py"):
        return shape(content) == shape(landed)
    return b"".join(content.split()) == b"".join(landed.split())


def by_wiggle(repo, merge, folder):
    """The content of each conflicted file that wiggle merges."""
    merged = {}
    for file in merge.files:
        stages = {"ours": file.ours, "base": file.base, "theirs": file.theirs}
        if all(entry and entry.is_file for entry in stages.values()):
            for name, entry in stages.items():
                (folder / name).write_bytes(repo.objects.read(entry.oid))
            done = subprocess.run(["wiggle", "--merge", *stages], cwd=folder, capture_output=True)
            if done.returncode == 0:
                merged[file.path] = done.stdout
    return merged


def score(repo, row, folder, skip, counts):
    source = repo.objects.commit(row["source"])
    base, onto, landed = (
        repo.objects.commit(oid).tree for oid in (source.parents[0], row["onto"], row["landed"])
    )
    merge = merge_trees(repo, base, onto, source.tree)
    change = Change(source.message, source.author, base, source.tree)
    settings = Settings(reuse_resolutions=False, skip_resolvers=skip)
    start = time.process_time()
    settled = settle(repo, merge, change, onto, settings, resolve=True)
    counts["seconds"] += time.process_time() - start
    tools = {"portkit": {r.path: read_file(repo, settled.tree, r.path) for r in settled.resolved}}
    if shutil.which("wiggle"):
        tools["wiggle"] = by_wiggle(repo, merge, folder)
    for tool, files in tools.items():
        right = {path: matches(path, files[path], read_file(repo, landed, path)) for path in files}
        whole = settled.clean if tool == "portkit" else len(files) == len(merge.files) > 0
        for part in ("all", "tuned on" if int(row["source"][:8], 16) % 3 else "held out"):
            counts[tool, part, "tried"] += 1
            counts[tool, part, "resolved"] += whole
            counts[tool, part, "matched"] += whole and all(right.values())
        for resolution in settled.resolved if tool == "portkit" else ():
            counts[resolution.by, "files"] += 1
            counts[resolution.by, "right"] += right[resolution.path]


def show(counts):
    print("tool     part      conflicts  resolved  matched  of conflicts  of resolved")
    for tool in ("portkit", "wiggle"):
        for part in ("all", "tuned on", "held out"):
            tried, done, right = (counts[tool, part, k] for k in ("tried", "resolved", "matched"))
            if tried:
                rates = f"{right / tried:12.0%}  {right / (done or 1):11.0%}"
                print(f"{tool:8} {part:9} {tried:9}  {done:8}  {right:7}  {rates}")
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
    rows = [row for row in backports() if row["git_result"] == "conflict"]
    counts = Counter()
    for name, group in groupby(sorted(rows, key=lambda r: r["repo"]), key=lambda r: r["repo"]):
        with tempfile.TemporaryDirectory() as folder:
            clone = real_clone(name, Path(folder, "clone"))
            with Repo(str(clone.path)) as repo:
                for row in group:
                    score(repo, row, Path(folder), skip, counts)
    show(counts)
    matched, resolved = counts["portkit", "all", "matched"], counts["portkit", "all", "resolved"]
    return int(matched < LEAST_MATCHED * len(rows) or matched < LEAST_PRECISION * resolved)


if __name__ == "__main__":
    sys.exit(main())
