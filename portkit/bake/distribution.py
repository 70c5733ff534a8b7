"""Upstream's files and metadata, and what they become under a local version."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from email.parser import BytesHeaderParser
from zipfile import ZipFile

from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.git.trees import list_files, list_folder
from portkit.upstreams.installed import recorded_names
from portkit.upstreams.members import Member, metadata_folders
from portkit.upstreams.opened import OpenedUpstream
from portkit_runtime._format.baked import NOTE

# What an installer adds, and the old list of files with its signatures.
_NOT_CARRIED = (
    *("INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "uv_build.json"),
    *("RECORD", "RECORD.jws", "RECORD.p7s"),
)
_BUILD_IT = "Give its wheel. For a source tree, `pip wheel --no-deps FOLDER` builds one."


def local_label(word: str) -> str:
    """The label as a version spells it."""
    if not re.fullmatch(r"[A-Za-z0-9]{1,50}([._-][A-Za-z0-9]{1,50}){0,9}", word) or word[60:]:
        raise PortkitError(
            f"--label {word!r} cannot be part of a version",
            "Use up to 60 letters, digits and dots, as in acme.1.",
        )
    parts = re.split("[._-]", word.lower())
    return ".".join(str(int(part)) if part.isdigit() else part for part in parts)


class Distribution:
    """The one built distribution that an upstream holds. `files` are by installed path."""

    def __init__(self, repo: Repo, upstream: OpenedUpstream, label: str) -> None:
        self.files = {member.path: member for member in upstream.members or _of(repo, upstream)}
        self._old_info = self._find_metadata(upstream.name)
        fields = BytesHeaderParser().parsebytes(self._read("METADATA"))
        self.name, self.old_version = (
            str(fields[key] or "").strip() for key in ("Name", "Version")
        )
        self._tags = BytesHeaderParser().parsebytes(self._read("WHEEL"))
        if not (self.name and self.old_version and self._tags["Tag"]):
            raise PortkitError(
                f"{upstream.name}: {self._old_info} lacks a name, a version or a tag", _BUILD_IT
            )
        suffix = f"{'.' if '+' in self.old_version else '+'}{label}"
        self.version = self.old_version + suffix
        self._stem = self._old_info.removesuffix(".dist-info") + suffix
        self.info = f"{self._stem}.dist-info"

    @property
    def wheel_name(self) -> str:
        """Upstream's file name with the new version. Its tags may say more than `WHEEL` does."""
        source = self.files[f"{self._old_info}/WHEEL"].source
        old = os.path.basename(str(source.filename)) if isinstance(source, ZipFile) else ""
        if named := re.fullmatch(r"[^-]+-[^-]+((-[\w.]+){3,4}\.whl)", old):
            return self._stem + named[1]
        tags = [tag.strip().split("-") for tag in self._tags.get_all("Tag", [])]
        parts = [".".join(sorted(set(choices))) for choices in zip(*tags, strict=False)]
        build = [str(self._tags["Build"]).strip()] if self._tags["Build"] else []
        return re.sub(r"[^\w.+!-]", "_", "-".join([self._stem, *build, *parts])) + ".whl"

    def lost(self) -> list[str]:
        """What its `RECORD` lists and it lacks, such as files installed outside site-packages."""
        scripts = re.findall(r"(?m)^(\S+?) *=", self._read("entry_points.txt").decode("latin-1"))
        held = {member.name for member in self.files.values()}
        return [
            name
            for name in recorded_names(self._read("RECORD"))
            if name not in held and not name.endswith((".pyc", "/"))
            if os.path.basename(name) not in scripts
        ]

    def with_changes(self, changes: Mapping[str, Member | None], note: bytes) -> dict[str, Member]:
        """The new wheel's files, by their names in it. `changes` are by installed path."""
        info = self._old_info
        version = b"Version: " + self.version.encode()
        text = re.sub(
            rb"(?im)^Version:[^\r\n]*", lambda _: version, self._read("METADATA"), count=1
        )
        own = {f"{info}/METADATA": text, f"{info}/{NOTE}": note}
        files = {**self.files, **changes, **{path: Member.of(path, own[path]) for path in own}}
        dropped = {f"{info}/{name}" for name in _NOT_CARRIED}
        old_stem = re.compile(rf"^{re.escape(info.removesuffix('.dist-info'))}(?=\.[a-z-]+/)")
        return {
            old_stem.sub(lambda _: self._stem, self.files.get(path, member).name): member
            for path, member in files.items()
            if member and path not in dropped
            if _source_of_bytecode(path) not in changes
        }

    def _find_metadata(self, name: str) -> str:
        found = metadata_folders(self.files)
        if len(found) > 1:
            raise PortkitError(
                f"{name} holds {' and '.join(sorted(found))}, and a wheel is of one of them",
                "Select the modules of one package at a time.",
            )
        if not found:
            raise PortkitError(f"{name} is not built: it has no .dist-info folder", _BUILD_IT)
        if f"{found[0]}/{NOTE}" in self.files:
            raise PortkitError(
                f"{name} is baked already", "Bake all the modules onto upstream's own wheel."
            )
        origin = self.files.get(f"{found[0]}/direct_url.json")
        if origin and re.search(rb'"editable": *true', origin.read()):
            raise PortkitError(f"{name} is an editable install, not a built one", _BUILD_IT)
        return found[0]

    def _read(self, name: str) -> bytes:
        member = self.files.get(f"{self._old_info}/{name}")
        return member.read() if member else b""


def _of(repo: Repo, upstream: OpenedUpstream) -> list[Member]:
    """The files of a git ref, if it holds an unpacked wheel."""
    if not any(name.endswith(".dist-info") for name, _ in list_folder(repo, upstream.tree)):
        return []
    return [
        Member.of(path, repo.objects.read(entry.oid), entry.mode == "100755")
        for path, entry in list_files(repo, upstream.tree)
        if entry.is_file
    ]


def _source_of_bytecode(path: str) -> str | None:
    """The Python file that a cached `.pyc` was made from."""
    found = re.fullmatch(r"(.*)__pycache__/([^./]+)\.[^/]+\.pyc", path)
    return f"{found[1]}{found[2]}.py" if found else None
