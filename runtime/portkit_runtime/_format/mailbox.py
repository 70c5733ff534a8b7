"""Dividing a patch file into its mails, and decoding their MIME parts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from portkit_runtime._format.diff import DAMAGED
from portkit_runtime._format.errors import PatchError

DIFF_START = re.compile(
    rb"(?m)^(?:diff -|Index: .*\n={10}|--- .*\n\+\+\+ |\*\*\* .*\n--- .*\n\*{15}"
    rb"|\d+(?:,\d+)?[acd]\d+(?:,\d+)?\r?\n[<>]|@@ -\d+(?:,\d+)? \+\d"
    rb"|\d+(?:,\d+)?[ac]\n(?:.*\n){1,200}?\.$)"
)
_START = re.compile(
    rb"(?m)^(?:(From \S+ .*\d:\d\d.*\n(?=[\w-]+:)|From \S*\r?\n(?=From: )|# HG changeset patch"
    rb"|commit [0-9a-f]{40}.*\n(?=Author: |Merge: ))"
    rb"|[A-Za-z][\w-]*:.*\n(?:[A-Za-z][\w-]*:.*\n|[ \t].*\n)*)"
)
_BEFORE_A_WORD = re.compile(rb"\n(?=[A-Za-z#])")
_ENCODED = re.compile(rb"(?im)^Content-Transfer-Encoding: *base64")
_NO_PATCH = ("text/html", "application/pgp-signature", "application/pkcs7-signature")


def split_mailbox(data: bytes) -> list[bytes]:
    """The bytes of each mail. Text above the first is left out, unless it holds a change."""
    starts = [0]
    searched, has_change, has_separator = 0, False, False
    for found in _possible_starts(data):
        at = found.start()
        has_change = has_change or any(p.search(data, searched, at) for p in (DIFF_START, _ENCODED))
        searched = at
        if found[1]:
            # Only a mailbox's own separator ends a mail that has shown no change yet.
            if has_change or (has_separator and found[1].startswith(b"From ")):
                starts.append(at)
            elif not has_separator and (found[1].startswith(b"From ") or not data[:at].strip()):
                starts[-1] = at
            has_change, has_separator = False, True
        elif has_change and _is_mail_header(found[0]) and not _quotes(data, starts[-1], at):
            starts.append(at)
            has_change = False
    return [data[start:end] for start, end in pairwise([*starts, len(data)])]


def _possible_starts(data: bytes) -> Iterator[re.Match[bytes]]:
    """Yield what `_START.finditer` would, passing quickly over the lines of a diff."""
    at = 0
    while True:
        if found := _START.match(data, at):
            yield found
        elif not (found := _BEFORE_A_WORD.search(data, at)):
            return
        at = found.end()


def _is_mail_header(block: bytes) -> bool:
    patterns = rb"(?im)^(?:From|Author):", rb"(?im)^(?:Subject|Description):"
    return all(re.search(pattern, block) for pattern in patterns)


def _quotes(data: bytes, start: int, at: int) -> bool:
    """Whether the header at `at` is inside a MIME part of the mail at `start`."""
    boundary = re.search(rb'(?i)boundary="?([^"\s;]+)', data[start:at].partition(b"\n\n")[0])
    return boundary is not None and data.find(b"--%s--" % boundary[1], start, at) < 0


def decode_body(body: bytes, fields: dict[str, str], source: str) -> tuple[bytes, str | None]:
    """A mail's text and attachments, decoded and joined, and the charset of its text."""
    names = [name for name in ("content-type", "content-transfer-encoding") if name in fields]
    if not names:
        return body, None
    import email
    from email.errors import MultipartInvariantViolationDefect, StartBoundaryNotFoundDefect

    head = "".join(f"{name}: {fields[name].strip()}\n" for name in names) + "\n"
    try:
        mail = email.message_from_bytes(head.encode(errors="surrogateescape") + body)
        parts = list(mail.walk())
    except RecursionError:
        raise PatchError(f"{source}: its MIME parts are nested too deeply", DAMAGED) from None
    texts: list[bytes] = []
    charsets = []
    for part in parts:
        content = part.get_payload(decode=True)
        # A header may outlive the parts that it announced, when a mail is saved as text.
        stale = (StartBoundaryNotFoundDefect, MultipartInvariantViolationDefect)
        if not all(isinstance(defect, stale) for defect in part.defects):
            raise PatchError(f"{source}: the mail's base64 or MIME parts are cut off", DAMAGED)
        if not isinstance(content, bytes) or (texts and part.get_content_type() in _NO_PATCH):
            continue
        if part.get_content_maintype() != "text" and not DIFF_START.search(content):
            raise PatchError(
                f"{source}: an attachment of type {part.get_content_type()} holds no diff",
                "Unpack it and save it as a patch file, or remove it from the mail.",
            )
        if part.get_param("format") == "flowed":
            content = _unflowed(content, part.get_param("delsp") == "yes")
        texts.append(content + b"\n" if part is not mail and content[-1:] != b"\n" else content)
        charsets.append(part.get_content_charset())
    for outside in (mail.preamble, mail.epilogue):
        text = (outside or "").encode(errors="surrogateescape")
        if DIFF_START.search(text):
            texts.append(text)
    return b"".join(texts), next(iter(charsets), None)


def _unflowed(text: bytes, delete_space: bool) -> bytes:
    """Undo `format=flowed` (RFC 3676) as `git am` does, unless the mail program has done so."""
    if re.search(rb"(?m)^ [^ ]", text) or not re.search(rb"(?m)^  ", text):
        return text
    unstuffed = re.sub(rb"(?m)^ ", b"", text)
    return re.sub(rb"(?m)(?<!^--)(?<!^) \r?\n", b"" if delete_space else b" ", unstuffed)
