"""Writing a new manifest, and changing one while keeping its comments and layout."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from portkit.text import printable
from portkit_runtime._format.files import BOM, read_text
from portkit_runtime._format.manifest import FORMAT, MANIFEST

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

Values = Mapping[str, "str | Sequence[str]"]


def write_manifest(module: Path, values: Values, ending: str = "") -> None:
    """Write a new manifest in the folder `module`, leaving out empty values."""
    text = f"format = {FORMAT}\n{_lines(values)}{ending}"
    (module / MANIFEST).write_bytes(text.encode())


def _lines(values: Values) -> str:
    return "".join(f"{key} = {_toml(value)}\n" for key, value in values.items() if value)


def _toml(value: str | Sequence[str]) -> str:
    if isinstance(value, str):
        return json.dumps(printable(value), ensure_ascii=False)
    items = [_toml(item) for item in value]
    line = f"[{', '.join(items)}]"
    return line if len(line) < 84 else "".join(["[\n", *(f"  {item},\n" for item in items), "]"])


def set_keys(module: Path, values: Values) -> None:
    """Set keys in the manifest of the folder `module`."""

    def change(document: TOMLDocument) -> str:
        for key, value in values.items():
            if key in document:
                _assign(document, key, value)
        added = _lines({key: value for key, value in values.items() if key not in document})
        text = document.as_string().rstrip("\n") + "\n"
        document.pop("rules", None)
        if re.search(r"^\s*\[\s*when\b", text, re.M):
            document.pop("when", None)
        head = document.as_string().rstrip("\n") + "\n"
        # New keys go above the first table, and above the comment that introduces it.
        lines = (head if text.startswith(head) else text).split("\n")
        while not lines[-1].strip() or re.fullmatch(r"\s*#[^\"']*(?:.*[^\"'])?", lines[-1]):
            lines.pop()
        at = len("\n".join(lines)) + 1
        return text[:at] + added + text[at:]

    _rewrite(module, change)


def _assign(document: Any, key: str, value: str | Sequence[str]) -> None:
    """Set a key. A list is edited item by item, because comments may stand between the items."""
    items = document[key]
    if isinstance(value, str) or not isinstance(items, list):
        if items != value:
            document[key] = value if isinstance(value, str) else list(value)
        return
    for index, item in enumerate(value):
        while item in items[index + 1 :]:
            del items[index]
        if items[index : index + 1] != [item]:
            items.insert(index, item)
    while len(items) > len(value):
        del items[len(value)]


def append_text(module: Path, text: str) -> None:
    """Add comments or tables at the end of the manifest of the folder `module`."""
    _rewrite(module, lambda document: document.as_string().rstrip("\n") + "\n" + text)


def remove_keys(module: Path, keys: Collection[str]) -> None:
    """Remove keys from the manifest of the folder `module`, if it has them."""

    def change(document: TOMLDocument) -> str:
        for key in keys:
            document.pop(key, None)
        return document.as_string()

    _rewrite(module, change)


def rename_references(module: Path, renamed: Mapping[str, str]) -> None:
    """Change the names in `requires` and `conflicts` where they stand, beside their comments."""

    def change(document: Any) -> str:
        for key in ("requires", "conflicts"):
            items = document.get(key, [])
            if isinstance(items, str):
                document[key] = renamed.get(items, items)
                continue
            for index in reversed(range(len(items))):
                if (name := renamed.get(items[index], items[index])) == items[index]:
                    continue
                if name in items and name not in renamed:
                    del items[index]
                else:
                    items[index] = name
        return str(document.as_string())

    _rewrite(module, change)


def has_comment(module: Path, key: str) -> bool:
    """Whether a comment stands above, beside or inside a list of names in the module's manifest."""
    text = read_text(str(module / MANIFEST))
    found = re.search(rf"(?m)^(?:[ \t]*#.*\n)?[ \t]*{key}\s*=[^\]]*\].*", text)
    return found is not None and "#" in found[0]


def set_rule_count(module: Path, index: int, count: int | str | None) -> None:
    """Set the `count` of a rule, or remove the rule if it is None."""

    def change(document: Any) -> str:
        if count is None:
            del document["rules"][index]
        else:
            document["rules"][index]["count"] = count
        return str(document.as_string())

    _rewrite(module, change)


def _rewrite(module: Path, change: Callable[[TOMLDocument], str]) -> None:
    import tomlkit

    path = module / MANIFEST
    saved = path.read_bytes()
    text = change(tomlkit.parse(read_text(str(path))))
    if b"\r\n" in saved:
        text = text.replace("\n", "\r\n")
    replace_file(path, (BOM if saved.startswith(BOM) else b"") + text.encode())


def replace_file(path: Path, data: bytes) -> None:
    """Write a new file at `path`, so that a link there cannot change a file outside the module."""
    path.unlink(missing_ok=True)
    path.write_bytes(data)
