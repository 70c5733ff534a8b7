"""Asking a remote for commits, without moving any ref here."""

from __future__ import annotations

from collections.abc import Iterable

from portkit.git.repo import Repo


def remote_names(repo: Repo) -> list[str]:
    keys = (key for key in repo.config if key.startswith("remote.") and key.endswith(".url"))
    return [key.removeprefix("remote.").removesuffix(".url") for key in keys]


def remote_refs(repo: Repo, remote: str, patterns: Iterable[str]) -> dict[str, str]:
    """The refs that `remote` has now. It may be a name or a URL."""
    rows = map(str.split, repo.text("ls-remote", "--refs", "--", remote, *patterns).splitlines())
    return {row[1]: row[0] for row in rows}


def fetch_commits(repo: Repo, remote: str, oids: Iterable[str]) -> None:
    """Fetch these tips of `remote`. Git does nothing when it has their whole history."""
    quiet = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--refmap=")
    wanted = "".join(f"{oid}\n" for oid in dict.fromkeys(oids)).encode()
    repo.run("fetch", *quiet, "--recurse-submodules=no", "--stdin", "--", remote, input=wanted)
