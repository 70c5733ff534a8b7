"""The ledger in a patch's header: Yocto's `Upstream-Status`, and Debian's DEP-3 fields."""

from __future__ import annotations

import re
from collections.abc import Sequence

from portkit.commit_message import add_trailers
from portkit.modules.manifest_writer import Values
from portkit_runtime._format.manifest import STATUSES, Module

_FIELD = re.compile(
    r"(?im)^(Upstream-Status|Applied-Upstream|Forwarded|Origin|Bug(?:-[\w-]+)?):"
    r"(.*(?:\n[ \t]+\S.*)*)"
)
_URL = re.compile(r"https?://[^\s<>\],]+")


def ledger_of(headers: Sequence[str], message: str) -> Values:
    """The ledger of patches with these headers. It has a status only if they agree on one."""
    fields = [found for header in headers for found in _FIELD.finditer(header)]
    if not fields:
        return {}
    statuses = {status_in(header) for header in headers}
    paragraphs = _FIELD.sub("", message).split("\n\n")[1:]
    prose = [text for text in paragraphs if not re.match(r"\s*[A-Z]\w*(?:-\w+)+: ", text)]
    return {
        "reason": " ".join(" ".join(prose).split()),
        "status": statuses.pop() if len(statuses) == 1 else "",
        "links": list(dict.fromkeys(url for field in fields for url in _URL.findall(field[2]))),
    }


def status_in(header: str) -> str:
    """The status that a header's fields give, or ""."""
    fields = {name.lower(): " ".join(value.split()) for name, value in _FIELD.findall(header)}
    word, detail = re.findall(r"^([\w-]*)[\s,:.]*(.*)", fields.get("upstream-status", ""))[0]
    for status in STATUSES:
        if word.lower() == status.lower():
            return _with_detail(status, detail)
    if applied := fields.get("applied-upstream"):
        return _with_detail("Accepted", applied)
    kind, _, where = fields.get("origin", "").partition(",")
    if kind.lower() in ("upstream", "backport"):
        return _with_detail("Backport", where.strip())
    forwarded = fields.get("forwarded", "")
    if forwarded.lower().startswith("not-needed"):
        return "Inappropriate [not-needed]"
    if re.match(r"(?i)no\b", forwarded):
        return "Pending"
    return forwarded and _with_detail("Submitted", "" if forwarded.lower() == "yes" else forwarded)


def _with_detail(status: str, detail: str) -> str:
    if not detail:
        return status
    return f"{status} {detail}" if detail.startswith("[") else f"{status} [{detail}]"


def with_ledger(message: str, module: Module) -> str:
    """The message with the module's status and links, where it does not give them already."""
    fields = []
    status = " ".join(module.status.split())
    if status and status != status_in(message):
        message = re.sub(r"(?im)(?<=\n)Upstream-Status:.*\n(?:[ \t]+\S.*\n)*", "", message)
        fields.append(f"Upstream-Status: {status}")
    given = _URL.findall(f"{status} {message}")
    fields += [
        f"Bug: {link}" for link in module.links if _URL.fullmatch(link) and link not in given
    ]
    return add_trailers(message, fields)
