"""Asking git itself to merge three trees."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from portkit.git.attributes import attribute_files, changes_text_merges, names_merge_driver
from portkit.git.commits import write_commit
from portkit.git.process import failure, too_old
from portkit.git.repo import Repo
from portkit.git.scratch import LFS_POINTERS, PLAIN_WORKTREE, attribute_view, kept_scratch
from portkit.git.trees import edit_tree, lookup
from portkit.model import ConflictFile, Entry, Merge
from portkit.text import to_bytes, to_text

_STAGES = {"1": "base", "2": "ours", "3": "theirs"}
_LONGEST_NAME = 255


def merge_with_git(
    repo: Repo, base: str, ours: str, theirs: str, label: str, *, show_base: bool = False
) -> Merge:
    """Have git merge the step from tree `base` to tree `theirs` into tree `ours`."""
    config = ("-c", "core.abbrev=no", *(("-c", "merge.conflictStyle=diff3") if show_base else ()))
    # Git merges commits, so the trees get a throwaway history whose merge base is `base`.
    root = write_commit(repo, base, (), "base\n")
    head = write_commit(repo, ours, (root,), "ours\n")
    pick = write_commit(repo, theirs, (root,), "theirs\n")
    drivers = [m[1] for key in repo.config if (m := re.fullmatch(r"merge\.(.+)\.driver", key))]
    # A driver may be a script in the tree, so it needs the files checked out.
    driven = bool(drivers) and names_merge_driver(repo, ours, drivers)
    if driven or repo.version < (2, 38) or changes_text_merges(repo):
        files = driven or "merge.default" in repo.config
        merge = _cherry_pick(repo, head, pick, config, files=files)
    else:
        merge = _merge_tree(repo, ours, head, pick, config)
    if not merge.clean:
        _relabel(repo, merge, {root: "base", head: "HEAD", pick: label})
    return merge


def _merge_tree(repo: Repo, ours: str, head: str, pick: str, config: Sequence[str]) -> Merge:
    command = (*config, "merge-tree", "--write-tree", "-z", head, pick)
    done = repo.run(*command, cwd=attribute_view(repo, ours), ok=(0, 1), needs=(head, pick))
    if not done.stdout:
        raise failure("merge-tree", to_text(done.stderr).strip())
    stages, _, notes = to_text(done.stdout).partition("\0\0")
    tree, *rows = stages.rstrip("\0").split("\0")
    if not done.returncode:
        return Merge(tree)
    # A note is its paths, a type and a sentence; only the sentence ends a line.
    sentences = (note for note in notes.split("\0") if note.endswith("\n"))
    return Merge(tree, parse_stages(rows), _complaints(sentences), clean=False)


def _cherry_pick(repo: Repo, head: str, pick: str, config: Sequence[str], *, files: bool) -> Merge:
    """Merge by `git cherry-pick` in a scratch worktree, with its files only if `files`.

    Git takes a missing file for an unchanged one, so attributes are usually all it needs.
    """
    if repo.version < (2, 34):
        raise too_old()
    scratch = repo.own(kept_scratch)
    scratch.clear()
    scratch.switch(head, files=files, env=LFS_POINTERS)
    if not files and (attributes := attribute_files(repo, repo.objects.tree_of(head))):
        paths = to_bytes("".join(f"{path}\0" for path in attributes))
        write = (*PLAIN_WORKTREE, "checkout-index", "--index", "-z", "--stdin")
        repo.run(*write, input=paths, cwd=scratch.path)
    command = (*PLAIN_WORKTREE, *config, "cherry-pick", "--no-commit", pick)
    done = repo.run(*command, cwd=scratch.path, ok=(0, 1), env=LFS_POINTERS)
    if not done.returncode:
        return Merge(repo.text("write-tree", "--missing-ok", cwd=scratch.path))
    tree = repo.text("rev-parse", "--verify", "AUTO_MERGE", cwd=scratch.path)
    rows = repo.text("ls-files", "--unmerged", "-z", cwd=scratch.path).split("\0")[:-1]
    messages = _complaints(to_text(done.stdout).split("\n"))
    return Merge(tree, parse_stages(rows), messages, clean=False)


def _complaints(lines: Iterable[str]) -> list[str]:
    return [line.strip() for line in lines if line.startswith("CONFLICT")]


def parse_stages(rows: Iterable[str]) -> list[ConflictFile]:
    """Read the rows of `git ls-files --unmerged`."""
    files: dict[str, ConflictFile] = {}
    for row in rows:
        fields, _, path = row.partition("\t")
        mode, oid, stage = fields.split(" ")
        setattr(files.setdefault(path, ConflictFile(path)), _STAGES[stage], Entry(mode, oid))
    return list(files.values())


def _relabel(repo: Repo, merge: Merge, labels: dict[str, str]) -> None:
    """Put readable names in place of the throwaway commits: in markers, `file~side` and notes."""
    root = next(iter(labels))

    def rename(text: str, slash: str = "/") -> str:
        for commit in labels:
            text = text.replace(f"{commit} (theirs)", commit).replace(f"parent of {commit}", root)
        for commit, label in labels.items():
            text = text.replace(commit, label.replace("/", slash))
        return text

    updates: dict[str, Entry | None] = {}
    for file in merge.files:
        entry = lookup(repo, merge.tree, file.path)
        if entry and entry.is_file and entry not in (file.ours, file.theirs):
            text = rename(to_text(repo.objects.read(entry.oid)))
            entry = Entry(entry.mode, repo.objects.write("blob", to_bytes(text)))
        # A long subject would make `file~side` a name that no file system takes.
        folder, slash, name = rename(file.path, "_").rpartition("/")
        path = folder + slash + to_text(to_bytes(name)[:_LONGEST_NAME])
        if entry and not entry.is_tree:
            updates |= {file.path: None} | {path: entry}
        file.path = path
    merge.tree = edit_tree(repo, merge.tree, updates)
    merge.messages = [rename(message) for message in merge.messages]
