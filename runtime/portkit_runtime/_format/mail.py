"""Reading a patch file: portkit's own, `git format-patch` output, a mailbox or a plain diff.

Portkit's own files carry an `X-Portkit-Format` header. In them, a message line that git would take
for the start of the diff is quoted with `>`, so the first `---` line always ends the message.
"""

from __future__ import annotations

import binascii
import re
from itertools import pairwise
from typing import NamedTuple

from portkit_runtime._format.diff import DAMAGED, FileDiff, parse_diff
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.files import BOM, read_bytes

MAIL_FORMAT = "1"
MISREAD = r"---|diff -|Index: |From[: ]|Subject:|Date:|\[PATCH\]"
"""Starts of message lines that `git am` or `patch` would act on."""
_ENVELOPE = rb"From ([0-9a-f]{40,64}) Mon Sep 17 00:00:00 2001\r?\n"
_FIELD = re.compile(rb"([A-Za-z][\w-]*):[ ]?(.*(?:\n[ \t].*)*)\n")
_DIFFSTAT = re.compile(
    rb"(?m)^ (\d{1,9}) files? changed(?:, (\d{1,9}) ins[^,\n]*)?(?:, (\d{1,9}) del.*)?\n"
    rb"(?: (?:create|delete|rename|copy|mode|rewrite) .*\n)*\n(?=diff --git )"
)
_DIFF_START = re.compile(rb"(?m)^(?:diff -|Index: .*\n={10}|--- .*\n\+\+\+ )")
_CONVERTED = re.compile(rb"(?m)\AFrom .*\r$|^(?:diff --git |@@ -\d).*\r$")
_SIGNATURE = re.compile(rb"\n-- ?\n[^-+ @\n].*\s*\Z")


class Mail(NamedTuple):
    """One commit. Text is decoded with `surrogateescape`."""

    message: str
    """Empty for a bare diff."""
    author: str | None
    """`Name <email>`, followed by seconds and zone if the file gives a date."""
    origin: str | None
    """The commit that the file was made from."""
    files: list[FileDiff]


def read_patch(path: str, strip: int | None = None) -> list[Mail]:
    return parse_patch(read_bytes(path), path, strip)


def parse_patch(data: bytes, source: str, strip: int | None = None) -> list[Mail]:
    return [mail for _, mail in split_patch(data, source, strip)]


def split_patch(data: bytes, source: str, strip: int | None = None) -> list[tuple[bytes, Mail]]:
    """Each mail of a mailbox, paired with the bytes that hold it."""
    data = data.removeprefix(BOM)
    envelopes = (found.start() for found in re.finditer(_ENVELOPE + rb"From: ", data))
    starts = [at for at in envelopes if data[at - 1 : at] in (b"", b"\n")]
    if not starts or _DIFF_START.search(data, 0, starts[0]):
        starts.insert(0, 0)  # Otherwise, whatever stands above the first mail is only a note.
    parts = [data[start:end] for start, end in pairwise([*starts, len(data)])]
    mails = [(part, _parse_mail(part, source, strip, len(parts) == 1)) for part in parts]
    return [(part, mail) for part, mail in mails if mail is not None]


def _parse_mail(data: bytes, source: str, strip: int | None, alone: bool) -> Mail | None:
    # Git never ends a header with CR, so one there means that the whole file was converted.
    converted = b"\r\n" in data and bool(_CONVERTED.search(data))
    if converted:
        data = data.replace(b"\r\n", b"\n")
    origin, fields, body = _split_headers(data)
    if "x-portkit-format" in fields:
        return _parse_own_mail(origin, fields, body, source, converted)
    body = _decode_body(body, fields, source)
    text, diff = _split_body(body)
    files = parse_diff(diff, source, strip)
    signed = bool(_SIGNATURE.search(body[-200:]))
    if not files and signed and not alone:
        return None  # A cover letter.
    if not files:
        raise PatchError(
            f"{source}: holds no unified diff, or is cut off before it",
            "Make it with `git format-patch`, `git diff` or `diff -u`, and save it as UTF-8.",
        )
    if not signed:
        _check_diffstat(body, files, source)
    message = _decode(text, fields.get("content-type", ""))
    if inner := re.match(r"From: (.* <.*>)\n\n", message):
        fields["from"], message = inner[1], message[inner.end() :]
    subject = _decode_words(fields.get("subject", "").replace("\n", ""))
    subject = re.sub(r"^\s*\[(?=(?:[^\]]*\s)?(?:PATCH|RFC)\b)[^\]]*\]\s*", "", subject)
    message = "\n\n".join(part for part in (subject.strip(), message.strip("\n")) if part.strip())
    sender = _decode_words(fields.get("from", "").replace("\n", ""))
    author = parse_author(sender, fields.get("date", ""))
    return Mail(message + "\n" if message else "", author, origin, files)


def _split_headers(data: bytes) -> tuple[str | None, dict[str, str], bytes]:
    """A mail's original commit, its header fields by lower-case name, and its body."""
    data = data.lstrip(b"\n")
    envelope = re.match(_ENVELOPE + rb"|From \S+ .*\d{4}\n|From .*\n(?=From: )", data)
    at = envelope.end() if envelope else 0
    fields = {}
    while field := _FIELD.match(data, at):
        fields[field[1].decode().lower()] = field[2].decode(errors="surrogateescape")
        at = field.end()
    if "subject" not in fields and "from" not in fields:
        return None, {}, data
    if not envelope:
        # Quilt and Debian headers mix their own fields with the mail's; those stay in the message.
        kept = rb"(?im)^(?:Description|Origin|Bug\S*|Forwarded|Upstream-Status):.*\n(?:[ \t].*\n)*"
        return None, fields, b"".join(re.findall(kept, data[:at])) + data[at:]
    origin = envelope[1].decode() if envelope[1] and envelope[1].strip(b"0") else None
    return origin, fields, data[at:].removeprefix(b"\n")


def _parse_own_mail(
    origin: str | None, fields: dict[str, str], body: bytes, source: str, converted: bool
) -> Mail:
    if fields["x-portkit-format"].strip() != MAIL_FORMAT:
        raise PatchError(f"{source}: written in a newer format", "Upgrade portkit.")
    text, separator, diff = (b"\n" + body).partition(b"\n---\n")
    if not separator or not re.search(rb"(?m)\n-- ?\nportkit$", b"\n" + diff):
        raise PatchError(f"{source}: the patch is cut off: its closing lines are missing", DAMAGED)
    if "x-portkit-cr" in fields and (converted or b"\r\n" not in diff):
        diff = _restore_returns(diff, fields["x-portkit-cr"])
    quoted = text[1:].decode(errors="surrogateescape")
    unquoted = re.sub(rf"(?m)^>(?=>*(?:{MISREAD}))", "", quoted)
    message = plain_message(fields.get("subject", "").replace("\n", "") + "\n\n" + unquoted)
    author = parse_author(fields.get("from", ""), fields.get("date", ""))
    # What a mail cannot spell is kept exactly beside it, and yields to a later edit by hand.
    exact = _unpack(fields.get("x-portkit-message"), source)
    if exact is not None and plain_message(exact) == message:
        message = exact
    author = _unpack(fields.get("x-portkit-author"), source) or author
    if author and ("\n" in author or "\0" in author):
        raise PatchError(f"{source}: the author's header is damaged", DAMAGED)
    return Mail(message, author, origin, parse_diff(diff, source, 1))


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


def _split_body(body: bytes) -> tuple[bytes, bytes]:
    """The message and the diff. A message may quote a diff, so the last diffstat divides them."""
    stats = list(_DIFFSTAT.finditer(body))
    if stats:
        start = stats[-1].end()
    elif (separator := (b"\n" + body).rfind(b"\n---\ndiff --git ")) >= 0:
        start = separator + len(b"---\n")
    else:
        first = _DIFF_START.search(body)
        start = first.start() if first else len(body)
    text, found, _ = (b"\n" + body[:start]).rpartition(b"\n---\n")
    return text[1:] if found else body[:start], body[start:]


def _check_diffstat(body: bytes, files: list[FileDiff], source: str) -> None:
    """Refuse a patch that holds less than its diffstat lists, as one cut between hunks does."""
    for stat in list(_DIFFSTAT.finditer(body))[-1:]:
        signs = [line[0] for diff in files for hunk in diff.hunks for line in hunk.lines]
        counts = (len(files), signs.count(ord("+")), signs.count(ord("-")))
        if any(count < int(said) for count, said in zip(counts, stat.groups(b"0"), strict=True)):
            raise PatchError(
                f"{source}: the patch is cut off: it holds less than its diffstat lists",
                f"{DAMAGED} If you shortened it on purpose, delete the diffstat.",
            )


def _decode_body(body: bytes, fields: dict[str, str], source: str) -> bytes:
    encoding = fields.get("content-transfer-encoding", "").strip().lower()
    if encoding not in ("base64", "quoted-printable"):
        return body
    try:
        return binascii.a2b_base64(body) if encoding == "base64" else binascii.a2b_qp(body)
    except ValueError:
        raise PatchError(f"{source}: the mail's {encoding} is cut off", DAMAGED) from None


def _decode(text: bytes, content_type: str) -> str:
    charset = re.search(r'charset="?([\w-]+)', content_type)
    try:
        return text.decode(charset[1] if charset else "utf-8")
    except (LookupError, ValueError):
        return text.decode(errors="surrogateescape")


def _decode_words(value: str) -> str:
    """Decode RFC 2047's `=?UTF-8?q?...?=` words, and keep the text between them."""

    def decode(word: re.Match[str]) -> str:
        try:
            quoted = word[2] in "qQ"
            data = binascii.a2b_qp(word[3], header=True) if quoted else binascii.a2b_base64(word[3])
        except ValueError:
            return word[0]
        return _decode(data, f"charset={word[1]}")

    return re.sub(r"=\?([\w-]+)\?([qQbB])\?([^?\s]*)\?=(?:\s+(?==\?))?", decode, value)


def parse_author(sender: str, date: str) -> str | None:
    """`Name <email> seconds zone` from a mail's From and Date, or None if there is no address."""
    name, bracket, address = sender.strip().rpartition("<")
    if not bracket and "@" not in address:
        return None
    name = name.strip() if bracket else address.partition("@")[0]
    if len(name) > 1 and name[0] == name[-1] == '"':
        name = re.sub(r"\\(.)", r"\1", name[1:-1])
    name, address = (re.sub(r"[<>\n\0]", "", part) for part in (name, address))
    return f"{name} <{address}>{_timestamp(date)}"


def _timestamp(date: str) -> str:
    """A mail's date as git writes it after an author, with a leading space; "" if unreadable."""
    from datetime import datetime, timezone
    from email.utils import parsedate_tz

    fields = parsedate_tz(date)
    if fields is None:
        return ""
    offset = fields[9] or 0
    try:
        seconds = int(datetime(*fields[:6], tzinfo=timezone.utc).timestamp()) - offset
    except (ValueError, OverflowError):
        return ""
    # A zone in digits stays as written, even `-0000`, since it is part of the commit's id.
    written = re.search(r"\s([-+]\d{4})\b", date)
    hours, minutes = divmod(abs(offset) // 60, 60)
    zone = written[1] if written else f"{'-' if offset < 0 else '+'}{hours:02}{minutes:02}"
    return f" {max(seconds, 0)} {zone}"
