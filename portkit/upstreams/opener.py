"""Opening any upstream as a commit, so that the replay and the checks need know no other kind."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from email.parser import BytesHeaderParser
from functools import cached_property

from portkit.errors import PortkitError
from portkit.files import lock_folder, write_atomically
from portkit.git.commits import write_commit
from portkit.git.refs import resolve_commit
from portkit.git.repo import Repo, create_repo
from portkit.git.trees import edit_tree, list_folder
from portkit.interpreter import active_python
from portkit.model import Entry, Progress, no_progress
from portkit.parallel import spread
from portkit.upstreams.download import download_wheel
from portkit.upstreams.installed import installed_members, package_members
from portkit.upstreams.members import (
    LARGEST_FILE,
    Member,
    folder_members,
    metadata_folders,
    open_wheel,
    wheel_members,
)
from portkit.upstreams.native import is_compiled
from portkit.upstreams.opened import (
    INSTALLED,
    OpenedUpstream,
    names_no_ref,
    opened_upstreams,
    plain_release,
)
from portkit_runtime._format.manifest import is_release
from portkit_runtime._format.variables import cache_folder

_BYTES_A_SECOND = 100_000_000
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
_FORMS = "Give a git ref, a wheel file, a folder, NAME==VERSION or `installed`."


class UpstreamOpener:
    """Opens upstreams in `repo`, which has the user's refs and objects, but never adds to them.

    `around` is the user's repository, if there is one. `cleanup` closes everything.
    """

    def __init__(
        self,
        around: Repo | None,
        cleanup: ExitStack,
        progress: Progress = no_progress,
        python: str | None = None,
    ) -> None:
        self._around, self._cleanup, self._progress = around, cleanup, progress
        self._python = python or active_python()
        self._scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="portkit-"))
        self._failures: dict[str, PortkitError] = {}
        self.repo = cleanup.enter_context(self._private_repo(around))
        self.repo.shared(_openers).append(self)
        self._opened = self.repo.shared(opened_upstreams)

    def open(self, name: str, packages: Collection[str] = (), flag: str = "") -> OpenedUpstream:
        """Open an upstream, after which `find_commit` knows it by `name`. A git ref comes first.

        `packages` are the import names to take from `installed`, or from a site-packages folder.
        """
        if name not in self._opened:
            tops = {package.partition(".")[0] for package in packages if package}
            self._opened[name] = self._open(name, tops, flag)
            self.repo.names[name] = self._opened[name].commit
        return self._opened[name]

    def read_ahead(self, names: Iterable[str]) -> None:
        """Put the wheel files among `names` in the cache on every core, ready for `open`."""
        files = (it for it in names if os.path.isfile(it) and names_no_ref(self._around, it))
        wheels = {self._folder_for(path): path for path in files}
        if len(wheels) < 2:
            return

        def keep(folder: str) -> None:
            with suppress(PortkitError), open_wheel(wheels[folder]) as wheel:  # `open` reports it.
                self._keep(wheel_members(wheel), folder)

        with lock_folder(self._cache):
            if new := [folder for folder in wheels if not _kept_tree(folder)]:
                self._progress("Reading the wheels", 0, 0)
                spread(keep, new, sum(os.path.getsize(wheels[it]) for it in new) / _BYTES_A_SECOND)

    def open_base(self, release: str) -> OpenedUpstream:
        """Open a manifest's `NAME==VERSION`, without pip if that wheel is open already.

        Where pip fails, a folder or an install of that very version stands in for it.
        """
        same = [
            it
            for it in self._opened.values()
            if plain_release(release) in map(plain_release, it.releases)
        ]
        base = next((it for it in same if it.name.endswith(".whl")), None)
        if base is None and release not in self._failures:
            try:
                base = self.open(release)
            except PortkitError as error:
                self._failures[release] = error
        if base is None and not same:
            raise self._failures[release]
        self.repo.names[release] = (base := base or same[0]).commit
        return base

    def _open(self, name: str, packages: set[str], flag: str) -> OpenedUpstream:
        if names_no_ref(self._around, name):
            self._progress(f"Reading {name}", 0, 0)
            if name == INSTALLED:
                return self._from_disk(name, installed_members(self._python, packages), True)
            if os.path.isdir(name):
                return self._folder(name, packages)
            if os.path.isfile(name):
                return self._wheel(name, name)
            if is_release(name):
                with lock_folder(self._cache):
                    wheel = download_wheel(name, self._python, self._cache)
                return self._wheel(name, wheel)
            where = "" if self._around else ", and no git repository is here"
            raise PortkitError(f"{flag} {name!r} is no file or folder{where}".lstrip(), _FORMS)
        commit = resolve_commit(self.repo, name, flag)
        tree = self.repo.objects.tree_of(commit)
        is_built = any(it.endswith(".dist-info") for it, _ in list_folder(self.repo, tree))
        return OpenedUpstream(name, commit, tree, is_installed=is_built)

    def _folder(self, name: str, packages: set[str]) -> OpenedUpstream:
        folder = os.path.abspath(name)
        entries = os.listdir(folder)
        is_project = any(entry in _PROJECT_FILES for entry in entries)
        distributions = [entry for entry in entries if entry.endswith(".dist-info")]
        is_site = len(distributions) > 1 or any(
            os.path.exists(os.path.join(folder, info, "INSTALLER")) for info in distributions
        )
        if "__init__.py" in entries and not is_project:
            members = package_members([folder])
        elif is_site and packages:
            ours = (entry for entry in entries if entry.partition(".")[0] in packages)
            members = package_members([os.path.join(folder, entry) for entry in ours])
        else:
            members = folder_members(folder)
        if not members:
            raise PortkitError(f"{name} holds nothing of upstream's", _FORMS)
        return self._from_disk(name, members, bool(distributions) or not is_project)

    def _from_disk(self, name: str, members: list[Member], is_installed: bool) -> OpenedUpstream:
        return self._committed(name, _write_tree(self.repo, members), members, is_installed)

    def _wheel(self, name: str, path: str) -> OpenedUpstream:
        members = wheel_members(self._cleanup.enter_context(open_wheel(path)))
        kept = self._folder_for(path)
        with lock_folder(self._cache):
            tree = _kept_tree(kept) or self._keep(members, kept)
        self.repo.borrow_objects(kept)
        return self._committed(name, tree, members, True)

    def _folder_for(self, wheel: str) -> str:
        """Return where the cache keeps a wheel's objects."""
        found = os.stat(wheel)
        identity = os.path.realpath(wheel), found.st_size, found.st_mtime_ns, found.st_ctime_ns
        key = hashlib.sha256(ascii((identity, self.repo.hash_name)).encode()).hexdigest()[:24]
        return os.path.join(self._cache, f"objects-{key}")

    def _keep(self, members: list[Member], kept: str) -> str:
        """Make `kept` an object folder that holds the members, and return their tree."""
        with tempfile.TemporaryDirectory(dir=self._cache) as folder:
            with create_repo(folder, {}, self.repo.hash_name) as store:
                store.objects.compression = 0
                tree = _write_tree(store, members)
                store.objects.flush()
            shutil.rmtree(kept, ignore_errors=True)
            os.rename(os.path.join(store.git_dir, "objects"), kept)
        write_atomically(f"{kept}.tree", f"{tree} {_count_files(kept)}".encode())
        return tree

    def _committed(
        self, name: str, tree: str, members: list[Member], is_installed: bool
    ) -> OpenedUpstream:
        by_path = {member.path: member for member in members}
        texts = (by_path[f"{folder}/METADATA"].read() for folder in metadata_folders(by_path))
        fields = map(BytesHeaderParser().parsebytes, texts)
        releases = tuple(f"{it['Name']}=={it['Version']}".strip() for it in fields)
        commit = write_commit(self.repo, tree, message=f"{', '.join(releases) or name}\n")
        return OpenedUpstream(name, commit, tree, members, is_installed, releases)

    @cached_property
    def _cache(self) -> str:
        folder = cache_folder("upstreams-1")
        return folder if folder and os.access(folder, os.W_OK) else self._scratch

    def _private_repo(self, around: Repo | None) -> Repo:
        if around is None:
            repo = create_repo(self._scratch, {})
        else:
            repo = Repo(around.cwd, around.git_dir)
            repo.divert_objects(os.path.join(self._scratch, "objects"))
        repo.objects.compression = 0
        return repo


def _kept_tree(kept: str) -> str | None:
    """The tree in a folder of the cache, unless a clean-up has taken some of its files."""
    with suppress(OSError), open(f"{kept}.tree", encoding="latin-1") as file:
        tree, _, count = file.read().partition(" ")
        return tree if count == str(_count_files(kept)) else None
    return None


def _count_files(folder: str) -> int:
    return sum(len(names) for _, _, names in os.walk(folder))


def _openers(repo: Repo) -> list[UpstreamOpener]:
    return []


def opener_for(repo: Repo) -> UpstreamOpener:
    """The opener whose repository this is, or else one that sees all that `repo` now holds."""
    if not (openers := repo.shared(_openers)):
        openers.append(UpstreamOpener(repo, repo.cleanup))
    if openers[0].repo is not repo:
        repo.objects.flush()
    return openers[0]


def _write_tree(repo: Repo, members: list[Member]) -> str:
    entries: dict[str, Entry | None] = {}
    for member in members:
        data = member.read() if member.size <= LARGEST_FILE else None
        if data is None or is_compiled(member.path):
            data = b"\0%d bytes of %s" % (member.size, os.fsencode(member.path))
        mode = "100755" if member.executable else "100644"
        entries[member.path] = Entry(mode, repo.objects.write("blob", data))
    return edit_tree(repo, None, entries)
