"""Settings from `portkit.toml` or `[tool.portkit]`, checked as they load."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any, Literal

from portkit.errors import PortkitError

_HINT = "The settings are listed in docs/reference.md."


@dataclass
class CommandCheck:
    """A `[[checks]]` table: a command to run in a throwaway worktree."""

    name: str
    command: str | list[str]
    required: bool = False
    timeout: float = 600


@dataclass
class Waiver:
    """A `[[waivers]]` table: findings to accept. `path` is a glob and `message` a substring."""

    reason: str
    check: str = "names"
    path: str = "*"
    message: str = ""


@dataclass
class Keep:
    """A `[[keep]]` table: the side that wins conflicts in the paths that these globs match."""

    paths: list[str]
    side: Literal["vendor", "upstream"]


@dataclass
class PatchHelper:
    """A `[[patch_helpers]]` table: a plugin's own function or decorator that patches a target.

    An argument is given by its position, from 0, or by its keyword.
    """

    name: str
    target: list[int | str] = field(default_factory=lambda: [0])
    """The arguments that, joined by dots, name the target."""
    replacement: int | str | None = None
    """By default the decorated definition, or else the argument after the target."""
    everywhere: bool = False
    """It also rebinds the name in every Python module that has imported it."""


@dataclass
class Settings:
    """The keys of `portkit.toml`, with their defaults."""

    root: str = ""
    """The folder that relative paths start from. Not a key of the file."""
    upstream: list[str] = field(default_factory=list)
    remote: str | None = None
    patches: str = "patches"
    python: str | None = None
    formatter: str | list[str] | None = None
    formatter_paths: list[str] = field(default_factory=lambda: ["*.py"])
    template: str | None = None
    resolutions: str = ".portkit/resolutions"
    reuse_resolutions: bool = True
    at_once: bool = False
    skip_resolvers: list[str] = field(default_factory=list)
    resolver_command: str | list[str] | None = None
    resolver_timeout: float = 600
    keep: list[Keep] = field(default_factory=list)
    skip_checks: list[str] = field(default_factory=list)
    enforce: list[str] = field(default_factory=list)
    checks: list[CommandCheck] = field(default_factory=list)
    waivers: list[Waiver] = field(default_factory=list)
    patch_helpers: list[PatchHelper] = field(default_factory=list)

    def path(self, relative: str) -> str:
        return os.path.join(self.root, relative)


def load_settings(checkout: str | None, config: str | None = None) -> Settings:
    """Read `config`, or else the settings at the top of `checkout`; a bare repository has none."""
    if config is not None:
        return _parse(config, _table(config) or {})
    if checkout is None:
        return Settings(root=os.getcwd())
    found = find_settings(checkout)
    return _parse(*found) if found else Settings(root=checkout)


def find_settings(folder: str) -> tuple[str, dict[str, Any]] | None:
    """Return the file in `folder` that holds the settings, and their table."""
    for name in ("portkit.toml", "pyproject.toml"):
        path = os.path.join(folder, name)
        if os.path.isfile(path) and (table := _table(path)) is not None:
            return path, table
    return None


def _table(path: str) -> dict[str, Any] | None:
    shared = os.path.basename(path) == "pyproject.toml"
    if shared:
        # Upstream's own pyproject.toml is not ours to judge, nor worth parsing.
        # Without NULs the word is found in UTF-16 too, so such settings are refused, not ignored.
        with open(path, "rb") as file:
            if b"portkit" not in file.read().replace(b"\0", b""):
                return None
    from portkit_runtime._format.files import read_toml

    document = read_toml(path)
    tool = document.get("tool")
    table = tool.get("portkit") if isinstance(tool, dict) else None
    return table if shared or table is not None else document


def _parse(path: str, table: dict[str, Any]) -> Settings:
    from portkit.codec import DecodeError, decode

    try:
        settings = decode(Settings, table, hidden=("root",))
    except DecodeError as error:
        raise PortkitError(f"{path}: {error}", _HINT) from None
    for check in settings.checks:
        if not check.command or not 0 < check.timeout < 1e6:
            raise PortkitError(
                f"{path}: check {check.name!r} needs a command and a timeout in seconds above 0",
                _HINT,
            )
    if not 0 < settings.resolver_timeout < 1e6:
        raise PortkitError(f"{path}: resolver_timeout must be in seconds, above 0", _HINT)
    if not all(rule.paths and all(rule.paths) for rule in settings.keep):
        raise PortkitError(f"{path}: each [[keep]] table needs paths, none of them empty", _HINT)
    if not all(helper.name and helper.target for helper in settings.patch_helpers):
        raise PortkitError(f"{path}: each [[patch_helpers]] table needs a name and a target", _HINT)
    settings.root = os.path.dirname(os.path.abspath(path))
    return settings
