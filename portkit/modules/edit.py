"""Starting a module, adopting a quilt series, dropping modules and checking a folder."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from portkit.errors import PortkitError
from portkit.modules.commits import read_module_commits
from portkit.modules.folder import Update, free_name, slug, taken_names
from portkit.modules.manifest_writer import Values, set_keys, write_manifest
from portkit.modules.patch_file import render_mail
from portkit_runtime._format.errors import nearest
from portkit_runtime._format.files import check_path, read_bytes, read_text
from portkit_runtime._format.mail import read_patch
from portkit_runtime._format.manifest import PATCH_SUFFIXES, Module, check_name, load_module
from portkit_runtime._format.selection import Catalog, with_requirements

_LEDGER = """
# The ledger that `portkit list` prints:
# reason = "Why the vendor needs this."
# status = "Pending"
# links = ["https://example.com/upstream/pull/1"]
# drop_when = "Upstream has released the fix."

# Put *.patch files, a files/ folder or hooks.py beside this file, or write a rule:
# [[rules]]
# paths = "package/**/*.py"
# pattern = "old_name($$$ARGS)"
# rewrite = "new_name($$$ARGS)"
# count = "1+"
"""


def new_module(update: Update, name: str, values: Values) -> Module:
    check_name(name, "NAME")
    folder = update.create(name)
    write_manifest(folder, {**values, "summary": values["summary"] or name}, _LEDGER)
    return load_module(str(folder))


def adopt_series(update: Update, series: str, name: str | None, values: Values) -> list[Module]:
    """Import a quilt series as one module called `name`, or else as a module for each patch."""
    patches = _read_series(series)
    if name is not None:
        check_name(name, "NAME")
        summary = values["summary"] or f"{name}, from a quilt series"
        return [_adopt(update.create(name), patches, {**values, "summary": summary})]
    taken = taken_names(update.folder)
    writers: dict[str, str] = {}
    modules = []
    for path, strip in patches:
        mails = read_patch(str(path), strip)
        name = free_name(slug(re.sub(r"^\d+[-_]", "", path.stem)), taken)
        taken.add(name)
        paths = [path for mail in mails for diff in mail.files for path in diff.paths]
        # With no base to try them on, a patch is taken to need the last one in the same file.
        requires = list(dict.fromkeys(writers[path] for path in paths if path in writers))
        writers.update(dict.fromkeys(paths, name))
        summary = mails[0].message.partition("\n")[0].removeprefix("Description:").strip() or name
        own = {**values, "summary": summary, "requires": requires}
        modules.append(_adopt(update.create(name), [(path, strip)], own))
    return modules


def _read_series(series: str) -> list[tuple[Path, int]]:
    """Each patch with its `-p` level."""
    patches = []
    for line in read_text(series).split("\n"):
        words = re.sub(r"(^|\s)#.*", "", line).split()
        if not words:
            continue
        check_path(words[0].removeprefix("./"), series)
        level = re.fullmatch(r"(?:-p ?(\d{1,2}))?", " ".join(words[1:]))
        if not level:
            raise PortkitError(
                f"{series}: {words[0]} has unknown options: {' '.join(words[1:])}",
                "Only -pN is understood. Run `quilt refresh` on the patch, and remove the others.",
            )
        patches.append((Path(series).parent / words[0], int(level[1] or 1)))
    if not patches:
        raise PortkitError(f"{series} lists no patch", "Name a quilt `series` file.")
    return patches


def _adopt(folder: Path, patches: Sequence[tuple[Path, int]], values: Values) -> Module:
    """Make a module of patch files, copied as they are unless a `-p` level changes their paths."""
    names: list[str] = []
    for path, strip in patches:
        mails = read_patch(str(path), strip)
        same = mails == read_patch(str(path))
        stem = path.stem if path.name.endswith(PATCH_SUFFIXES) else path.name
        stems = {os.path.splitext(name)[0].lower() for name in names}
        names.append(free_name(stem.lstrip("."), stems) + ".patch")
        data = read_bytes(str(path)) if same else b"".join(map(render_mail, mails))
        (folder / names[-1]).write_bytes(data)
    write_manifest(folder, {**values, "patches": names})
    module = load_module(str(folder))
    read_module_commits(module)
    return module


def drop_modules(update: Update, names: Sequence[str], *, force: bool) -> list[str]:
    """Remove the modules. Gives the others whose `requires` had to change."""
    catalog = Catalog([str(update.folder)])
    own = catalog.own_names()
    for name in names:
        if name not in own:
            bundled = "It is bundled with portkit." if name in catalog.names() else ""
            raise PortkitError(
                f"{update.folder} has no module {name!r}",
                bundled or nearest(name, own) or "`portkit list` shows the modules.",
            )
    others = [catalog.get(name) for name in own if name not in names]
    needing = [module for module in others if set(module.requires) & set(names)]
    if needing and not force:
        required = next(name for name in needing[0].requires if name in names)
        raise PortkitError(
            f"{required} is required by {', '.join(module.name for module in needing)}",
            "If upstream has taken it, add --force, which also removes it from their `requires`. "
            "Otherwise drop those too.",
        )
    for module in needing:
        set_keys(update.edit(module), {"requires": _inherited(catalog, module, names)})
    for name in dict.fromkeys(names):
        update.remove(name)
    return [module.name for module in needing]


def _inherited(catalog: Catalog, module: Module, dropped: Sequence[str]) -> list[str]:
    """The module's requirements, with each dropped one replaced by what that required."""
    names = list(module.requires)
    for name in names:
        if name in dropped:
            names += [other for other in catalog.get(name).requires if other not in names]
    return [name for name in names if name not in dropped]


def check_folder(folder: str) -> list[Module]:
    """Read every manifest, rule and patch, and follow every requirement. Runs no module."""
    catalog = Catalog([folder])
    modules = catalog.own()
    with_requirements(catalog, {module.name for module in modules})
    for module in modules:
        read_module_commits(module)
    return modules
