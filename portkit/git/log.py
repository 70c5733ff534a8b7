"""The history of files, lines and branches, from `git log` and `git blame`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from portkit.git.graph import shallow_commits
from portkit.git.repo import Repo
from portkit.model import Entry
from portkit.text import to_text

_BLAMED = re.compile(rb"^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$", re.M)


def commits_touching(
    repo: Repo, tip: str, stops: Iterable[str], paths: Iterable[str], most: int
) -> list[str]:
    """Return the commits with one parent that changed any of `paths`, newest first."""
    revisions = (tip, *(f"^{stop}" for stop in stops))
    options = ("--min-parents=1", "--max-parents=1", f"--max-count={most}")
    return repo.text("rev-list", *options, *revisions, "--", *paths).split()


def commits_touching_lines(
    repo: Repo, tip: str, stop: str, path: str, lines: Iterable[tuple[int, int]]
) -> list[str]:
    """Return the commits after `stop` that changed these lines of `tip`'s file, newest first."""
    ranges = [f"-L{start + 1},{end}:{path}" for start, end in lines]
    plain = ("--no-show-signature", "--no-color", "--no-patch", "--format=%H")
    command = ("-c", "log.follow=false", "log", *plain, *ranges, tip, f"^{stop}")
    listed = repo.text(*command, ok=None)
    return re.findall(r"^[0-9a-f]{40,64}$", listed, re.MULTILINE)


def past_lines(repo: Repo, commit: str, path: str) -> list[str] | None:
    """Return every line that `path` has had along `commit`'s first parents, across renames.

    None if the clone lacks some of that history.
    """
    if shallow_commits(repo):
        return None
    walk = ("--first-parent", "--diff-merges=first-parent", "--follow", "--root", "--format=")
    plain = ("-p", "-U0", "--text", "--no-ext-diff", "--no-textconv", "--no-color")
    # A mark of its own tells an added line from the `+++` of a header.
    style = (*plain, "--no-show-signature", "--output-indicator-new=>")
    done = repo.run("log", *walk, *style, commit, "--", path, ok=None)
    if done.returncode:
        return None
    return [line[1:] for line in to_text(done.stdout).split("\n") if line.startswith(">")]


def past_entries(
    repo: Repo, tip: str, stops: Iterable[str], path: str, *, follow: bool
) -> list[tuple[str, Entry]]:
    """Return each version of `path` along `tip`'s first parents, with the commit that made it.

    They are oldest first, from the one at `stops`, whose commit is given as "". With `follow`,
    renames are followed, for which git reads every file of the commit that brought the name.
    """
    walk = ("--first-parent", "--diff-merges=first-parent", "--follow" if follow else "--no-follow")
    style = ("--format=%H", "--raw", "--no-abbrev", "--no-color", "--no-show-signature")
    listed = repo.text("log", *walk, *style, tip, *(f"^{s}" for s in stops), "--", path, ok=None)
    rows = re.findall(r"^(\w+)\n+:(\d+) (\d+) (\w+) (\w+) ", listed, re.MULTILINE)[::-1]
    first = [("", Entry(mode, oid)) for _, mode, _, oid, _ in rows[:1]]
    return first + [(commit, Entry(mode, oid)) for commit, _, mode, _, oid in rows]


def paths_ever_added(repo: Repo, glob: str) -> list[str]:
    """Return the paths matching `glob` that any commit behind HEAD added; none without a HEAD."""
    options = ["--format=", "--name-only", "--no-renames", "--diff-filter=A", "--full-history"]
    env = {"GIT_LITERAL_PATHSPECS": "0"}
    listing = repo.text("log", *options, "-z", "HEAD", "--", f":(glob){glob}", ok=None, env=env)
    return [path for path in listing.split("\0") if path]


def blame(
    repo: Repo, base: str, head: str, path: str, short_cuts: Mapping[str, str] | None = None
) -> dict[int, str]:
    """Map each line, from 1, to the commit that wrote it; empty if git lacks a version.

    `short_cuts` gives commits another parent, to spare git those that leave the file alone.
    """
    from tempfile import NamedTemporaryFile

    options = ("--incremental", "--no-textconv", "--no-progress", "--no-ignore-revs-file")
    with NamedTemporaryFile("w", prefix="portkit-") as grafts:
        grafts.writelines(f"{oid} {parent}\n" for oid, parent in (short_cuts or {}).items())
        grafts.flush()
        walk = ("-S", grafts.name, head, f"^{base}")
        output = repo.out("blame", *options, *walk, "--", path, ok=None)
    return {
        line: oid.decode()
        for oid, first, count in _BLAMED.findall(output)
        for line in range(int(first), int(first) + int(count))
    }


def reflog(repo: Repo, branch: str) -> dict[str, str]:
    """Map each commit that a local branch has pointed at to the first reason logged for it."""
    options = ("--walk-reflogs", "--no-show-signature", "--format=%H %gs")
    ref = "refs/heads/" + branch.removeprefix("refs/heads/")
    lines = repo.text("log", *options, ref, "--", ok=None).splitlines()
    return {line.partition(" ")[0]: line.partition(" ")[2] for line in lines}


def commits_saying(repo: Repo, text: str, beyond: str) -> list[str]:
    """Return the commits with `text` in their message, in any ref or reflog but not in `beyond`."""
    search = ("--fixed-strings", f"--grep={text}", "--ignore-missing")
    return repo.text("rev-list", *search, "--all", "--reflog", f"^{beyond}", "--", ok=None).split()
