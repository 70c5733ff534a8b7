"""A patch's author and message, from the headers of mail, DEP-3, Mercurial or `git log`."""

from __future__ import annotations

import re

from portkit_runtime._format.files import BOM

_ENVELOPE = re.compile(
    rb"From ([0-9a-f]{40,64}) Mon Sep 17 00:00:00 2001[ \r]*\n"
    rb"|From \S+ .*(?:\d{4}\r?|\d:\d\d.*)\n|(?:From |.{0,99}Sep.{1,2}17).*\n(?=From: )"
)
_FIELD = re.compile(rb"([A-Za-z][\w-]*):[ ]?(.*(?:\n[ \t].*)*)\n")
_KEPT = rb"(?im)^(?:Description|Author|Origin|Bug\S*|Forwarded|Upstream-Status):.*\n(?:[ \t].*\n)*"
_WORD = r"=\?[\w-]+\?[qQbB]\?[^?\s]*\?="


def split_headers(data: bytes) -> tuple[str | None, dict[str, str], bytes]:
    """A mail's original commit, its header fields by lower-case name, and its body."""
    data = data.removeprefix(BOM).lstrip(b"\r\n")
    envelope = _ENVELOPE.match(data)
    at = envelope.end() if envelope else 0
    fields = {}
    while (field := _FIELD.match(data, at)) and field[1] != b"Index":
        value = field[2].replace(b"\r\n", b"\n").removesuffix(b"\r")
        fields[field[1].decode().lower()] = value.decode(errors="surrogateescape")
        at = field.end()
    if "subject" not in fields and "from" not in fields:
        return None, {}, data
    if not envelope:
        # Quilt and Debian headers mix their own fields with the mail's; those stay in the message.
        encoded = fields.get("content-transfer-encoding", "").strip().lower() == "base64"
        return None, fields, b"".join([] if encoded else re.findall(_KEPT, data[:at])) + data[at:]
    origin = envelope[1].decode() if envelope[1] and envelope[1].strip(b"0") else None
    return origin, fields, data[at:].removeprefix(b"\r").removeprefix(b"\n")


def stored_files_in(fields: dict[str, str]) -> tuple[str, ...]:
    """The paths that a mail adds from its module's `files/`."""
    return tuple(filter(None, map(str.strip, fields.get("x-portkit-files", "").split("\n"))))


def message_and_author(fields: dict[str, str], text: str) -> tuple[str, str | None]:
    """The commit's message and author, from a mail's fields and the text above its diff."""
    inner, text = _inner_fields(text, bool(fields))
    fields = {**fields, **inner}
    if "subject" not in fields and (found := _field("Description", text)):
        fields["subject"], _, rest = found[1].strip().partition("\n")
        long = re.sub(r"(?m)^[ \t](?:\.$)?", "", rest)
        others = (text[: found.start()] + text[found.end() :]).strip("\n")
        text = f"{long}\n\n{others}"
    if "from" not in fields and (found := _field("Author|From", text)) and "@" in found[1]:
        fields["from"] = re.split(r"(?<=>)[,\s]", found[1])[0]
        text = text[: found.start()] + text[found.end() :]
    subject, sender = (_decode_words(fields.get(name, "")) for name in ("subject", "from"))
    subject = re.sub(r"^\s*\[(?=(?:[^\]]*\s)?(?:PATCH|RFC)(?:\b|v\d))[^\]]*\]\s*", "", subject)
    message = "\n\n".join(part for part in (subject.strip(), text.strip("\n")) if part.strip())
    return message + "\n" if message else "", parse_author(sender, fields.get("date", ""))


def _field(names: str, text: str) -> re.Match[str] | None:
    return re.search(rf"(?im)^(?:{names}):(.*(?:\n[ \t].*)*)\n?", text)


def _inner_fields(text: str, in_mail: bool) -> tuple[dict[str, str], str]:
    """The fields at the top of the text, under a mail's names for them, and the rest of it."""
    if found := re.match(r"# HG changeset patch\n(?:# .*\n)*", text):
        fields = {"from": "".join(re.findall(r"(?m)^# User (.*)", found[0])[:1])}
        for seconds, west in re.findall(r"(?m)^# Date (\d{1,11}) (-?\d{1,5})$", found[0]):
            from email.utils import formatdate

            local = formatdate(int(seconds) - int(west)).removesuffix("-0000")
            fields["date"] = local + _zone(-int(west))
        return fields, text[found.end() :]
    if found := re.match(r"commit \w{40,64}.*\n(?:Merge:.*\n)?Author: (.*)\nDate: (.*)\n", text):
        message = re.sub(r"(?m)^    ", "", text[found.end() :])
        return {"from": found[1], "date": found[2].strip()}, message
    found = re.match(r"\n*(?:(?:From: .*@|Subject: |Date: ).*\n(?:[ \t].*\n)*)+(?:\n|\Z)", text)
    if found and in_mail:
        fields = split_headers(found[0].encode(errors="surrogateescape"))[1]
        return fields, text[found.end() :] if fields else text
    return {}, text


def decode_text(text: bytes, charset: str | None) -> str:
    """Text in the charset that its mail states. Bytes that do not decode are kept."""
    try:
        return text.decode(charset or "utf-8")
    except (LookupError, ValueError):
        return text.decode(errors="surrogateescape")


def _decode_words(value: str) -> str:
    """Unfold a header and decode RFC 2047's `=?UTF-8?q?...?=` words, keeping the other text."""

    def decode(words: re.Match[str]) -> str:
        from email.errors import HeaderParseError
        from email.header import decode_header

        try:
            return "".join(decode_text(*word) for word in decode_header(words[0]))
        except (HeaderParseError, ValueError):
            return words[0]

    return re.sub(rf"{_WORD}(?:\s+{_WORD})*", decode, value.replace("\n", ""))


def _zone(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}{minutes:02}"


def parse_author(sender: str, date: str) -> str | None:
    """`Name <email> seconds zone` from a mail's From and Date, or None if there is no address."""
    sender = re.sub(r"^\s*(\S+@\S+) \((.*)\)\s*$", r"\2 <\1>", sender)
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
    zone = written[1] if written else _zone(offset)
    return f" {max(seconds, 0)} {zone}"
