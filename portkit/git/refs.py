"""Resolving names and moving refs."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from portkit.errors import PortkitError
from portkit.git.object_reader import ReaderStoppedError
from portkit.git.repo import Repo

_BRANCHES_AND_TAGS = ("refs/heads", "refs/remotes", "refs/tags")
_FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def find_commit(repo: Repo, name: str, given: str = "") -> str | None:
    """Return the commit that `name` means, or None. A name is never read as an option.

    Raise if it is both a branch and a tag; `given` is how the error quotes it.
    """
    if name in repo.names:
        return repo.names[name]
    if not _FULL_ID.fullmatch(name):
        _refuse_ambiguous(repo, name, given or repr(name))
    return _peel(repo, name)


def _peel(repo: Repo, name: str) -> str | None:
    # Peeling is a second step, because a suffix would become part of a `:/text` search.
    found = repo.objects.find(name)
    if found and found[1] == "tag":
        found = repo.objects.find(f"{found[0]}^{{commit}}")
    return found[0] if found and found[1] == "commit" else None


def resolve_commit(repo: Repo, name: str, flag: str = "") -> str:
    """Like `find_commit`, but an unknown name is an error that suggests the nearest."""
    given = f"{flag} {name!r}".lstrip()
    try:
        oid = find_commit(repo, name, given)
    except ReaderStoppedError as error:
        # Git dies of some names, such as `@{upstream}` on a branch that has none.
        raise PortkitError(
            f"{given} cannot be read: {error.said}", "Check the name, or `git fetch` it first."
        ) from None
    if oid:
        return oid
    from portkit_runtime._format.errors import closest

    known = [short_ref(ref) for ref in list_refs(repo, *_BRANCHES_AND_TAGS)]
    near = next((ref for ref in known if ref.endswith(f"/{name}")), None) or closest(name, known)
    raise PortkitError(
        f"{given} is not a branch, tag or commit in this repository",
        f"Did you mean {near}?" if near else "Check the spelling, or `git fetch` it first.",
    )


def _refuse_ambiguous(repo: Repo, name: str, given: str) -> None:
    """Raise if `name` is both a tag and a branch, ours or a remote's.

    Git would take the tag, though a fork's branch is often named after the release it left.
    """
    ref = re.split(r"[~^:]|@\{", name)[0]
    meanings = (f"refs/{kind}{ref}" for kind in ("", "heads/", "remotes/", "tags/"))
    found = {full: oid for full in meanings if (oid := _peel(repo, full))}
    if len(set(found.values())) > 1 and any(full.startswith("refs/tags/") for full in found):
        # `heads/NAME` is shorter, but no way out when that is the name in doubt.
        prefix = "" if f"refs/{ref}" in found else "refs/"
        choices = (full.removeprefix(prefix) + name[len(ref) :] for full in found)
        raise PortkitError(
            f"{given} is ambiguous: {ref} is both a branch and a tag, on different commits",
            f"Write {' or '.join(choices)}.",
        )


def list_refs(repo: Repo, *patterns: str) -> dict[str, str]:
    """Map full ref names to the objects that they point at; annotated tags are peeled."""
    form = "--format=%(refname) %(objectname) %(*objectname)"
    rows = (
        line.split(" ") for line in repo.text("for-each-ref", form, "--", *patterns).split("\n")
    )
    return {row[0]: row[2] or row[1] for row in rows if row[0]}


def newest_tags(repo: Repo, count: int) -> list[str]:
    """Return the full names of the latest tags, newest first."""
    options = ["--sort=-creatordate", f"--count={count}", "--format=%(refname)"]
    return repo.text("for-each-ref", *options, "refs/tags").split()


def is_glob(name: str) -> bool:
    return any(character in name for character in "*?[")


def matching_refs(
    repo: Repo, pattern: str, flag: str, exclude: Collection[str] = ()
) -> dict[str, str]:
    """Return the full names and objects of the refs that a glob matches; none is an error."""
    refs = list_refs(repo, *([] if pattern.startswith("refs/") else _BRANCHES_AND_TAGS))
    direct = ("", "refs/", "refs/heads/", "refs/tags/", "refs/remotes/")
    # Failing those, `releases/*` stands for `origin/releases/*`, as `git switch` would take it.
    for prefixes in (direct, ("refs/remotes/*/",)):
        found = {
            ref: oid
            for ref, oid in refs.items()
            if ref not in exclude and any(fnmatchcase(ref, prefix + pattern) for prefix in prefixes)
        }
        if found:
            return found
    raise PortkitError(
        f"{flag} {pattern!r} matches no branch or tag",
        "Fetch upstream's branches and tags first; `git for-each-ref` lists those that are here.",
    )


def short_ref(ref: str) -> str:
    """Return `origin/main` for `refs/remotes/origin/main`, and likewise for branches and tags."""
    return ref.split("/", 2)[-1]


def read_ref(repo: Repo, ref: str) -> str | None:
    return list_refs(repo, ref).get(ref)


def update_ref(repo: Repo, ref: str, new: str | None, old: str | None, reason: str) -> None:
    """Move `ref` only if it still holds `old`. None means that it is absent."""
    absent = "0" * 2 * repo.objects.oid_size
    target = ["-d", ref] if new is None else ["--create-reflog", ref, new]
    repo.run("update-ref", "--no-deref", "-m", reason, *target, old or absent)


def set_ref(repo: Repo, ref: str, new: str | None) -> None:
    """Set or delete one of portkit's own refs, whatever it holds."""
    repo.run("update-ref", *(["-d", ref] if new is None else [ref, new]))


def is_branch_name(repo: Repo, name: str) -> bool:
    if name.startswith("-") or name in ("HEAD", "@"):
        return False
    return not repo.run("check-ref-format", f"refs/heads/{name}", ok=None).returncode


def checked_out_at(repo: Repo, ref: str) -> str | None:
    """Return the worktree that has `ref` checked out, or is rebasing or bisecting it."""
    path = None
    for line in repo.text("worktree", "list", "--porcelain").split("\n"):
        key, _, value = line.partition(" ")
        if key == "worktree":
            path = value
        elif path and (
            (key == "branch" and value == ref) or (key == "detached" and _busy(repo, path, ref))
        ):
            return path
    return None


def _busy(repo: Repo, worktree: str, ref: str) -> bool:
    """Whether `worktree` is rebasing or bisecting `ref`."""
    if not os.path.isdir(worktree):
        return False
    git_dir = repo.text("rev-parse", "--absolute-git-dir", cwd=worktree, ok=None)
    for name in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"):
        path = os.path.join(git_dir, name)
        if git_dir and os.path.isfile(path):
            with open(path, encoding="utf-8", errors="surrogateescape") as file:
                if file.read().strip() in (ref, ref.removeprefix("refs/heads/")):
                    return True
    return False


def current_branch(repo: Repo) -> str | None:
    # `--short` would answer `heads/main` when a tag is called `main` too.
    return short_ref(repo.text("symbolic-ref", "--quiet", "HEAD", ok=None)) or None


def remote_default_branch(repo: Repo, remote: str) -> str | None:
    """Return the remote's default branch, as far as the last fetch tells."""
    prefix = f"refs/remotes/{remote}/"
    head = repo.text("symbolic-ref", "--quiet", f"{prefix}HEAD", ok=None)
    known = (name for name in ("main", "master") if repo.objects.find(prefix + name))
    return head.removeprefix(prefix) or next(known, None)
