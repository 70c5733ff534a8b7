"""Writing a wheel whose bytes depend on its files alone."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import os
import stat
import struct
import tempfile
import zipfile
from collections.abc import Mapping
from typing import IO

from portkit.model import Progress
from portkit.upstreams.members import Member

_HEADER_BYTES = 30
_CHUNK = 1 << 20
_UNIX = 3


def write_wheel(path: str, files: Mapping[str, Member], info: str, progress: Progress) -> str:
    """Write the files under these names, with a `RECORD` in `info`, and return the SHA-256."""
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    names = sorted(files, key=lambda name: (name.startswith(f"{info}/"), name))
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".portkit-", dir=os.path.dirname(path)) as folder:
        draft = os.path.join(folder, "wheel")
        with open(draft, "wb") as stream, zipfile.ZipFile(stream, "w") as archive:
            for done, name in enumerate(names):
                progress("Writing the wheel", done, len(names))
                digest = base64.urlsafe_b64encode(_sha256(files[name])).rstrip(b"=").decode()
                rows.writerow([name, f"sha256={digest}", files[name].size])
                _add(archive, stream, name, files[name])
            rows.writerow([f"{info}/RECORD", "", ""])
            listing = Member.of("RECORD", record.getvalue().encode())
            _add(archive, stream, f"{info}/RECORD", listing)
        os.replace(draft, path)
    return _sha256(Member("", 0, False, path)).hex()


def _sha256(member: Member) -> bytes:
    digest = hashlib.sha256()
    for chunk in member.chunks():
        digest.update(chunk)
    return digest.digest()


def _add(archive: zipfile.ZipFile, stream: IO[bytes], name: str, member: Member) -> None:
    entry = zipfile.ZipInfo(name)  # Dated 1980, the earliest that a zip file can hold.
    entry.create_system = _UNIX
    entry.external_attr = (stat.S_IFREG | (0o755 if member.executable else 0o644)) << 16
    entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, member.size
    if isinstance(member.source, zipfile.ZipFile):
        old = member.source.getinfo(member.name)
        if old.compress_type == entry.compress_type:
            _copy_compressed(str(member.source.filename), old, stream, entry)
            archive.filelist.append(entry)
            archive.start_dir = stream.tell()
            return
    with archive.open(entry, "w") as file:
        for chunk in member.chunks():
            file.write(chunk)


def _copy_compressed(
    source: str, old: zipfile.ZipInfo, stream: IO[bytes], entry: zipfile.ZipInfo
) -> None:
    """Copy an entry as it is, which `zipfile` cannot do. Compressing is most of a wheel's cost."""
    entry.CRC, entry.compress_size, entry.header_offset = old.CRC, old.compress_size, stream.tell()
    stream.write(entry.FileHeader())
    with open(source, "rb") as file:
        file.seek(old.header_offset)
        # The header ends with the lengths of the name and of the extra field, which follow it.
        file.seek(sum(struct.unpack("<HH", file.read(_HEADER_BYTES)[-4:])), os.SEEK_CUR)
        for start in range(0, old.compress_size, _CHUNK):
            stream.write(file.read(min(_CHUNK, old.compress_size - start)))
