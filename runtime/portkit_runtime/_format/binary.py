"""The body of a `GIT binary patch`: deflated data in base 85, whole or as a delta."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from portkit_runtime._format.errors import Misfit, PatchError
from portkit_runtime._format.files import MAX_FILE_BYTES

LENGTHS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
"""A line starts with the letter for how many bytes it holds, from 1 to 52."""


class Binary(NamedTuple):
    """A binary file's new content, or git's delta from the old content to it."""

    data: bytes
    is_delta: bool = False


def read_binary(lines: list[bytes], at: int, source: str) -> tuple[Binary, int]:
    """The new content or delta that starts at line `at`, and the index of the line after it."""
    import base64
    import zlib

    try:
        header = re.fullmatch(rb"(literal|delta) (\d{1,10})\n", lines[at])
        if not header or int(header[2]) > MAX_FILE_BYTES:
            raise ValueError
        end = lines.index(b"\n", at)
        packed = b"".join(
            base64.b85decode(line[1:-1])[: LENGTHS.index(line[0]) + 1]
            for line in lines[at + 1 : end]
        )
        inflater = zlib.decompressobj()
        data = inflater.decompress(packed, int(header[2]) + 1)
        if len(data) != int(header[2]) or not inflater.eof:
            raise ValueError
    except (ValueError, IndexError, zlib.error):
        raise PatchError(
            f"{source}: a binary file's content is cut off, damaged or over 1 GiB",
            "Restore the whole file, or make the patch again.",
        ) from None
    return Binary(data, header[1] == b"delta"), end + 1


def apply_binary(binary: Binary, old: bytes) -> bytes:
    if not binary.is_delta:
        return binary.data
    stream = iter(binary.data)
    new = bytearray()
    try:
        old_size, new_size = _size(stream), _size(stream)
        for code in stream:
            if code & 0x80:
                fields = bytes([next(stream) if code >> bit & 1 else 0 for bit in range(7)])
                start = int.from_bytes(fields[:4], "little")
                new += old[start : start + (int.from_bytes(fields[4:], "little") or 0x10000)]
            else:
                new += bytes([next(stream) for _ in range(code)])
            if len(new) > min(new_size, MAX_FILE_BYTES):
                break
        if (old_size, new_size) == (len(old), len(new)):
            return bytes(new)
    except StopIteration:
        pass
    raise Misfit("the binary delta was made for other content")


def _size(stream: Iterator[int]) -> int:
    size = 0
    for shift in range(0, 64, 7):
        byte = next(stream)
        size |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return size
