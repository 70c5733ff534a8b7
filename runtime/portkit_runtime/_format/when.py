"""A manifest's `[when]` table: the conditions under which the module applies."""

from __future__ import annotations

from collections import namedtuple

from portkit_runtime._format.errors import PatchError, nearest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class When(namedtuple("When", "versions env importable probe")):
    """Conditions that must all hold."""

    versions: str
    env: dict[str, list[str]]
    """The values that each variable may have. "" stands for unset too."""
    importable: list[str]
    probe: str
    """The `package.module:function` that must return true."""


def read_when(table: Any, package: str, manifest: str) -> When | None:
    """The conditions in a `[when]` table, or None if it has none."""

    def refuse(problem: str, hint: str = "") -> PatchError:
        return PatchError(f"{manifest}: {problem}", hint or "See Conditions in docs/runtime.md.")

    def texts(value: Any, what: str) -> list[str]:
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            raise refuse(f"{what} in [when] must be a string, or a list of strings")
        return items

    if not isinstance(table, dict):
        raise refuse("write the conditions as a [when] table")
    for key in table:
        if key not in When._fields:
            hint = nearest(key, list(When._fields)) or "Move the manifest's own keys above [when]."
            raise refuse(f"unknown key {key!r} in [when]", hint)
    versions, env, probe = table.get("versions", ""), table.get("env", {}), table.get("probe", "")
    if not (isinstance(versions, str) and isinstance(env, dict) and isinstance(probe, str)):
        raise refuse("in [when], `versions` and `probe` are strings, and `env` is a table")
    importable = texts(table.get("importable", []), "`importable`")
    if not all(map(_is_dotted, importable)):
        raise refuse("`importable` in [when] must list import names, such as torch_npu")
    if probe and not is_named_object(probe):
        raise refuse('`probe` in [when] must read like "vendor.device:is_310p"')
    if versions:
        from portkit_runtime._format.versions import ZERO, allows

        if not package:
            raise refuse("`versions` in [when] needs the manifest's `package`")
        try:
            allows(versions, ZERO)
        except PatchError as error:
            raise refuse(error.message, error.hint) from None
    when = When(versions, {name: texts(it, name) for name, it in env.items()}, importable, probe)
    return when if any(when) else None


def is_named_object(text: str) -> bool:
    """Whether it reads `package.module:name`, or `.file:name` for a file in the patch module."""
    module, _, name = text.removeprefix(".").partition(":")
    return _is_dotted(module) and _is_dotted(name)


def _is_dotted(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))
