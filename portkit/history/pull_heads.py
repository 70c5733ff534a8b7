"""Finding a pull request's head, on a remote or among local refs."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from portkit.errors import GitError, PortkitError
from portkit.git.refs import find_commit
from portkit.git.remote import remote_names, remote_refs
from portkit.git.repo import Repo
from portkit.text import short

# What git, ssh and the hosts say when they want another login.
_REFUSED = re.compile(
    r"Authentication failed|could not read (Username|Password)|Access denied"
    r"|Permission denied( \(|, please)|returned error: 40[13]"
)


class PullHead(NamedTuple):
    """A pull request's newest commit, and where it was found."""

    commit: str
    ref: str
    remote: str
    is_local: bool = False

    @property
    def place(self) -> str:
        return f"the local {self.ref}" if self.is_local else f"{_shown(self.remote)} ({self.ref})"


class HeadFinder:
    """Asks the remotes once for some pull requests. Only a named remote must answer."""

    def __init__(
        self, repo: Repo, numbers: Sequence[int], remote: str | None, offline: bool
    ) -> None:
        self._repo, self._named, self._offline = repo, bool(remote), offline
        names = remote_names(repo)
        usual: list[str] = [name for name in ("upstream", "origin") if name in names]
        self.remotes = [remote] if remote else usual or names
        self.refs: dict[str, dict[str, str]] = {}
        """The branches and the wanted heads of each remote that answered."""
        self._failures: dict[str, GitError] = {}
        patterns = ["refs/heads/*", *(ref for number in numbers for ref in _refs(number))]
        for name in () if offline else self.remotes:
            try:
                self.refs[name] = remote_refs(repo, name, patterns)
            except GitError as error:
                self._failures[name] = _explained(name, error)

    def find(self, number: int, warn: Callable[[str], None]) -> PullHead:
        """Return the one head that has this number."""
        heads: list[PullHead] = []
        for name in self.remotes:
            refs = self.refs.get(name, {})
            heads += (PullHead(refs[ref], ref, name) for ref in _refs(number) if ref in refs)
            if name in self._failures and not heads:
                heads = [] if self._named else self._local(number, name)
                if not heads:
                    raise self._failures[name]
        if not heads and (self._offline or not self._named):
            remotes = self.remotes or ["origin"]
            heads = [head for name in remotes for head in self._local(number, name)]
        if not heads:
            raise self._missing(number)
        if len({head.commit for head in heads}) > 1:
            places = " and ".join(f"{short(head.commit)} in {head.place}" for head in heads)
            raise PortkitError(
                f"more than one pull request has the number {number}: {places}",
                "Choose with --remote NAME or the `remote` setting. If one remote has both, fetch"
                " the ref that you mean under its own name, and add --offline.",
            )
        head = heads[0]
        if head.is_local and self.remotes and not self._offline:
            warn(
                f"could not fetch PR {number} from {head.remote}, so {head.place} was read; it may"
                " be out of date"
            )
        for failure in self._failures.values():
            warn(f"PR {number} was read from {head.place}, but {failure.message}")
        return head

    def _local(self, number: int, remote: str) -> list[PullHead]:
        """Return the heads fetched under the host's own names, or else as the remote's."""
        names = "pull/{}/head", "pr/{}", "merge-requests/{}/head", "merge-requests/{}", "mr/{}"
        tracking = [f"refs/remotes/{remote}/{name.format(number)}" for name in names]
        for refs in (_refs(number), tracking):
            commits = {ref: find_commit(self._repo, ref) for ref in refs}
            if heads := [PullHead(oid, ref, remote, True) for ref, oid in commits.items() if oid]:
                return heads
        return []

    def _missing(self, number: int) -> PortkitError:
        pull, merge = _refs(number)
        names = [_shown(name) for name in self.remotes]
        if names and not self._offline:
            return PortkitError(
                f"{' and '.join(names)} {'have' if names[1:] else 'has'} no pull request {number}"
                f" ({pull} or {merge})",
                "Check the number, or name the repository that has it with --remote. GitLab drops"
                " the ref 14 days after a merge request is closed or merged; use --pick then.",
            )
        return PortkitError(
            f"pull request {number} is not in this repository ({pull} or {merge})",
            f"Run `git fetch {names[0] if names else 'origin'} {pull}:{pull}` (on GitLab, with"
            f" {merge}), or fetch it afresh with --remote NAME.",
        )


def _refs(number: int) -> tuple[str, str]:
    """Return the ref on GitHub, Gitea and Gitee, and the ref on GitLab."""
    return f"refs/pull/{number}/head", f"refs/merge-requests/{number}/head"


def _shown(remote: str) -> str:
    """Return a remote's name, or its URL without the login."""
    return re.sub(r"(?<=://)[^/]*@", "", remote)


def _explained(remote: str, error: GitError) -> GitError:
    if _REFUSED.search(error.message):
        return GitError(
            f"{_shown(remote)} refused the login: {error.message}",
            "portkit never asks for a password. Give git a credential helper or an SSH key that"
            " may read it, or read local refs with --offline.",
        )
    return GitError(
        f"{_shown(remote)} did not answer: {error.message}",
        "Name the remote with --remote, or read local refs with --offline.",
    )
