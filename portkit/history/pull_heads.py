"""Finding a pull request's head, on a remote or among local refs."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from portkit.errors import GitError, PortkitError
from portkit.git.process import without_logins
from portkit.git.refs import find_commit
from portkit.git.remote import remote_names, remote_refs
from portkit.git.repo import Repo
from portkit.text import short

# What git, ssh and the hosts say when they want another login.
_REFUSED = re.compile(
    r"Authentication failed|could not read (Username|Password)|Access denied"
    r"|Permission denied( \(|, please)|returned error: 40[13]"
)
# Hosts answer a login that may not see a private repository as if there were none.
_HIDDEN = re.compile(r"[Rr]epository ('.*' )?not found|you don't have permission")
_RANKS = {"upstream": 0, "origin": 1}


class PullHead(NamedTuple):
    """A pull request's newest commit, and where it was found."""

    commit: str
    ref: str
    remote: str
    is_local: bool = False
    trial_merge: str | None = None
    """The host's merge of it into the branch that it is aimed at, which may be of an older head."""

    @property
    def place(self) -> str:
        if self.is_local:
            return f"the local {self.ref}"
        return f"{without_logins(self.remote)} ({self.ref})"


class HeadFinder:
    """Asks the named remote, or else every remote, once for some pull requests."""

    def __init__(
        self, repo: Repo, numbers: Sequence[int], remote: str | None, offline: bool
    ) -> None:
        self._repo, self._named, self._offline = repo, bool(remote), offline
        self.remotes = [remote] if remote else sorted(remote_names(repo), key=_rank)
        self.refs: dict[str, dict[str, str]] = {}
        """The branches and the wanted heads of each remote that answered."""
        self._failures: dict[str, GitError] = {}
        heads = [ref for number in numbers for ref in _refs(number)]
        patterns = ["refs/heads/*", *heads, *map(_merge_ref, heads)]
        for name in () if offline else self.remotes:
            try:
                self.refs[name] = remote_refs(repo, name, patterns)
            except GitError as error:
                self._failures[name] = _explained(name, error)

    def find(self, number: int, warn: Callable[[str], None]) -> PullHead:
        """Return the one head that has this number."""
        heads = [
            PullHead(refs[ref], ref, name, trial_merge=refs.get(_merge_ref(ref)))
            for name, refs in self.refs.items()
            for ref in _refs(number)
            if ref in refs
        ]
        if not heads and (self._offline or not self._named):
            remotes = self.remotes or ["origin"]
            heads = [head for name in remotes for head in self._local(number, name)]
        if not heads:
            raise self._missing(number)
        for name, failure in self._failures.items():
            # The likelier remote may well have another pull request with this number.
            if not heads[0].is_local and _rank(name) < _rank(heads[0].remote):
                if not (local := self._local(number, name)):
                    hint = f"{heads[0].remote} has a pull request {number}: to take that one, give"
                    hint += f" --remote {heads[0].remote}. {failure.hint}"
                    raise GitError(failure.message, hint)
                heads = local + heads
        if len({head.commit for head in heads}) > 1:
            places = " and ".join(dict.fromkeys(f"{short(h.commit)} in {h.place}" for h in heads))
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
            heads = [
                PullHead(oid, ref, remote, True, find_commit(self._repo, _merge_ref(ref)))
                for ref in refs
                if (oid := find_commit(self._repo, ref))
            ]
            if heads:
                return heads
        return []

    def _missing(self, number: int) -> PortkitError:
        pull, merge = _refs(number)
        names = [without_logins(name) for name in self.remotes if name not in self._failures]
        lacking = f"{' and '.join(names)} {'have' if names[1:] else 'has'} no pull request {number}"
        for failure in self._failures.values():
            return GitError(f"{lacking}, and {failure.message}", failure.hint) if names else failure
        if names and not self._offline:
            return PortkitError(
                f"{lacking} ({pull} or {merge})",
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


def _merge_ref(head: str) -> str:
    """Return the ref at which GitHub and GitLab keep their trial merge of `head`."""
    return f"{head.removesuffix('/head')}/merge"


def _rank(remote: str) -> int:
    """Return a lower number for a remote that is likelier to be meant."""
    return _RANKS.get(remote, len(_RANKS))


def _explained(remote: str, error: GitError) -> GitError:
    # What git adds after these words is general advice.
    said = error.message.partition("\nfatal: Could not read from remote")[0]
    name, said = without_logins(remote), " ".join(said.split())
    if _REFUSED.search(said):
        problem = "refused the login"
    elif _HIDDEN.search(said):
        problem = "refused the login, or has no such repository"
    else:
        return GitError(
            f"{name} did not answer: {said}",
            "Name the remote with --remote, or read local refs with --offline.",
        )
    return GitError(
        f"{name} {problem}: {said}",
        "portkit never asks for a password. Give git a credential helper or an SSH key that"
        " may read it, or read local refs with --offline.",
    )
