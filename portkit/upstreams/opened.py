"""What is known of the upstreams that have been opened. Unlike the opener, it imports fast."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

from portkit.git.refs import find_commit
from portkit.git.repo import Repo
from portkit_runtime._format.manifest import is_release

if TYPE_CHECKING:
    from portkit.upstreams.members import Member

INSTALLED = "installed"


class OpenedUpstream(NamedTuple):
    """An upstream as a commit of `UpstreamOpener.repo`."""

    name: str
    """As the user gave it."""
    commit: str
    tree: str
    members: list[Member] | None = None
    """Its files, unless it is a git ref."""
    is_installed: bool = False
    """Its paths are those of site-packages, and not of a repository."""
    releases: tuple[str, ...] = ()
    """`NAME==VERSION` from each of its `METADATA` files."""


def opened_upstreams(repo: Repo) -> dict[str, OpenedUpstream]:
    """Make the table of upstreams by name, which `repo.shared` keeps."""
    return {}


def opened_at(repo: Repo, commit: str) -> OpenedUpstream | None:
    """The upstream that was opened as this commit, if any was."""
    return next((it for it in repo.shared(opened_upstreams).values() if it.commit == commit), None)


def is_installed(repo: Repo, commit: str) -> bool:
    """Whether the commit has the paths of site-packages, and not those of a repository."""
    return bool((opened := opened_at(repo, commit)) and opened.is_installed)


def names_no_ref(repo: Repo | None, name: str) -> bool:
    """Whether `name` is to be read as a wheel, a folder, a release or `installed`."""
    is_path = name.startswith(("/", ".")) or name.endswith(".whl")  # No ref starts like that.
    is_other = name == INSTALLED or is_release(name) or is_path
    return repo is None or ((is_other or os.path.exists(name)) and not find_commit(repo, name))


def releases_of(upstream: OpenedUpstream, package: str) -> list[str]:
    """The upstream's release that has the package's name; failing that, all that it holds."""
    named = [it for it in upstream.releases if plain_release(it).startswith(f"{package.lower()}==")]
    return named or list(upstream.releases)


def plain_release(release: str) -> str:
    """`NAME==VERSION` in the one spelling that is compared."""
    name, _, version = release.lower().partition("==")
    return f"{name.replace('-', '_').replace('.', '_')}=={version}"
