"""Changing a patches folder all at once or not at all."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from portkit.diff.align import differences
from portkit.errors import PortkitError
from portkit.files import lock_folder, write_atomically
from portkit_runtime._format.files import BOM
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.series import SERIES, UPDATE, module_names, series_name

_SERIES_ATTRIBUTE = """\
# Two people may each add a module.
/series merge=union
"""
ATTRIBUTES = f"""\
# Patches and added files are stored byte for byte, whatever core.autocrlf says.
*.patch -text -whitespace
*.diff -text -whitespace
*/files/** -text
{_SERIES_ATTRIBUTE}"""


class Update:
    """Modules prepared aside, to move into `folder` on `commit`."""

    def __init__(self, folder: str, drafts: str) -> None:
        self.folder = Path(folder)
        self._drafts = Path(drafts)
        self._names: dict[str, None] = {}
        self._added: list[str] = []
        self._removed: list[str] = []
        self._renamed: dict[str, str] = {}
        self._order: Sequence[str] = ()
        self._whole = False
        self._taken = taken_names(self.folder)

    def create(self, name: str) -> Path:
        """An empty folder for a new module, which joins the end of the series."""
        if name.lower() in self._taken:
            raise PortkitError(
                f"{self.folder / name} already exists, or that name is reserved",
                "Choose another name; upper and lower case count as the same.",
            )
        self._added.append(name)
        self._draft(name).mkdir()
        return self._draft(name)

    def workspace(self) -> Path:
        """Return a folder for filling modules from `create`, under a name that is never reused.

        A helper that outlives its command for a moment can then spoil no later one's work.
        """
        (folder := self._drafts / os.urandom(8).hex()).mkdir()
        return folder

    def edit(self, module: Module) -> Path:
        """Return a copy of the module to change. A bundled one becomes the folder's own."""
        if module.name not in self._names:
            if os.path.islink(module.path):
                raise PortkitError(
                    f"{module.path} is a link, and portkit would have to replace it",
                    "Put a copy of the module there instead.",
                )
            if not os.path.lexists(self.folder / module.name):
                self._added.append(module.name)
            shutil.copytree(module.path, self._draft(module.name), symlinks=True)
        return self._draft(module.name)

    def remove(self, name: str) -> None:
        self._draft(name)
        self._removed.append(name)

    def rename(self, module: Module, name: str) -> Path:
        """Return a copy of the module under a new name, which keeps its line of the series."""
        copy = self.edit(module).rename(self.create(name))
        self._renamed[module.name] = name
        self.remove(module.name)
        return copy

    def take_from(self, other: Path, names: Collection[str]) -> None:
        """Make these files and folders, `series` among them, what they are in `other`."""
        self._whole = True
        for name in names:
            if os.path.lexists(other / name):
                shutil.move(other / name, self._draft(name))
            else:
                self.remove(name)

    def arrange(self, order: Sequence[str]) -> None:
        """Put these modules, new ones too, in this order. As few lines as possible move."""
        self._order = order

    @contextmanager
    def preview(self) -> Iterator[str]:
        """Give a folder that reads as this one will after `commit`. It is made of links."""
        with tempfile.TemporaryDirectory(prefix="portkit-") as view:
            for name in {*self._present(), *self._added}.difference(self._removed):
                source = self._drafts / "new" if name in self._names else self.folder
                os.symlink(os.path.abspath(source / name), os.path.join(view, name))
            Path(view, SERIES).write_bytes(self._series())
            yield view

    def _present(self) -> list[str]:
        return module_names(str(self.folder)) if self.folder.is_dir() else []

    def _draft(self, name: str) -> Path:
        if not self._names:
            (self._drafts / "new").mkdir(parents=True, exist_ok=True)
        self._names[name] = None
        return self._drafts / "new" / name

    def commit(self, backups: str) -> None:
        """Move everything in. What it replaces is first copied to the folder `backups`."""
        if not self._names and not self._order:
            return
        for name in self._names:
            if (self.folder / name).is_dir():
                shutil.rmtree(Path(backups, name), ignore_errors=True)
                shutil.copytree(self.folder / name, Path(backups, name), symlinks=True)
        if (self._added or self._removed or self._order) and not self._whole:
            self._draft(SERIES).write_bytes(self._series())
        if self._added:
            self._add_attributes()
        existing = {name: os.path.lexists(self.folder / name) for name in self._names}
        plan = "".join(f"{'=' if there else '+'}{name}\n" for name, there in existing.items())
        (self._drafts / "old").mkdir()
        write_atomically(self._drafts / "plan", os.fsencode(plan))
        for name, there in existing.items():
            if there:
                os.rename(self.folder / name, self._drafts / "old" / name)
            if name not in self._removed:
                os.rename(self._drafts / "new" / name, self.folder / name)
        os.remove(self._drafts / "plan")

    def _add_attributes(self) -> None:
        """Write `.gitattributes`, or add the line for `series` to one that says nothing of it."""
        path = self.folder / ".gitattributes"
        if not os.path.lexists(path):
            self._draft(path.name).write_text(ATTRIBUTES)
        elif not path.is_symlink() and SERIES.encode() not in (saved := path.read_bytes()):
            lines = [*saved.splitlines(), *_SERIES_ATTRIBUTE.encode().splitlines()]
            self._draft(path.name).write_bytes(_joined(lines, saved))

    def _series(self) -> bytes:
        """The series as it was saved, comments and line ends included, with the changes."""
        path = self.folder / SERIES
        names = [self._renamed.get(name, name) for name in self._present()] + self._added
        kept = [name for name in dict.fromkeys(names) if name not in self._removed]
        saved = path.read_bytes() if path.exists() else b""
        return edit_series(saved, kept, self._order, self._renamed)


def edit_series(
    saved: bytes, names: Sequence[str], order: Sequence[str], renamed: Mapping[str, str]
) -> bytes:
    """Return a series that lists `names` once each, with those of `order` in that order.

    Comments stay, and so does the line of a module that is `renamed` from its old name.
    """
    unlisted = dict.fromkeys(names)
    lines = []
    for line in saved.removeprefix(BOM).splitlines():
        old = series_name(line.decode(errors="replace"))
        name = renamed.get(old, old)
        if not name or name in unlisted:
            unlisted.pop(name, None)
            lines.append(line.replace(old.encode(), name.encode(), 1))
    return _joined(_arranged(lines + [name.encode() for name in unlisted], order), saved)


def _joined(lines: list[bytes], like: bytes) -> bytes:
    """Join lines with the line ends and the byte-order mark of a saved file."""
    end = b"\r\n" if b"\r\n" in like else b"\n"
    text = b"".join(line + end for line in lines).removeprefix(BOM)
    return (BOM if like.startswith(BOM) else b"") + text


def out_of_place(present: Sequence[str], order: Sequence[str]) -> list[str]:
    """Return the few names that must move to turn `present` into `order`, which has the same."""
    return [name for *_, start, end in differences(present, order) for name in order[start:end]]


def _arranged(lines: list[bytes], order: Sequence[str]) -> list[bytes]:
    """Return a series' lines with the modules of `order` in that order."""
    names = [series_name(line.decode(errors="replace")) for line in lines]
    line_of = dict(zip(names, lines, strict=True))
    order = [name for name in order if name in line_of]
    wanted = set(order)
    moving = set(out_of_place([name for name in names if name in wanted], order))
    # A line that moves goes below the one before it, or else above the first that stays.
    groups: dict[str, list[bytes]] = {name: [] for name in moving}
    group = groups[next((name for name in order if name not in moving), "")] = []
    for name in order:
        if name not in moving:
            group = groups.setdefault(name, [])
        group.append(line_of[name])
    groups.pop("", None)
    return [new for name, old in zip(names, lines, strict=True) for new in groups.get(name, [old])]


@contextmanager
def updating(folder: str, *, dry_run: bool = False) -> Iterator[Update]:
    """Hold the folder, making it if need be. Whatever is not committed is undone on leaving."""
    if dry_run:
        with reading(folder), tempfile.TemporaryDirectory(prefix="portkit-") as drafts:
            yield Update(folder, drafts)
        return
    missing = [path for path in (Path(folder), *Path(folder).parents) if not path.exists()]
    with ExitStack() as undo:
        undo.enter_context(_made_and_locked(folder))
        undo.callback(_remove_empty, missing)
        _roll_back(folder)
        undo.callback(_roll_back, folder)
        yield Update(folder, os.path.join(folder, UPDATE))


def _remove_empty(folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def reading(folder: str) -> Iterator[None]:
    """Hold the folder still, after undoing an update that was killed. It may be nested."""
    if not os.path.isdir(folder):
        yield
        return
    while True:
        with lock_folder(folder, shared=True):
            if not os.path.exists(os.path.join(folder, UPDATE, "plan")):
                shutil.rmtree(os.path.join(folder, UPDATE), ignore_errors=True)
                yield
                return
        with lock_folder(folder):
            _roll_back(folder)


@contextmanager
def _made_and_locked(folder: str) -> Iterator[None]:
    while True:
        os.makedirs(folder, exist_ok=True)
        made = os.stat(folder)
        with lock_folder(folder):
            # The command that held it may have made the folder, failed, and removed it again.
            if os.path.isdir(folder) and os.path.samestat(made, os.stat(folder)):
                yield
                return


def _roll_back(folder: str) -> None:
    """Undo the moves of an unfinished commit. It may itself be killed, and run again."""
    drafts = Path(folder, UPDATE)
    if drafts.is_symlink():
        raise PortkitError(f"{drafts} is a link", "Remove it.")
    plan = drafts / "plan"
    if plan.exists():
        moves = re.findall(r"(?m)^([=+])(\.?[^./\n][^/\n]*)$", os.fsdecode(plan.read_bytes()))
        for sign, name in moves:
            live, old, new = Path(folder, name), drafts / "old" / name, drafts / "new" / name
            moved_in = sign == "+" or os.path.lexists(old)
            if moved_in and os.path.lexists(live) and not os.path.lexists(new):
                os.rename(live, new)
            # If something is still there, it was restored by hand, as `git restore` would.
            if os.path.lexists(old) and not os.path.lexists(live):
                os.rename(old, live)
        plan.unlink()
    shutil.rmtree(drafts, ignore_errors=True)


def files_in(root: Path) -> Iterator[str]:
    """Yield the relative path of each file and link under `root`, but for Python's caches."""
    for top, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != "__pycache__"]
        links = [name for name in folders if os.path.islink(os.path.join(top, name))]
        yield from (os.path.relpath(os.path.join(top, name), root) for name in files + links)


def free_name(wanted: str, taken: set[str]) -> str:
    """`wanted`, numbered if it is in `taken`, which is lower case as file systems may ignore it."""
    name, number = wanted, 1
    while name.lower() in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def taken_names(folder: Path) -> set[str]:
    present = os.listdir(folder) if folder.is_dir() else []
    return {SERIES, "pin", *(name.lower() for name in present)}


def slug(subject: str, fallback: str = "change") -> str:
    """A short file name for a subject, in ASCII, cut between words."""
    from unicodedata import normalize

    plain = normalize("NFKD", re.sub(r"\(#\d+\)\s*$", "", subject)).encode("ascii", "ignore")
    name = "-".join(re.findall(r"[a-z0-9]+", plain.decode().lower()))
    return (name if len(name) <= 48 else name[:49].rpartition("-")[0] or name[:48]) or fallback


def shown(path: str) -> str:
    """Return `path` for a message: relative if it is inside the current folder."""
    relative = os.path.relpath(path)
    return path if relative.startswith("..") else relative
