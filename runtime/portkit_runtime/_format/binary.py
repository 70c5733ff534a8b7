"""The body of a `GIT binary patch`: deflated data in base 85, whole or as a delta."""

from __future__ import annotations

import re
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

from portkit_runtime._format.errors import Misfit, PatchError
from portkit_runtime._format.files import MAX_FILE_BYTES


class Binary(NamedTuple):
    """A binary file's new content, or git's delta from the old content to it."""

    data: bytes
    is_delta: bool = False

    @property
    def size(self) -> int:
        """How many bytes the new content has."""
        return _sizes(BytesIO(self.data))[1] if self.is_delta else len(self.data)


def read_binary(lines: list[bytes], at: int, source: str) -> tuple[Binary, int]:
    """The new content or delta that starts at line `at`, and the index of the line after it."""
    import zlib

    from portkit_runtime._format.base85 import decode_lines

    try:
        header = re.fullmatch(rb"(literal|delta) (\d{1,10})\n", lines[at])
        if not header or (size := int(header[2])) > MAX_FILE_BYTES:
            raise ValueError
        end = lines.index(b"\n", at)
        inflater, data = zlib.decompressobj(), BytesIO()
        for part in decode_lines(lines[at + 1 : end]):
            data.write(inflater.decompress(part, size + 1 - data.tell()))
            if data.tell() > size:
                raise ValueError
        if data.tell() != size or not inflater.eof:
            raise ValueError
    except (ValueError, IndexError, zlib.error):
        raise PatchError(
            f"{source}: a binary file's content is cut off, damaged or over 1 GiB",
            "Restore the whole file, or make the patch again.",
        ) from None
    return Binary(data.getvalue(), header[1] == b"delta"), end + 1


def apply_binary(binary: Binary, old: bytes) -> bytes:
    """The new content. A delta knows only the size of `old`, so the caller checks the ids."""
    if not binary.is_delta:
        return binary.data
    delta, new = BytesIO(binary.data), BytesIO()
    old_size, new_size = _sizes(delta)
    if old_size != len(old) or new_size > MAX_FILE_BYTES:
        raise Misfit("the binary delta was made for other content")
    for part in _parts(delta, old):
        new.write(part)
        if new.tell() > new_size:
            break
    if new.tell() != new_size:
        raise _damaged()
    return new.getvalue()


def _parts(delta: BytesIO, old: bytes) -> Iterator[bytes]:
    """Yield what each instruction copies from `old` or spells out."""
    while head := delta.read(1):
        code = head[0]
        if code & 0x80:
            # Its low bits say which of an offset's four bytes and a size's three follow.
            fields = b"".join([delta.read(1) if code >> bit & 1 else b"\0" for bit in range(7)])
            if len(fields) < 7:
                raise _damaged()
            start = int.from_bytes(fields[:4], "little")
            size = int.from_bytes(fields[4:], "little") or 0x10000
            part = old[start : start + size]
        else:
            size, part = code, delta.read(code)
        if not part or len(part) != size:
            raise _damaged()
        yield part


def _sizes(delta: BytesIO) -> list[int]:
    """Read the sizes of the old and the new content, seven bits to a byte."""
    sizes = [0, 0]
    for side in (0, 1):
        for shift in range(0, 64, 7):
            byte = int.from_bytes(delta.read(1), "little")
            sizes[side] |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
    return sizes


def _damaged() -> Misfit:
    return Misfit("the binary delta is damaged")
