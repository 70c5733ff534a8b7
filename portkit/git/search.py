"""Searching a tree for text and for ignored paths."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Collection, Container, Iterator, Sequence

from portkit.git.remote import prefetch
from portkit.git.repo import Repo
from portkit.git.scratch import kept_scratch, write_file
from portkit.git.trees import list_files, parent_folders, read_file
from portkit.text import to_bytes, to_text

_GLOBS = {"GIT_LITERAL_PATHSPECS": "0"}
_MOST_WORDS_FOR_GIT = 8
"""Git tries each word on each line, so for more it is quicker to split the files into words."""
_WORD = re.compile(r"\w+", re.ASCII)
_ONLY_WORDS = bytes(byte if _WORD.match(chr(byte)) else ord(" ") for byte in range(256))


def files_matching(
    repo: Repo,
    tree: str,
    patterns: Collection[str],
    globs: Sequence[str],
    *,
    words: bool = False,
    besides: Container[str] = (),
) -> list[str]:
    """Return the files under `globs` that match an extended regex, or hold one of the `words`."""
    if not patterns:
        return []
    if words and len(patterns) > _MOST_WORDS_FOR_GIT:
        plain = set(filter(_WORD.fullmatch, patterns))
        sought = set(map(to_bytes, plain))
        files = words_by_file(repo, tree, globs, besides)
        found = [path for path, held in files if not sought.isdisjoint(held)]
        found += _grep(repo, tree, set(patterns) - plain, globs, words=True)
        return sorted({path for path in found if path not in besides}, key=to_bytes)
    return [path for path in _grep(repo, tree, patterns, globs, words=words) if path not in besides]


def words_by_file(
    repo: Repo, tree: str, globs: Sequence[str], besides: Container[str] = ()
) -> Iterator[tuple[str, list[bytes]]]:
    """Yield each file under `globs` with its words, as `git grep -w` divides them."""
    is_wanted = re.compile("|".join(map(fnmatch.translate, globs))).match
    files = {
        path: entry
        for path, entry in list_files(repo, tree)
        if entry.is_file and is_wanted(path) and path not in besides
    }
    prefetch(repo, files.values())
    texts = repo.objects.read_many(entry.oid for entry in files.values())
    for path, text in zip(files, texts, strict=True):
        yield path, text.translate(_ONLY_WORDS).split()


def _grep(
    repo: Repo, tree: str, patterns: Collection[str], globs: Sequence[str], *, words: bool
) -> list[str]:
    if not patterns:
        return []
    options = ["-l", "-z", "-a", "--no-color", "--no-recurse-submodules", "--no-textconv"]
    output = repo.text(
        *("grep", *options, *(["-F", "-w"] if words else ["-E"]), "-f", "-", tree, "--", *globs),
        input=to_bytes("\n".join(patterns) + "\n"),
        env=_GLOBS | {"LC_ALL": "C"},
        ok=(0, 1),
        needs=[tree],
    )
    return [name[len(tree) + 1 :] for name in output.split("\0") if name]


def ignored_paths(repo: Repo, tree: str, paths: Sequence[str]) -> set[str]:
    """Return those of `paths` that the `.gitignore` files of `tree` cover."""
    # Git gives up on all of them for one that leaves the checkout.
    paths = [path for path in paths if ".." not in path.split("/")]
    scratch = repo.own(kept_scratch)
    scratch.clear()
    for folder in {"", *(folder for path in paths for folder in parent_folders(path))}:
        name = os.path.join(folder, ".gitignore")
        safe = not {"..", ".git"} & set(folder.lower().split("/"))
        if safe and (data := read_file(repo, tree, name)) is not None:
            write_file(os.path.join(scratch.path, name), data)
    done = repo.run(
        *("-c", f"core.excludesFile={os.devnull}", "check-ignore", "--no-index", "-z", "--stdin"),
        input=b"".join(b"./%s\0" % to_bytes(path) for path in paths),
        env=_GLOBS,
        cwd=scratch.path,
        ok=None,
        needs=(),
    )
    return {to_text(path).removeprefix("./") for path in done.stdout.split(b"\0") if path}
