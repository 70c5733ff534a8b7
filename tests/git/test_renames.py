import random

import pytest

from portkit.git.merge.ort import merge_with_git
from portkit.git.merge.renames import Renames
from portkit.git.merge.trees import merge_trees
from portkit.git.trees import list_files
from tests.conflicts.helpers import tree_with
from tests.support import numbered

PATHS = [folder + name for folder in ("", "a/", "a/b/", "c/", "d/") for name in "fghi"]


def edited(rng, text, most):
    lines = text.splitlines(keepends=True)
    at, count = rng.randint(0, len(lines)), rng.randint(0, most)
    lines[at : at + count] = [f"edit {rng.randrange(99)}\n" for _ in range(rng.randint(0, count))]
    return "".join(lines)


def random_sides(rng):
    """Few names and near copies, so that a deleted file has rival successors."""
    originals = ["".join(f"{kind} {n}\n" for n in range(30)) for kind in ("x", "yy", "zzz")]
    base = {path: edited(rng, rng.choice(originals), 3) for path in rng.sample(PATHS, 6)}
    ours, theirs = dict(base), dict(base)
    moved = rng.sample(sorted(base), rng.randint(1, 3))
    for path in moved:
        del ours[path]
        for _ in range(rng.choice([0, 1, 1, 1, 2])):
            same_name = rng.choice(["m/", "n/", "a/", ""]) + path[-1]
            to = same_name if rng.random() < 0.7 else rng.choice(PATHS)
            ours[to] = edited(rng, base[path], rng.choice([0, 3, 12]))
    theirs[moved[0]] = edited(rng, base[moved[0]], 2) + "more\n"
    if rng.random() < 0.3:
        theirs[rng.choice([*PATHS, "m/f", "n"])] = rng.choice([None, *ours.values()])
    return base, ours, theirs


def compare_with_git(repo, seeds):
    """Check each merge that follows a rename in process, and count them."""
    renames, followed = Renames(repo), 0
    for seed in seeds:
        trees = [tree_with(repo, None, side) for side in random_sides(random.Random(seed))]
        paths = [path for path, _ in list_files(repo, trees[0])]
        if any(renames.follow(trees[0], trees[1], path) for path in paths):
            followed += 1
            by_git = merge_with_git(repo, *trees, "change")
            assert merge_trees(repo, *trees, renames=renames) == by_git, f"seed {seed}"
    return followed


def test_whatever_is_followed_in_process_is_what_git_gives(repo):
    assert compare_with_git(repo, range(120)) > 50


@pytest.mark.parametrize(
    ("successors", "expected"),
    [
        ({"b/other.py": numbered()}, "b/other.py"),
        ({"b/f.py": numbered(line9="new")}, "b/f.py"),
        ({"b/f.py": numbered(line9="new"), "b/copy.py": numbered()}, "b/copy.py"),
        ({"b/other.py": numbered(line9="new")}, None),
        ({"b/f.py": numbered(14)}, None),
        ({"b/f.py": numbered(), "c/f.py": numbered()}, None),
    ],
)
def test_only_a_single_plain_successor_is_followed(repo, successors, expected):
    base = tree_with(repo, None, {"a/f.py": numbered()})

    assert Renames(repo).follow(base, tree_with(repo, None, successors), "a/f.py") == expected


def test_with_renames_turned_off_git_decides(git, repo):
    git("config", "diff.renames", "false")
    trees = (tree_with(repo, None, {path: numbered()}) for path in "ab")

    assert Renames(repo).follow(*trees, "a") is None
