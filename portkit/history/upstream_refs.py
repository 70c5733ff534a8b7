"""Deciding which refs are upstream's."""

from __future__ import annotations

import re
from collections.abc import Sequence

from portkit.git.commits import load_commits
from portkit.git.graph import Graph, people, walk
from portkit.git.refs import is_glob, list_refs, matching_refs, resolve_commit
from portkit.git.repo import Repo
from portkit.text import plural

DEFAULT_REMOTE = "refs/remotes/upstream/"
_RELEASE = r"(\D*)\d+(?:\.\d+)*(?:[.-]?(?:a|b|rc|post|dev)\.?\d+)*"
_RECENT_COMMITS = 5000


class Upstream:
    """Upstream's refs: those named, or else the branches of the remote called `upstream`."""

    def __init__(self, repo: Repo, patterns: Sequence[str], fork: str | None) -> None:
        self._repo = repo
        self._tags: dict[str, str] = {}
        self.named = bool(patterns)
        self.tips: dict[str, str] = {}
        own = _fork_refs(repo, fork) if fork and patterns else set()
        for pattern in patterns:
            if is_glob(pattern):
                self.tips |= matching_refs(repo, pattern, "--upstream", own)
            else:
                self.tips[pattern] = resolve_commit(repo, pattern, "--upstream")
        if not patterns:
            for ref, oid in list_refs(repo, DEFAULT_REMOTE, "refs/tags/").items():
                if ref.startswith("refs/tags/"):
                    self._tags[ref.removeprefix("refs/tags/")] = oid
                elif fork not in (ref, ref.removeprefix("refs/remotes/")):
                    self.tips[ref] = oid

    def adopt_releases(self, graph: Graph, tip: str, onto: str, onto_name: str) -> list[str]:
        """Add an upstream release tag found among the fork's commits to `tips`; return warnings.

        One is taken for upstream's when it is named like the target tag and upstream's people
        made its commits. A vendor may tag releases too, so any other is only pointed out.
        """
        target = onto_name.removeprefix("refs/").removeprefix("tags/")
        series = re.fullmatch(_RELEASE, target) if target in self._tags else None
        place = {oid: index for index, oid in enumerate(graph) if oid != tip}
        inside = [(place[oid], tag) for tag, oid in self._tags.items() if oid in place]
        releases = [m for _, tag in sorted(inside)[::-1] if (m := re.fullmatch(_RELEASE, tag))]
        for release in releases:
            tag = release[0]
            if series and series[1] == release[1] and (own := self._by_upstream(tag, onto)):
                self.tips[f"refs/tags/{tag}"] = self._tags[tag]
                return [
                    f"took tag {tag} for an upstream release, so its {plural(own, 'commit')} stay"
                    " behind; if it is the vendor's, name upstream's refs with --upstream"
                ]
        return [
            f"the fork's commits include tag {release[0]}; if that is an upstream release, pass"
            f" --upstream {release[0]} so that its commits stay behind"
            for release in releases[:1]
        ]

    def _by_upstream(self, tag: str, onto: str) -> int:
        """Count the tag's commits that `onto` lacks; 0 unless upstream's people made them."""
        own = walk(self._repo, [self._tags[tag]], [onto, *self.tips.values()])
        commits = load_commits(self._repo, list(own))
        known = people(self._repo, onto, _RECENT_COMMITS)
        authors = sum(_address(commit.author) in known for commit in commits)
        trusted = all(_address(commit.committer) in known for commit in commits)
        return len(commits) if trusted and authors * 2 > len(commits) else 0


def _address(identity: str) -> str:
    return identity.partition("<")[2].rpartition(">")[0]


def _fork_refs(repo: Repo, fork: str) -> set[str]:
    """Return the fork's own refs, so that `v*` does not match a fork called `vendor`."""
    name = re.sub(r"^refs/(?:heads|tags|remotes)/", "", fork)
    refs = {f"refs/{kind}/{name}" for kind in ("heads", "tags", "remotes")}
    remote, _, branch = name.partition("/")
    if repo.config.get(f"branch.{branch}.remote") == remote:
        refs.add(f"refs/heads/{branch}")
    remote = repo.config.get(f"branch.{name}.remote", "origin")
    return refs if remote == "upstream" else refs | {f"refs/remotes/{remote}/{name}"}
