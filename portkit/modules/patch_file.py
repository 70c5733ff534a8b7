"""Writing a commit as a mail that `git am` accepts and that reads back exactly."""

from __future__ import annotations

import base64
import re
import zlib
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone

from portkit.text import to_bytes
from portkit_runtime._format.base85 import encode_lines
from portkit_runtime._format.diff import NO_FILE, FileDiff
from portkit_runtime._format.hunks import Hunk
from portkit_runtime._format.mail import MAIL_FORMAT, MISREAD, Mail, plain_message
from portkit_runtime._format.mail_headers import parse_author
from portkit_runtime._format.spacing import describe_spacing

_NO_NEWLINE = b"\n\\ No newline at end of file\n"
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def render_mail(mail: Mail, *, own: bool = True) -> bytes:
    """Render a patch file. Its subject has no `[PATCH]`, so that `git am -k` keeps it exactly.

    Without `own` it has none of portkit's headers, and reads back only as any tool's mail does.
    """
    message = plain_message(mail.message)
    subject, _, body = message.partition("\n")
    stored = set(mail.stored_files)
    files = (file for file in mail.files if file.path not in stored)
    diff = b"".join(line for file in files for line in _file_lines(file))
    headers = [
        f"From {mail.origin or '0' * 40} Mon Sep 17 00:00:00 2001",
        *_author_headers(mail.author),
        f"Subject: {subject}",
        "Content-Type: text/plain; charset=UTF-8",
        f"X-Portkit-Format: {MAIL_FORMAT}",
    ]
    if message != mail.message:
        headers.append(f"X-Portkit-Spacing: {describe_spacing(mail.message, message)}")
    if mail.stored_files:
        headers.append("\n ".join(["X-Portkit-Files:", *mail.stored_files]))
    if b"\r\n" in diff:
        headers.append("X-Portkit-CR: " + " ".join(_return_ranges(diff)))
    body = re.sub(rf"(?m)^(?=>*(?:{MISREAD}))", ">", body.removeprefix("\n"))
    head = "\n".join(line for line in headers if own or not line.startswith("X-Portkit-"))
    return b"".join([to_bytes(f"{head}\n\n{body}---\n"), diff, b"-- \nportkit\n" if own else b""])


def _author_headers(author: str | None) -> list[str]:
    if author is None:
        return []
    name, _, rest = author.partition(" <")
    address, _, when = rest.partition(">")
    if re.search(r'[][()@,;:\\"]', name):
        name = '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'
    sender, date = f"{name} <{address}>".replace("\r", ""), _date(when)
    headers = [f"From: {sender}", *([f"Date: {date}"] if date else [])]
    if parse_author(sender, date) != author:
        headers.append(_packed("X-Portkit-Author", author))
    return headers


def _date(when: str) -> str:
    found = re.fullmatch(r" (\d{1,11}) ([-+])([01]\d)([0-5]\d)", when)
    if not found:
        return ""
    seconds, sign, hours, minutes = found.groups()
    zone = timezone((-1 if sign == "-" else 1) * timedelta(hours=int(hours), minutes=int(minutes)))
    at = datetime.fromtimestamp(int(seconds), zone)
    day = f"{_DAYS[at.weekday()]}, {at.day} {_MONTHS[at.month - 1]} {at.year}"
    return f"{day} {at:%H:%M:%S} {sign}{hours}{minutes}"


def _packed(name: str, text: str) -> str:
    return "\n ".join([f"{name}:", *base64.encodebytes(to_bytes(text)).decode().split()])


def _return_ranges(diff: bytes) -> Iterator[str]:
    """The runs of lines that end in CR; a line is in as many runs as it has CRs."""
    counts = [len(line) - len(line.rstrip(b"\r")) for line in diff.split(b"\n")]
    starts: list[int] = []
    for number, count in enumerate(counts):
        while len(starts) > count:
            yield f"{starts.pop()}-{number - 1}"
        starts += [number] * (count - len(starts))


def _file_lines(diff: FileDiff) -> Iterator[bytes]:
    old, new = diff.old_path or diff.path, diff.path
    yield b"diff --git %s %s\n" % (_quoted(f"a/{old}"), _quoted(f"b/{new}"))
    if diff.old_path is None:
        yield f"new file mode {diff.new_mode or '100644'}\n".encode()
    elif diff.new_path is None:
        yield f"deleted file mode {diff.old_mode or '100644'}\n".encode()
    elif diff.old_mode != diff.new_mode:
        yield f"old mode {diff.old_mode}\nnew mode {diff.new_mode}\n".encode()
    if old != new:
        verb = b"copy" if diff.copy else b"rename"
        yield b"%s from %s\n%s to %s\n" % (verb, _quoted(old), verb, _quoted(new))
    if diff.old_id != diff.new_id:
        absent = "0" * len(diff.old_id or diff.new_id)
        mode = f" {diff.new_mode}" if diff.new_mode and diff.old_mode == diff.new_mode else ""
        yield f"index {diff.old_id or absent}..{diff.new_id or absent}{mode}\n".encode()
    if diff.binary:
        kind = b"delta" if diff.binary.is_delta else b"literal"
        yield b"GIT binary patch\n%s %d\n" % (kind, len(diff.binary.data))
        yield from encode_lines(zlib.compress(diff.binary.data))
        yield b"\n"
    elif diff.hunks:
        yield b"--- %s\n+++ %s\n" % (_label("a", diff.old_path), _label("b", diff.new_path))
        for hunk in diff.hunks:
            yield from _hunk_lines(hunk)


def _hunk_lines(hunk: Hunk) -> Iterator[bytes]:
    old, new = (
        b"%d" % start if len(lines) == 1 else b"%d,%d" % (start, len(lines))
        for start, lines in ((hunk.old_start, hunk.old), (hunk.new_start, hunk.new))
    )
    yield (b"@@ -%s +%s @@ %s" % (old, new, hunk.heading)).rstrip() + b"\n"
    body = b"".join(hunk.lines)
    if body.count(b"\n") < len(hunk.lines):
        body = b"".join(line if line.endswith(b"\n") else line + _NO_NEWLINE for line in hunk.lines)
    yield body


def _label(side: str, path: str | None) -> bytes:
    """The name on a `---` or `+++` line. A tab tells `patch` where a name with spaces ends."""
    return NO_FILE if path is None else _quoted(f"{side}/{path}") + (b"\t" if " " in path else b"")


def _quoted(path: str) -> bytes:
    """Git's quoting, except that accents and CJK stay readable."""
    name = to_bytes(path)
    escaped = re.sub(rb'[\0-\x1f"\\\x7f]', lambda found: b"\\%03o" % found[0][0], name)
    return name if escaped == name and not path.endswith(" ") else b'"%s"' % escaped
