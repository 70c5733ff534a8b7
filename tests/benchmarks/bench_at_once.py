"""Real merges of upstream into forks, made again with `--at-once`.

Each fork is extracted into modules and applied to the new upstream, and the one stop is resolved
with the tree that its maintainers committed. The branch must have that tree, its Python must
compile at every commit, and the refreshed modules must rebuild it. No file may conflict that git's
merge leaves clean. Needs PORTKIT_CLONES. Exits 1 if a row fails.
"""

import argparse
import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from portkit.python.parse import compiles
from tests.support import IDENTITY, Git, portkit_process, real_clone, table


class RowFailedError(Exception):
    pass


def portkit(git, *words, codes=(0,)):
    """The JSON of a command, and the CPU seconds that it took."""
    before = os.times()
    done = portkit_process(*words, "--json", cwd=git.path, env=IDENTITY)
    if done.code not in codes:
        answer = done.json if done.out else {}
        cause = answer.get("error") or answer.get("conflict") or done.err
        raise RowFailedError(f"{words[0]} exits {done.code}: {str(cause)[:400]}")
    return done.json, sum(os.times()[2:4]) - sum(before[2:4])


def lacks_objects(git, row):
    """Whether the clone misses a commit of the row, or a file that differs between them."""
    names = [row[key] for key in ("merge", "fork", "upstream", "base")]
    if not all(git.has(f"{name}^{{commit}}") for name in names):
        return True
    return git.run("rev-list", "--quiet", "--objects", "--no-walk", *names).returncode != 0


def conflicts_in_git(git, row):
    """The files in which git's merge from the row's base conflicts, under the target's names."""

    def commit(name, *parents):
        return git("commit-tree", "-m.", *parents, git.tree(row[name]), env=IDENTITY)

    base = commit("base")
    sides = (commit(name, "-p", base) for name in ("upstream", "fork"))
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    return set(git.run("merge-tree", *options, *sides).stdout.decode().split("\0")[1:-1])


def uncompiled(git, onto, head):
    """The versions of Python files on the branch that do not compile, though the last one does."""
    log = git("log", "--format=", "--raw", "--no-abbrev", "--no-renames", f"{onto}..{head}")
    versions = [(line.split("\t")[1], line.split()[3]) for line in log.splitlines() if line]
    versions = [(path, oid) for path, oid in versions if path.endswith(".py") and oid.strip("0")]
    edited_again = {path for path, count in Counter(p for p, _ in versions).items() if count > 1}
    return [
        path
        for path, oid in versions
        if path in edited_again
        and not compiles(git.run("cat-file", "blob", oid).stdout)
        and compiles(git.read(head, path))
    ]


def resolve(worktree, row):
    """Leave the maintainers' tree in the worktree. Return it, and the files that it had to change.

    Those were committed with conflict markers, which `continue` refuses. The marker lines go.
    """

    def marked(name):
        found = worktree.run("grep", "-lE", "^(<{7}|>{7}) ", row[name]).stdout.decode()
        return {line.partition(":")[2] for line in found.splitlines()}

    worktree("read-tree", "--reset", "-u", row["merge"])
    paths = sorted(marked("merge") - marked("upstream") - marked("fork"))
    for path in paths:
        text = (worktree.path / path).read_bytes()
        worktree.write({path: re.sub(rb"(?m)^(?:<{7} .*|={7}\r?|>{7} .*)\n", b"", text)})
        worktree("add", path)
    return worktree("write-tree"), paths


def move(git, row, folder, route):
    """Make one move and return its figures, or raise RowFailedError."""
    fork = ("--from", row["fork"], "--base", row["base"], "--upstream", row["upstream"])
    patches = ("--patches", folder / "patches")
    onto = ("--onto", row["upstream"], "--no-check")
    if route == "modules":
        portkit(git, "extract", *fork, "--consolidate", "--onto", row["base"], *patches)
        start = ("apply", "--all", *patches)
    else:
        start = ("port", *fork, *(["--consolidate"] if route == "consolidate" else []))
    result, to_stop = portkit(git, *start, *onto, "--branch=moved", "--at-once", codes=(0, 3))
    files, marked, to_finish = [], [], 0
    if conflict := result["conflict"]:
        files = conflict["files"]
        # `file~side` is git's name for a file that had to make room for a folder.
        if extra := {path for path in files if "~" not in path} - conflicts_in_git(git, row):
            raise RowFailedError(f"git merges {sorted(extra)} cleanly")
        wanted, marked = resolve(Git(conflict["worktree"]), row)
        result, to_finish = portkit(git, "continue")
        if git.tree("moved") != wanted:
            raise RowFailedError("the branch does not have the maintainers' tree")
    elif by_git := conflicts_in_git(git, row):
        raise RowFailedError(f"no stop, though git conflicts in {sorted(by_git)}")
    if broken := uncompiled(git, row["upstream"], "moved"):
        raise RowFailedError(f"a commit leaves {sorted(set(broken))} uncompilable")
    if route == "modules":
        portkit(git, "refresh", "--branch=moved", *patches)
        portkit(git, "resolutions", "forget", "--all", codes=(0, 2))
        portkit(git, *start, *onto, "--branch=again")
        if git.tree("again") != git.tree("moved"):
            raise RowFailedError("the refreshed modules build another tree")
    made = sum(bool(record["ported"]) for record in result["commits"])
    return (
        f"{len(files)} files, {made} commits of {len(result['commits'])}, "
        f"{to_stop:.1f} s to stop and {to_finish:.1f} s to continue (CPU)"
        + (f"; without the markers that were committed in {marked}" if marked else "")
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, help="row numbers, from 0; default: all")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth row")
    parser.add_argument("--route", choices=["modules", "consolidate", "plain"], default="modules")
    options = parser.parse_args()
    syncs = table("syncs")
    outcomes = Counter()
    for number in (options.rows or range(len(syncs)))[:: options.every]:
        row = syncs[number]
        with tempfile.TemporaryDirectory() as folder:
            git = real_clone(row["repo"], Path(folder, "clone"))
            try:
                if lacks_objects(git, row):
                    outcome, detail = "unavailable", "the clone lacks objects"
                else:
                    outcome, detail = "passed", move(git, row, Path(folder), options.route)
            except RowFailedError as error:
                outcome, detail = "failed", error
        outcomes[outcome] += 1
        print(f"{number:3} {row['repo']} {row['merge'][:10]} {outcome}: {detail}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    return int(bool(outcomes["failed"]) or not outcomes["passed"])


if __name__ == "__main__":
    sys.exit(main())
