"""Writing objects in git's pack format (gitformat-pack), with edited files as deltas."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Mapping
from typing import NamedTuple

REF_DELTA = 7
"""The type of a pack entry that is a delta against the object that it names."""

_TYPES = {"commit": 1, "tree": 2, "blob": 3}
_DEEPEST = 50
"""The longest chain of deltas, as for `git repack`."""
_SMALLEST_FOR_A_DELTA = 4096
_PROBE = 64
"""How many equal bytes show that two versions agree again after an edit."""
_SEARCHED = 32_768
"""How far on in the old version they are looked for."""
_LONGEST_COPY, _LONGEST_INSERT = 0xFFFFFF, 127


class NewObject(NamedTuple):
    """An object that git does not have yet."""

    kind: str
    data: bytes
    earlier: str | None = None
    """The id of an object that this is an edit of."""


def pack_of(objects: Mapping[str, NewObject], level: int) -> bytearray:
    """Return a pack of the objects by id, less its checksum. `level` is zlib's."""
    pack = bytearray(struct.pack(">4sII", b"PACK", 2, len(objects)))
    depths: dict[str | None, int] = {}
    for oid, (kind, data, earlier) in objects.items():
        depth = depths.get(earlier, _DEEPEST)
        if earlier and depth < _DEEPEST and len(data) >= _SMALLEST_FOR_A_DELTA:
            depths[oid] = depth + 1
            data = _delta(objects[earlier].data, data)
            pack += _entry_header(REF_DELTA, len(data)) + bytes.fromhex(earlier)
        else:
            depths[oid] = 0
            pack += _entry_header(_TYPES[kind], len(data))
        # Trees are mostly hashes, which do not compress.
        pack += _deflate(data, 0 if kind == "tree" else level)
    return pack


def _deflate(data: bytes, level: int) -> bytes:
    if level or len(data) > 0xFFFF:
        return zlib.compress(data, level)
    # One stored block (RFC 1951), as zlib would write it after a set-up that costs far more.
    block = struct.pack("<BHH", 1, len(data), len(data) ^ 0xFFFF)
    return b"\x78\x01" + block + data + struct.pack(">I", zlib.adler32(data))


def _entry_header(type_number: int, size: int) -> bytes:
    first = type_number << 4 | size & 15
    return bytes([first | 128]) + _number(size >> 4) if size >> 4 else bytes([first])


def _number(value: int) -> bytes:
    """Encode a number seven bits to the byte, lowest first."""
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    return bytes([*encoded, value])


def _delta(old: bytes, new: bytes) -> bytes:
    """Return instructions that make `new` by copying from `old` and inserting the rest.

    It strides over each edit in growing steps, so it is quick rather than the smallest.
    """
    parts = [_number(len(old)), _number(len(new))]
    old_at = at = done = 0
    stride = _PROBE
    while at < len(new):
        found = old.find(new[at : at + _PROBE], old_at, old_at + _SEARCHED)
        if found >= 0 and (length := _equal_length(old, found, new, at)):
            parts += _inserts(new[done:at])
            parts.append(b"\xff" + found.to_bytes(4, "little") + length.to_bytes(3, "little"))
            done = at = at + length
            stride = 2 * _PROBE
            if length > 4 * _PROBE:  # A short match may be a look-alike further on.
                old_at = found + length
        at += stride
        stride *= 2
    return b"".join(parts + _inserts(new[done:]))


def _equal_length(old: bytes, old_at: int, new: bytes, at: int) -> int:
    """Return how many bytes are equal from these two places on, rounded down to sixteen."""
    length, step = 0, 4096
    most = min(len(new) - at, _LONGEST_COPY)
    while step >= 16:
        end = length + step
        if end <= most and old.startswith(new[at + length : at + end], old_at + length):
            length = end
        else:
            step //= 4
    return length


def _inserts(data: bytes) -> list[bytes]:
    chunks = (data[at : at + _LONGEST_INSERT] for at in range(0, len(data), _LONGEST_INSERT))
    return [b"%c%s" % (len(chunk), chunk) for chunk in chunks]
