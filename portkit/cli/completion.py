"""Shell completion of module names and tags. It stays silent whatever is wrong."""

from __future__ import annotations

import os
from collections.abc import Callable

import click

from portkit.errors import PortkitError
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.selection import Catalog


def _completer(words: Callable[[Catalog], list[str]]) -> Callable[..., list[str]]:
    def complete(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
        try:
            return [word for word in words(_catalog(ctx)) if word.startswith(incomplete)]
        except (PatchError, PortkitError, OSError):
            return []

    return complete


module_names = _completer(Catalog.names)
own_names = _completer(Catalog.own_names)
tag_names = _completer(Catalog.tags)
tags_and_names = _completer(lambda catalog: catalog.tags() + catalog.names())


def _catalog(ctx: click.Context) -> Catalog:
    """Return the modules on offer, following -C, which click does not act on while completing."""
    from portkit.settings import load_settings

    top = ctx.find_root().params
    start = root = os.path.abspath(top.get("directory") or ".")
    while not os.path.exists(os.path.join(root, ".git")) and root != os.path.dirname(root):
        root = os.path.dirname(root)
    given = ctx.params.get("patches") or ()
    folders = [os.path.join(start, f) for f in ([given] if isinstance(given, str) else given)]
    if not folders:
        config = ctx.params.get("config") or top.get("config")
        checkout = start if root == os.path.dirname(root) else root
        settings = load_settings(checkout, config and os.path.join(start, config))
        folders = [settings.path(settings.patches)]
    return Catalog([folder for folder in folders if os.path.isdir(folder)])
