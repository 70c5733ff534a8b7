"""Keeping the files that a patch adds as files, under the module's `files/`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from portkit.git.repo import Repo
from portkit.git.trees import parent_folders
from portkit.modules.manifest_writer import replace_file
from portkit_runtime._format.diff import FileDiff

_NOT_INERT = (".git", ".DS_Store", "__pycache__")
"""Starts of names that git would obey inside the patches folder, or that portkit passes over."""


def storable_paths(repo: Repo, folder: Path, diffs: Sequence[FileDiff]) -> set[str]:
    """The new regular files among all the diffs of the module in `folder` that can be stored.

    A path that the module touches twice has no single content, and git may convert line ends.
    """
    uses = Counter(path.casefold() for diff in diffs for path in diff.paths)
    return {
        diff.path
        for diff in diffs
        if diff.old_path is None
        and diff.new_mode.startswith("100")
        and uses[diff.path.casefold()] == 1
        and not any(uses[parent.casefold()] for parent in parent_folders(diff.path))
        and _is_plain(diff.path)
        and not (folder / "files" / diff.path).exists()
        and (diff.binary or b"\r" not in repo.objects.read(diff.new_id))
    }


def _is_plain(path: str) -> bool:
    parts = [part for part in path.split("/") if part not in (".github", ".gitlab")]
    inert = not any(part.startswith(_NOT_INERT) for part in parts)
    return inert and path.isprintable() and path == path.strip()


def store_file(repo: Repo, folder: Path, diff: FileDiff) -> None:
    """Write the file that `diff` adds into the module in `folder`."""
    file = folder / "files" / diff.path
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_file(file, repo.objects.read(diff.new_id))
    file.chmod(0o755 if diff.new_mode == "100755" else 0o644)


def remove_files(folder: Path, paths: Iterable[str]) -> None:
    """Remove stored files from the module in `folder`, with the folders that this empties."""
    for path in paths:
        (folder / "files" / path).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in parent_folders(f"files/{path}"):
                (folder / parent).rmdir()
