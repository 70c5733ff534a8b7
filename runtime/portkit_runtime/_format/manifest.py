"""A patch module as its folder describes it. Nothing here runs a module's Python."""

from __future__ import annotations

import os
from collections.abc import Callable

from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.files import check_path, folder_entries, read_bytes, read_toml
from portkit_runtime._format.manifest_values import HINT, check_keys, text_at, texts_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from portkit_runtime._format.rule_table import Rule
    from portkit_runtime._format.when import When

ReadTable = Callable[[str], "dict[str, Any]"]
FORMAT = 1
MANIFEST = "patch.toml"
PATCH_SUFFIXES = (".patch", ".diff")
STATUSES = (
    "Pending",
    "Submitted",
    "Accepted",
    "Backport",
    "Denied",
    "Inactive-Upstream",
    "Inappropriate",
)
_TEXT_KEYS = (
    "summary",
    "package",
    "versions",
    "base",
    "status",
    "reason",
    "drop_when",
    "author",
    "refreshed",
)
_LIST_KEYS = (
    "tags",
    "requires",
    "conflicts",
    "links",
    "tested_on",
    "origin",
    "reference",
    "formerly",
)
_KEYS = (
    "format",
    *_TEXT_KEYS,
    *_LIST_KEYS,
    "patches",
    "strip",
    "runtime",
    "reference_only",
    "rules",
    "when",
)


class Module:
    """A module's manifest, and what lies beside it. Absent text is ""."""

    name: str
    path: str
    """The module's folder, absolute."""
    summary: str
    tags: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    package: str = ""
    versions: str = ""
    base: str = ""
    origin: tuple[str, ...] = ()
    status: str = ""
    reason: str = ""
    links: tuple[str, ...] = ()
    drop_when: str = ""
    tested_on: tuple[str, ...] = ()
    author: str = ""
    """Of the commit that the rules and added files make."""
    refreshed: str = ""
    """In older folders, the branch tip that `refresh` last read and the digest of its result."""
    reference: tuple[str, ...] = ()
    """The parts that are reference logic, which nothing calls."""
    reference_only: bool = False
    runtime: str = "overlay"
    """`hooks`, `overlay` or `both`; worked out when the manifest need not say."""
    rules: tuple[Rule, ...] = ()
    patches: tuple[str, ...] = ()
    """File names in the module's folder, in order."""
    files: tuple[str, ...] = ()
    """The repository paths of everything under `files/` that no patch adds."""
    hooks: str | None = None
    """The path of `hooks.py`, if there is one."""
    strip: int | None = None
    """Patch's `-p` for the patch files that portkit did not write. If None, the tree decides."""
    when: When | None = None
    files_of_patches: tuple[str, ...] = ()
    """The paths under `files/` that a patch names, and adds in its own commit."""
    formerly: tuple[str, ...] = ()
    """Its earlier names, and those of the modules that were joined into it."""

    def __init__(self, name: str, path: str, summary: str, **given: Any) -> None:
        vars(self).update(given, name=name, path=path, summary=summary)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Module) and self._asdict() == other._asdict()

    def __hash__(self) -> int:
        return hash(self.path)

    def _asdict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in Module.__annotations__}

    def _replace(self, **changes: Any) -> Module:
        return Module(**(vars(self) | changes))

    @property
    def manifest(self) -> str:
        return os.path.join(self.path, MANIFEST)

    @property
    def has_source(self) -> bool:
        return bool(self.patches or self.rules or self.files)

    def is_variant_of(self, other: Module) -> bool:
        """Whether both have conditions, and different ones, so that they may never meet."""
        return bool(self.when and other.when) and self.when != other.when

    def file_path(self, path: str) -> str:
        """Where the added file with this repository path is kept."""
        return os.path.join(self.path, "files", path)


def is_name(text: str) -> bool:
    """Whether `text` can name a module or a tag in a folder, a trailer and a list with commas."""
    letters = text.replace(".", "").replace("_", "").replace("+", "").replace("-", "")
    return text[:1].isalnum() and len(text) <= 120 and letters.isalnum()


def is_release(text: str) -> bool:
    """Whether `text` names a release on an index, as NAME==VERSION."""
    import re

    return bool(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*==v?[0-9][A-Za-z0-9.!+_-]*", text))


def check_name(text: str, source: str) -> None:
    if not is_name(text):
        raise PatchError(
            f"{source}: {text!r} cannot name a module or a tag",
            "Use up to 120 letters, digits and `._+-`, starting with a letter or digit.",
        )


def load_module(path: str, read: ReadTable = read_toml) -> Module:
    path = os.path.abspath(path)
    manifest = os.path.join(path, MANIFEST)
    name = os.path.basename(path)
    check_name(name, path)
    table = read(manifest)
    _check_format(table, manifest)
    check_keys(table, _KEYS, manifest)
    values: dict[str, Any] = {"summary": "", "package": ""}
    values |= {key: text_at(table, key, manifest) for key in _TEXT_KEYS if key in table}
    values |= {key: texts_at(table, key, manifest) for key in _LIST_KEYS if key in table}
    entries = folder_entries(path)
    module = Module(
        name,
        path,
        **values,
        reference_only=table.get("reference_only", False),
        rules=_rules(table["rules"], manifest) if "rules" in table else (),
        patches=_patches(texts_at(table, "patches", manifest), entries, manifest),
        files=_added_files(os.path.join(path, "files")) if "files" in entries else (),
        hooks=os.path.join(path, "hooks.py") if "hooks.py" in entries else None,
        strip=table.get("strip"),
        when=_when(table["when"], values["package"], manifest) if "when" in table else None,
    )
    _check_values(module)
    if module.files and module.patches:
        module = _with_files_of_patches(module)
    return module._replace(runtime=_runtime(module, text_at(table, "runtime", manifest)))


# Most modules have no rule and no condition, so start-up loads these two readers only on demand.
def _rules(tables: Any, manifest: str) -> tuple[Rule, ...]:
    from portkit_runtime._format.rule_table import read_rules

    return read_rules(tables, manifest, _KEYS)


def _when(table: Any, package: str, manifest: str) -> When | None:
    from portkit_runtime._format.when import read_when

    return read_when(table, package, manifest)


def _with_files_of_patches(module: Module) -> Module:
    from portkit_runtime._format.mail_headers import split_headers, stored_files_in

    headers = (split_headers(read_bytes(os.path.join(module.path, n))) for n in module.patches)
    named = {path for _, fields, _ in headers for path in stored_files_in(fields)}
    return module._replace(
        files=tuple(path for path in module.files if path not in named),
        files_of_patches=tuple(path for path in module.files if path in named),
    )


def _check_format(table: dict[str, Any], manifest: str) -> None:
    found = table.get("format")
    if type(found) is int and found > FORMAT:
        raise PatchError(
            f"{manifest}: format {found} is newer than this portkit reads ({FORMAT})",
            "Upgrade portkit.",
        )
    if type(found) is not int or found != FORMAT:
        raise PatchError(f"{manifest}: needs `format = {FORMAT}`", "Make that its first line.")


def _check_values(module: Module) -> None:
    for name in (*module.tags, *module.requires, *module.conflicts):
        check_name(name, module.manifest)
    status = module.status.partition("[")[0].strip().lower()
    author, _, address = module.author.partition(" <")
    is_commit_id = 7 <= len(module.base) <= 64 and not module.base.strip("0123456789abcdef")
    if not module.summary:
        problem = "needs a `summary`"
    elif not isinstance(module.reference_only, bool):
        problem = "`reference_only` must be true or false"
    elif module.strip is not None and (type(module.strip) is not int or module.strip < 0):
        problem = "`strip` must be the number of patch's -p, such as 1"
    elif module.base and not (is_commit_id or is_release(module.base)):
        problem = "`base` must be a commit id, or a release such as vllm==0.27.1"
    elif module.package and not all(part.isidentifier() for part in module.package.split(".")):
        problem = "`package` must be an import name, such as vllm_gaudi"
    elif module.status and status not in (known.lower() for known in STATUSES):
        problem = f"`status` must be one of {', '.join(STATUSES)}, with any detail in [brackets]"
    elif module.author and (address[-1:] != ">" or set("<>\n") & set(author + address[:-1])):
        problem = "`author` must read `Name <email>`"
    else:
        return
    raise PatchError(f"{module.manifest}: {problem}", HINT)


def _runtime(module: Module, stated: str) -> str:
    hint = 'Set runtime = "hooks", "overlay" or "both".'
    if not stated:
        if module.hooks and module.has_source:
            raise PatchError(
                f"{module.manifest}: has hooks.py and a source change, but no `runtime`", hint
            )
        return "hooks" if module.hooks else "overlay"
    if stated not in ("hooks", "overlay", "both"):
        raise PatchError(f"{module.manifest}: unknown runtime {stated!r}", hint)
    if stated != "overlay" and not module.hooks:
        raise PatchError(
            f"{module.manifest}: runtime {stated!r} needs a hooks.py", "Add it, or remove the key."
        )
    return stated


def _patches(listed: tuple[str, ...], entries: list[str], manifest: str) -> tuple[str, ...]:
    """The listed patch files, then any that are not listed, so that none is ignored."""
    for name in listed:
        if name not in entries or listed.count(name) > 1:
            raise PatchError(
                f"{manifest}: the patch {name!r} is listed twice, or is not in the module's folder",
                "`patches` lists the names of files beside the manifest, once each.",
            )
    found = (name for name in entries if name.endswith(PATCH_SUFFIXES) and name[0] != ".")
    return (*listed, *(name for name in found if name not in listed))


def _added_files(root: str) -> tuple[str, ...]:
    if os.path.islink(root):
        raise PatchError(f"{root}: a link leaves the module", "Copy the files into the module.")
    found = []
    pending = [""]
    while pending:
        folder = pending.pop()
        for name in folder_entries(os.path.join(root, folder)):
            if name in ("__pycache__", ".DS_Store"):
                continue
            path = folder + name
            check_path(path, root)
            full = os.path.join(root, path)
            if os.path.isdir(full) and not os.path.islink(full):
                pending.append(path + "/")
            else:
                found.append(path)
    return tuple(sorted(found))
