"""Reading a patch file: portkit's own, `git format-patch` output, a mailbox or a plain diff.

Portkit's own files carry an `X-Portkit-Format` header. In them, a message line that git would take
for the start of the diff is quoted with `>`, so the first `---` line always ends the message.
"""

from __future__ import annotations

import binascii
import re
from typing import NamedTuple

from portkit_runtime._format.diff import DAMAGED, FileDiff
from portkit_runtime._format.diff_reader import indented_diff
from portkit_runtime._format.diff_targets import GrowingTree, Read, no_tree, parse_diff
from portkit_runtime._format.diffstat import DIFFSTAT, check_diffstat
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.files import BOM
from portkit_runtime._format.mail_headers import (
    decode_text,
    message_and_author,
    parse_author,
    split_headers,
    stored_files_in,
)
from portkit_runtime._format.mailbox import DIFF_START, decode_body, split_mailbox
from portkit_runtime._format.spacing import restore_spacing

MAIL_FORMAT = "1"
MISREAD = r"---|diff -|Index: |From[: ]|Subject:|Date:|\[PATCH\]"
"""Starts of message lines that `git am` or `patch` would act on."""
_CONVERTED = re.compile(rb"(?m)\AFrom .*\r$|^(?:diff --git |@@ -\d).*\r$")
_SIGNATURE = re.compile(rb"\n-- ?\r?\n[^-+ @\r\n].*\s*\Z")
_HUNK = re.compile(
    rb"(?m)^[ \tX]*(?:@@ -\d|\*{15}.*\n[ \t]*\*\*\* \d|[\d,]+[acd][\d,]+\n[ \t]*[<>])"
)
_CLOSING = re.compile(rb"(?m)\n-- ?\nportkit$")
_SEPARATOR = re.compile(rb"(?m)^---\r?\n(?=diff --git )")


class Mail(NamedTuple):
    """One commit. Text is decoded with `surrogateescape`."""

    message: str
    """Empty for a bare diff."""
    author: str | None
    """`Name <email>`, followed by seconds and zone if the file gives a date."""
    origin: str | None
    """The commit that the file was made from."""
    files: list[FileDiff]
    warnings: tuple[str, ...] = ()
    stored_files: tuple[str, ...] = ()
    """The paths that it adds whose content is under the module's `files/`, and not in its diff."""


def parse_patch(data: bytes, source: str, strip: int | None = None) -> list[Mail]:
    return [mail for _, mail in split_patch(data, source, strip)]


def is_own_mail(data: bytes) -> bool:
    """Whether portkit wrote the mail, so that its paths are exact."""
    return "x-portkit-format" in split_headers(data)[1]


def split_patch(
    data: bytes,
    source: str,
    strip: int | None = None,
    read: Read = no_tree,
    *,
    strip_own: bool = False,
) -> list[tuple[bytes, Mail]]:
    """Each mail of a patch file, paired with the bytes that hold it.

    `strip` is patch's `-p`, which holds for portkit's own mails only with `strip_own`. `read` gives
    the tree that the file is for.
    """
    tree = GrowingTree(read)
    parts = split_mailbox(data.removeprefix(BOM))
    mails: list[tuple[bytes, Mail]] = []
    skipped = []
    for number, part in enumerate(parts, 1):
        if is_own_mail(part):
            mail = _parse_own_mail(part, source, strip if strip_own else 1)
        else:
            mail = _parse_mail(part, source, strip, tree.read, number < len(parts))
        if mail.files or is_own_mail(part):
            mails.append((part, mail))
            tree.add(mail.files)
            continue
        subject = split_headers(part)[1].get("subject", "")
        if len(parts) > 1 and re.match(r"\[[^\]]*\b0+/\d+\]", subject):
            continue  # A cover letter.
        if len(parts) > 1 and (_SIGNATURE.search(part[-200:]) or subject.startswith("Re:")):
            skipped.append(f"{source}: mail {number} holds no diff, and makes no commit")
        elif _HUNK.search(part):
            raise indented_diff(source)
        else:
            raise _no_diff(source if len(parts) == 1 else f"{source}: mail {number}")
    if not mails:
        raise _no_diff(source)
    part, first = mails[0]
    return [(part, first._replace(warnings=(*skipped, *first.warnings))), *mails[1:]]


def _no_diff(source: str) -> PatchError:
    return PatchError(
        f"{source}: holds no unified diff, or is cut off before it",
        "Make it with `git format-patch`, `git diff` or `diff -u`. Save it as UTF-8, with LF or "
        "CRLF line ends, and not compressed.",
    )


def _parse_mail(data: bytes, source: str, strip: int | None, read: Read, followed: bool) -> Mail:
    origin, fields, body = split_headers(data)
    body, charset = decode_body(body, fields, source)
    start = _diff_start(body, data.startswith(b"From "))
    above = body[:start].replace(b"\r\n", b"\n")
    text = above[: _message_end(above)]
    warnings = []
    if _HUNK.search(above):
        # A commit's message may quote a diff. Anywhere else, it is meant for `patch`.
        if not data.startswith((b"From ", b"commit ")):
            raise indented_diff(source)
        warnings.append(f"{source}: its message quotes a diff, which is not applied")
    files = parse_diff(body[start:], source, strip, read, warnings)
    if files:
        ended = followed or bool(_SIGNATURE.search(body[-200:]))
        warnings += check_diffstat(body, files, source, ended)
    message, author = message_and_author(fields, decode_text(text, charset))
    return Mail(message, author, origin, files, tuple(warnings))


def _diff_start(body: bytes, by_git: bool) -> int:
    """Where the diff begins. A commit's message may quote one, so git's own divider counts."""
    dividers = [pattern.search(body) for pattern in (DIFFSTAT, _SEPARATOR) if by_git]
    if ends := [divider.end() for divider in dividers if divider]:
        # Between the message and the diffstat, a diff is no quotation.
        below = DIFF_START.search(body, _message_end(body[: min(ends)]))
        return min(*ends, below.start() if below else len(body))
    first = DIFF_START.search(body)
    return first.start() if first else len(body)


def _message_end(text: bytes) -> int:
    """The start of the last `---` line, or else the end of the text."""
    return max((line.start() for line in re.finditer(rb"(?m)^---[ \r]*$", text)), default=len(text))


def _parse_own_mail(data: bytes, source: str, strip: int | None) -> Mail:
    # Portkit never ends a header with CR, so one there means that the whole file was converted.
    converted = b"\r\n" in data and bool(_CONVERTED.search(data))
    origin, fields, body = split_headers(data.replace(b"\r\n", b"\n") if converted else data)
    if fields["x-portkit-format"].strip() != MAIL_FORMAT:
        raise PatchError(f"{source}: written in a newer format", "Upgrade portkit.")
    text, separator, diff = (b"\n" + body).partition(b"\n---\n")
    is_closed = body.endswith(b"\n-- \nportkit\n") or _CLOSING.search(b"\n" + diff)
    del body  # It may hold a large binary file.
    if not separator or not is_closed:
        raise PatchError(f"{source}: the patch is cut off: its closing lines are missing", DAMAGED)
    if "x-portkit-cr" in fields and (converted or b"\r\n" not in diff):
        diff = _restore_returns(diff, fields["x-portkit-cr"])
    quoted = text[1:].decode(errors="surrogateescape")
    unquoted = re.sub(rf"(?m)^>(?=>*(?:{MISREAD}))", "", quoted)
    message = plain_message(fields.get("subject", "").replace("\n", "") + "\n\n" + unquoted)
    author = parse_author(fields.get("from", ""), fields.get("date", ""))
    # What a mail cannot spell is kept exactly beside it, and yields to a later edit by hand.
    exact = _exact_message(message, fields, source)
    if exact is not None and plain_message(exact) == message:
        message = exact
    author = _unpack(fields.get("x-portkit-author"), source) or author
    if author and ("\n" in author or "\0" in author):
        raise PatchError(f"{source}: the author's header is damaged", DAMAGED)
    files = parse_diff(diff, source, strip, no_tree, [])
    return Mail(message, author, origin, files, stored_files=stored_files_in(fields))


def _exact_message(plain: str, fields: dict[str, str], source: str) -> str | None:
    if "x-portkit-spacing" not in fields:
        return _unpack(fields.get("x-portkit-message"), source)
    try:
        return restore_spacing(plain, fields["x-portkit-spacing"])
    except ValueError:
        raise PatchError(f"{source}: an X-Portkit header is damaged", DAMAGED) from None


def plain_message(message: str) -> str:
    """The message as a mail can hold it: a one-line subject, a blank line and a trimmed body."""
    lines = [line.rstrip() for line in message.replace("\r", "").strip().split("\n")]
    end = lines.index("") if "" in lines else len(lines)
    subject = " ".join(line.strip() for line in lines[:end])
    body = "\n".join(lines[end:]).strip("\n")
    return f"{subject}\n\n{body}\n" if body else f"{subject}\n"


def _unpack(value: str | None, source: str) -> str | None:
    if value is None:
        return None
    try:
        return binascii.a2b_base64(value).decode(errors="surrogateescape")
    except ValueError:
        raise PatchError(f"{source}: an X-Portkit header is damaged", DAMAGED) from None


def _restore_returns(diff: bytes, ranges: str) -> bytes:
    """Put back the carriage returns of a file whose line ends were all converted."""
    lines = [line.rstrip(b"\r") for line in diff.split(b"\n")]
    for first, last in re.findall(r"(\d{1,9})-(\d{1,9})", ranges):
        for number in range(int(first), min(int(last) + 1, len(lines))):
            lines[number] += b"\r"
    return b"\n".join(lines)
