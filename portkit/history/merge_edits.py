"""Finding the changes that exist only inside merge commits, which a replay would lose."""

from __future__ import annotations

from collections.abc import Sequence

from portkit.git.commits import write_commit
from portkit.git.graph import merge_bases
from portkit.git.merge.trees import merge_trees
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.history.classified_commits import Step
from portkit.model import Merge, Progress
from portkit.text import listed

_PATHS_NAMED = 3


def inspect_merges(repo: Repo, steps: Sequence[Step], progress: Progress) -> set[str]:
    """Return the paths that any merge changed by itself, and name them in its reason."""
    merges = [step for step in steps if step.kind == "merge"]
    found: set[str] = set()
    for done, step in enumerate(merges):
        progress("Inspecting merges", done, len(merges))
        if paths := _own_paths(repo, step):
            step.leave_out("merge", f"a merge, with changes of its own in {name_paths(paths)}")
            found |= paths
    return found


def name_paths(paths: set[str]) -> str:
    return listed(sorted(paths), _PATHS_NAMED)


def hand_made(repo: Repo, automatic: Merge, tree: str) -> set[str]:
    """Return the paths where `tree` is not what git merged unaided: edits and resolutions."""
    edited = {edit.path for edit in diff_trees(repo, automatic.tree, tree)}
    return edited | {file.path for file in automatic.files}


def _own_paths(repo: Repo, step: Step) -> set[str]:
    """Return the paths where a merge commit differs from git's automatic merge."""
    head, *others, last = step.commit.parents
    tree = step.base
    for other in others:
        tree = _merge(repo, tree, other, _bases(repo, head, other)[0]).tree
        head = write_commit(repo, tree, (head, other))
    # After a criss-cross, a path that merges unaided from either base holds nothing new.
    attempts = (_merge(repo, tree, last, base) for base in _bases(repo, head, last))
    return set.intersection(*(hand_made(repo, merge, step.commit.tree) for merge in attempts))


def _bases(repo: Repo, one: str, other: str) -> list[str]:
    trees = [repo.objects.tree_of(base) for base in merge_bases(repo, one, other)]
    return trees or [repo.empty_tree]


def _merge(repo: Repo, tree: str, commit: str, base: str) -> Merge:
    return merge_trees(repo, base, tree, repo.objects.tree_of(commit))
