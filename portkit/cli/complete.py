"""Shell completion of module names and tags. It stays silent whatever is wrong."""

from __future__ import annotations

import os

import click

from portkit.errors import PortkitError
from portkit_runtime._errors import PatchError
from portkit_runtime._selection import Catalog


def module_names(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    try:
        return [name for name in _catalog(ctx).names() if name.startswith(incomplete)]
    except (PatchError, PortkitError, OSError):
        return []


def tag_names(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    try:
        catalog = _catalog(ctx)
        tags = {tag for module in catalog.own() + catalog.bundled() for tag in module.tags}
    except (PatchError, PortkitError, OSError):
        return []
    return sorted(tag for tag in tags if tag.startswith(incomplete))


def _catalog(ctx: click.Context) -> Catalog:
    """The group's callback does not run during completion, so -C is followed here."""
    from portkit.settings import load_settings

    top = ctx.find_root().params
    start = root = os.path.abspath(top.get("directory") or ".")
    while not os.path.exists(os.path.join(root, ".git")) and root != os.path.dirname(root):
        root = os.path.dirname(root)
    given = ctx.params.get("patches") or ()
    folders = [os.path.join(start, f) for f in ([given] if isinstance(given, str) else given)]
    if not folders:
        settings = load_settings(
            start if root == os.path.dirname(root) else root, top.get("config")
        )
        folders = [settings.path(settings.patches)]
    return Catalog([folder for folder in folders if os.path.isdir(folder)])
