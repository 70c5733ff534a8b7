"""The note that `bake` leaves in a wheel, which says what modules it holds."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.files import read_bytes
from portkit_runtime._format.installed import metadata_folders
from portkit_runtime._format.layout import installed_path
from portkit_runtime._format.manifest import Module

NOTE = "portkit-baked.json"
"""Its name in the `.dist-info` folder."""
_FORMAT = 1


class BakedEntry(NamedTuple):
    """One module in the note of one installed wheel."""

    wheel: str
    """Its name and version."""
    package: str
    digest: str


def write_note(upstream: str, modules: Iterable[tuple[Module, Sequence[str]]]) -> bytes:
    """The note for these modules, each with the installed paths that it changed."""
    import json

    entries = [
        {
            "name": module.name,
            "summary": module.summary,
            "package": module.package.partition(".")[0] or _top(files),
            "digest": source_digest(module),
            "files": files,
        }
        for module, files in modules
    ]
    note = {"format": _FORMAT, "upstream": upstream, "modules": entries}
    return json.dumps(note, indent=2).encode() + b"\n"


def _top(files: Sequence[str]) -> str:
    return installed_path(files[0], "").top if files else ""


def baked_entries(name: str, folders: Iterable[str]) -> Iterator[BakedEntry]:
    """Yield the entries for the module called `name`, of the wheels installed in these folders."""
    for info in (info for folder in folders for info in metadata_folders(folder) if "+" in info):
        if not os.path.exists(path := os.path.join(info, NOTE)):
            continue
        import json

        wheel = os.path.basename(info).removesuffix(".dist-info").replace("-", " ", 1)
        try:
            note = json.loads(read_bytes(path))
            if note["format"] > _FORMAT:
                raise PatchError(
                    f"{path}: format {note['format']} is newer than this portkit reads ({_FORMAT})",
                    "Upgrade portkit.",
                )
            modules = [it for it in note["modules"] if it["name"] == name]
            yield from [BakedEntry(wheel, it["package"], it["digest"]) for it in modules]
        except (ValueError, KeyError, TypeError):
            raise PatchError(f"{path} is damaged", "Install the baked wheel again.") from None


def source_digest(module: Module) -> str:
    """A hash of the module's patches, rules and added files."""
    import hashlib
    import json

    from portkit_runtime._format.source_change import added_content

    # The fields are named, so that one added to `Rule` cannot change an installed wheel's digest.
    rules = [
        (it.paths, it.match, it.rewrite, it.expected, it.or_more, it.language, it.done)
        for it in module.rules
    ]
    parts = [json.dumps([rules, module.files], sort_keys=True, default=str).encode()]
    parts += (read_bytes(os.path.join(module.path, name)) for name in module.patches)
    parts += (added_content(module, path) for path in (*module.files, *module.files_of_patches))
    return hashlib.sha256(b"".join(b"%d:%s" % (len(it), it) for it in parts)).hexdigest()


def replaces_hooks(module: Module) -> bool:
    """Whether the source change does the hooks' job. Added files alone are there to be called."""
    return module.runtime == "overlay" or (
        module.runtime == "hooks" and bool(module.patches or module.rules)
    )
