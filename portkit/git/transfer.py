"""Moving commits between repositories: from upstream, between jobs, and to the team's remote."""

from __future__ import annotations

from collections.abc import Sequence

from portkit.git.commits import identity_variables
from portkit.git.repo import Repo


def fetch_upstream(repo: Repo, source: str) -> None:
    """Fetch every branch and tag as `upstream/NAME`, so that none can replace one of ours."""
    shallow = repo.text("rev-parse", "--is-shallow-repository") == "true"
    options = ["--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--refmap="]
    refspecs = ["+refs/heads/*:refs/remotes/upstream/*", "+refs/tags/*:refs/tags/upstream/*"]
    repo.run("fetch", *options, *(["--unshallow"] if shallow else []), "--", source, *refspecs)


def fetch_tip(repo: Repo, remote: str, branch: str) -> str | None:
    """What `branch` holds on `remote` now, with its objects; None if it does not exist."""
    ref = f"refs/heads/{branch}"
    rows = (line.split("\t") for line in repo.text("ls-remote", "--", remote, ref).splitlines())
    tip = next((oid for oid, name in rows if name == ref), None)
    if tip and not repo.objects.find(tip):
        repo.run("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", remote, ref)
    return tip


def push_over(repo: Repo, remote: str, branch: str, new: str, old: str | None) -> None:
    """Move the remote's `branch` only if it still holds `old`."""
    ref = f"refs/heads/{branch}"
    lease = f"--force-with-lease={ref}:{old or ''}"
    repo.run("push", "--quiet", "--no-follow-tags", lease, "--", remote, f"{new}:{ref}")


def pack_commits(repo: Repo, tips: Sequence[str], known: Sequence[str]) -> bytes:
    """What a repository that has `known` lacks to have `tips`."""
    revisions = "".join(f"{line}\n" for line in (*tips, *(f"^{oid}" for oid in known)))
    return repo.out("pack-objects", "--quiet", "--revs", "--stdout", input=revisions.encode())


def unpack_commits(repo: Repo, pack: bytes) -> None:
    repo.run("unpack-objects", "-q", "--strict", input=pack)


def commits_only_in(repo: Repo, tip: str, other: str) -> list[str]:
    """The commits of `tip` that neither `other` nor upstream's branches hold, newest first."""
    return repo.text("rev-list", tip, "--not", other, "--remotes=upstream", "--").split()


def current_branch(repo: Repo) -> str | None:
    return repo.text("symbolic-ref", "--quiet", "--short", "HEAD", ok=None) or None


def remote_default_branch(repo: Repo, remote: str) -> str | None:
    """As far as the last fetch tells."""
    prefix = f"refs/remotes/{remote}/"
    head = repo.text("symbolic-ref", "--quiet", f"{prefix}HEAD", ok=None)
    known = (name for name in ("main", "master") if repo.objects.find(prefix + name))
    return head.removeprefix(prefix) or next(known, None)


def has_uncommitted(repo: Repo, path: str) -> bool:
    status = repo.text("status", "--porcelain", "-z", "--untracked-files=all", "--", path)
    return any(line and "/__pycache__/" not in line for line in status.split("\0"))


def commit_as(repo: Repo, identity: str) -> None:
    """From now on, `Name <email> seconds zone` is the committer, whatever git is set to."""
    repo.env |= identity_variables("COMMITTER", identity)
