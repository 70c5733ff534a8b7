"""What `list` and `show` say about a module."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from portkit.model import Record, Result
from portkit.text import plural
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.selection import bundled_folder
from portkit_runtime._format.series import load_folder

_COPIED = (
    "name",
    "summary",
    "tags",
    "reason",
    "status",
    "links",
    "drop_when",
    "requires",
    "conflicts",
    "package",
    "versions",
    "base",
    "origin",
    "tested_on",
    "patches",
    "files",
    "reference",
    "reference_only",
    "path",
)
_LEDGER_COLUMNS = [
    "Module",
    "Summary",
    "Tags",
    "Delivers",
    "Reason",
    "Upstream status",
    "Links",
    "Drop when",
]


def is_bundled(module: Module) -> bool:
    return os.path.dirname(module.path) == bundled_folder()


def module_payload(module: Module) -> dict[str, Any]:
    payload = {key: getattr(module, key) for key in _COPIED}
    return {
        **{key: None if value == "" else value for key, value in payload.items()},
        "rules": len(module.rules),
        "hooks": module.hooks is not None,
        "runtime": module.runtime,
        "when": module.when._asdict() if module.when else None,
        "bundled": is_bundled(module),
    }


def delivery(module: Module) -> str:
    """How the module takes effect, in a few words. Code that nothing calls is reference only."""
    if module.reference_only:
        return "reference only"
    delivers = {
        "commits": module.has_source,
        "overlay": module.has_source and module.runtime != "hooks",
        "hooks": module.runtime != "overlay",
    }
    ways = [way for way, used in delivers.items() if used]
    return (", ".join(ways) or "nothing yet") + (" (partly reference)" if module.reference else "")


def conditions(module: Module) -> str:
    """The module's `[when]` table in words; "" if it has none."""
    if not (when := module.when):
        return ""
    parts = [
        when.versions and f"{module.package} {when.versions}",
        *(f"{name}={' or '.join(values)}" for name, values in when.env.items()),
        *(f"{name} is installed" for name in when.importable),
        when.probe and f"{when.probe}() is true",
    ]
    return "; ".join(filter(None, parts))


def source_summary(module: Module) -> str:
    counts = {
        "rule": len(module.rules),
        "added file": len(module.files),
        "patch file": len(module.patches),
    }
    return ", ".join(plural(count, noun) for noun, count in counts.items() if count)


def ledger_markdown(modules: Sequence[Module]) -> str:
    from portkit import markdown

    def escape(text: str) -> str:
        return markdown.escape(" ".join(text.split()))

    rows = [_LEDGER_COLUMNS, ["---"] * len(_LEDGER_COLUMNS)]
    for module in modules:
        links = [f"<{link}>" if _is_plain_url(link) else escape(link) for link in module.links]
        tags = ", ".join(module.tags)
        texts = map(escape, (module.summary, tags, delivery(module), module.reason, module.status))
        rows.append([markdown.code(module.name), *texts, " ".join(links), escape(module.drop_when)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _is_plain_url(link: str) -> bool:
    plain = link.isprintable() and not set(link) & set(" <>|`\\")
    return plain and link.startswith(("https://", "http://"))


def drop_advice(result: Result, default_folder: str) -> list[str]:
    """A sentence for each module that has nothing left to do, with the command that removes it."""
    needed = {record.module for record in result.commits if not _why_idle(record)}
    why = {record.module: _why_idle(record) for record in result.commits}
    taken = [path for path in result.modules if os.path.basename(path) not in needed]
    sentences = []
    for path in taken:
        folder, name = os.path.split(path)
        words = ["portkit", "drop", name]
        if os.path.realpath(folder) != os.path.realpath(default_folder):
            words += ["--patches", folder]
        with suppress(PatchError):
            if any(name in module.requires for module in load_folder(folder)):
                words.append("--force")
        remedy = "" if folder == bundled_folder() else f" Remove it with: {shlex.join(words)}"
        sentences.append(f"{why.get(name, 'Upstream has taken')} {name}.{remedy}")
    return sentences


def _why_idle(record: Record) -> str:
    if record.cause == "resolved-away" or (record.kind == "empty" and record.resolved):
        return "Resolving left nothing of"
    if record.cause == "landed":
        return "Upstream landed another version of"
    return "Upstream has taken" if record.kind == "upstream" else ""
