"""The lines of a binary patch: a letter for how many bytes each holds, then those in base 85.

`base64` loops in Python over every four bytes. Here thousands of such words lie side by side in
one integer, with room between them, so that each step of the arithmetic works on them all.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

_LENGTHS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
"""The letters for 1 to 52 bytes."""
_DIGITS = b"0123456789" + _LENGTHS + b"!#$%&()*+-;<=>?@^_`{|}~"
_TO_DIGIT = _DIGITS.ljust(256)
_TO_VALUE = bytes(_DIGITS.find(byte) % 256 for byte in range(256))
_LINE_BYTES, _LINE_DIGITS = 52, 65
_LINES_AT_ONCE = 1024
_RECIPROCAL, _SHIFT = 0xC0C0C0C1, 38
"""For a word of 32 bits, `word * _RECIPROCAL >> _SHIFT` is `word // 85`."""


def encode_lines(data: bytes) -> Iterator[bytes]:
    """Yield the lines that hold `data`, many at a time."""
    step = _LINE_BYTES * _LINES_AT_ONCE
    for start in range(0, len(data), step):
        part = data[start : start + step]
        text = _encode(part + bytes(-len(part) % 4))
        *full, last = (text[at : at + _LINE_DIGITS] for at in range(0, len(text), _LINE_DIGITS))
        yield b"".join([b"z%s\n" % line for line in full])
        yield b"%c%s\n" % (_LENGTHS[(len(part) - 1) % _LINE_BYTES], last)


def decode_lines(lines: Sequence[bytes]) -> Iterator[bytes]:
    """Yield what the lines hold, in parts. Raises ValueError if one is damaged."""
    for start in range(0, len(lines), _LINES_AT_ONCE):
        batch = lines[start : start + _LINES_AT_ONCE]
        text, width = bytearray().join(batch), _LINE_DIGITS + 2
        if text[::width] == b"z" * len(batch) and text[width - 1 :: width] == b"\n" * len(batch):
            del text[::width]
            yield _decode(bytes(text).replace(b"\n", b""))
        else:
            yield b"".join(_decode(line[1:-1])[: _LENGTHS.index(line[0]) + 1] for line in batch)


def _encode(data: bytes) -> bytes:
    count = len(data) // 4
    spaced = bytearray(8 * count)
    for place in range(4):
        spaced[4 + place :: 8] = data[place::4]
    words, digits = int.from_bytes(spaced, "big"), 0
    mask = int.from_bytes(((1 << 64 - _SHIFT) - 1).to_bytes(8, "big") * count, "big")
    for place in range(4):
        quotients = words * _RECIPROCAL >> _SHIFT & mask
        digits |= words - quotients * 85 << 8 * place
        words = quotients
    values = (digits | words << 32).to_bytes(8 * count, "big")
    packed = bytearray(5 * count)
    for place in range(5):
        packed[place::5] = values[3 + place :: 8]
    return bytes(packed).translate(_TO_DIGIT)


def _decode(text: bytes) -> bytes:
    values = text.translate(_TO_VALUE)
    if len(values) % 5 or 255 in values:
        raise ValueError("not base 85")
    digits = int.from_bytes(values, "big")
    mask = int.from_bytes(b"\0\0\0\0\xff" * (len(values) // 5), "big")
    words = 0
    for shift in (32, 24, 16, 8, 0):
        words = words * 85 + (digits >> shift & mask)
    data = bytearray(words.to_bytes(len(values), "big"))
    if data[::5].strip(b"\0"):
        raise ValueError("a word has over 32 bits")
    del data[::5]
    return bytes(data)
