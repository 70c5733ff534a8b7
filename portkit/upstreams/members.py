"""The files of a wheel or a folder, listed and vetted before any is read."""

from __future__ import annotations

import lzma
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.git.trees import parent_folders
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.files import check_path

LARGEST_FILE = 16 << 20
"""In bytes. A larger file, like a compiled one, has a placeholder in an upstream's tree."""
MOST_FILES = 200_000
_MOST_BYTES = 32 << 30
_HARMLESS_BYTES = 32 << 20
_MOST_EXPANSION = 100
_CHUNK = 1 << 20
_GET_AGAIN = "Download or build the wheel again."
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)
_LIBRARY_FOLDER = re.compile(r"^[^/]+\.data/(purelib|platlib)/")


class Member(NamedTuple):
    """One file: an entry of an open archive, a path on disk, or the content itself."""

    name: str
    """As a wheel would list it."""
    size: int
    executable: bool
    source: zipfile.ZipFile | str | bytes

    @classmethod
    def of(cls, name: str, content: bytes, executable: bool = False) -> Member:
        return cls(name, len(content), executable, content)

    @property
    def path(self) -> str:
        """Where it is installed, from the top of site-packages."""
        return _LIBRARY_FOLDER.sub("", self.name)

    def chunks(self) -> Iterator[bytes]:
        """Yield the content. An archive's checksum is tested at the end."""
        if isinstance(self.source, bytes):
            yield self.source
            return
        if isinstance(self.source, str):
            with open(self.source, "rb") as file:
                yield from iter(lambda: file.read(_CHUNK), b"")
            return
        try:
            with self.source.open(self.name) as entry:
                yield from iter(lambda: entry.read(_CHUNK), b"")
        except _DAMAGE as error:
            message = f"{self.source.filename} is damaged at {self.name}: {error}"
            raise PortkitError(message, _GET_AGAIN) from None

    def read(self) -> bytes:
        return b"".join(self.chunks())


def metadata_folders(paths: Iterable[str]) -> list[str]:
    """The top-level `.dist-info` folders that have a `METADATA`."""
    found = (re.fullmatch(r"([^/]+\.dist-info)/METADATA", path) for path in paths)
    return [match[1] for match in found if match]


def open_wheel(path: str) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except _DAMAGE as error:
        raise PortkitError(
            f"{path} is not a wheel, or is damaged: {error}",
            f"{_GET_AGAIN} A source archive must be unpacked first.",
        ) from None


def wheel_members(archive: zipfile.ZipFile) -> list[Member]:
    """List a wheel's files, and refuse one that no installer should unpack."""

    def refuse(problem: str) -> PortkitError:
        return PortkitError(f"{archive.filename}: {problem}", "Get the wheel from its makers.")

    entries = archive.infolist()
    size, packed = sum(it.file_size for it in entries), os.path.getsize(str(archive.filename))
    if len(entries) > MOST_FILES:
        raise refuse(f"it has more than {MOST_FILES} files")
    if size > min(_MOST_BYTES, max(_HARMLESS_BYTES, packed * _MOST_EXPANSION)):
        raise refuse(f"it would unpack to {size >> 20} MiB, from {packed >> 10} KiB")
    if sum(entry.compress_size for entry in entries) > packed:
        raise refuse("its members overlap, or are cut short")
    members: dict[str, Member] = {}
    for entry in entries:
        name, mode = entry.orig_filename, entry.external_attr >> 16
        if _leaves(name.removesuffix("/")):
            raise refuse(f"the member {name!r} leaves the folder")
        if stat.S_ISLNK(mode):
            raise refuse(f"the member {name!r} is a link")
        member = Member(name, entry.file_size, bool(mode & 0o100), archive)
        if not entry.is_dir() and members.setdefault(member.path, member) is not member:
            raise refuse(f"it holds {member.path!r} twice")
    folders = {folder for path in members for folder in parent_folders(path)}
    if both := folders & members.keys():
        raise refuse(f"{min(both)!r} is both a file and a folder")
    if len(metadata_folders(members)) != 1:
        raise refuse("it is not a wheel, which has one .dist-info/METADATA")
    return list(members.values())


def _leaves(name: str) -> bool:
    try:
        check_path(name, "")
    except PatchError:
        return True
    return "\\" in name or name[1:2] == ":"


def file_member(name: str, path: str) -> Member:
    found = os.stat(path)
    return Member(name, found.st_size, bool(found.st_mode & 0o100), path)


def folder_members(folder: str, prefix: str = "") -> list[Member]:
    """List the files below `folder`, less caches, environments, git's own and linked folders."""

    def fail(error: OSError) -> None:
        raise error

    members: list[Member] = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [
            name
            for name in folders
            if name not in (".git", "__pycache__")
            and not os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))
        ]
        inside = prefix + os.path.join(parent, "")[len(os.path.join(folder, "")) :]
        paths = ((name, os.path.join(parent, name)) for name in names if name != ".git")
        members += (file_member(inside + name, at) for name, at in paths if os.path.isfile(at))
        if len(members) > MOST_FILES:
            raise PortkitError(
                f"{folder} has more than {MOST_FILES} files", "Name the package's own folder."
            )
    return members
