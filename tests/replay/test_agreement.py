"""Random and real histories give what `git cherry-pick` gives."""

import random

import pytest

from tests.replay.helpers import FOLDERS, grow
from tests.support import Git, real_clone, table

REPOSITORIES = ["vllm-project/vllm-gaudi", "vllm-project/vllm-ascend"]


def pick_with_git(git, onto, picks):
    """The trees that git makes, and the paths at which it stops, if it does."""
    git("checkout", "-q", "--force", "--detach", onto)
    done = git.run("cherry-pick", "--keep-redundant-commits", "--allow-empty", *picks)
    assert done.returncode in (0, 1), done.stderr
    trees = git("log", "--reverse", "--format=%T", f"{onto}..HEAD").split()
    before = [git.tree(onto), *trees]
    changed = [tree for tree, old in zip(trees, before, strict=False) if tree != old]
    if not done.returncode:
        return changed, None
    rows = git("ls-files", "--unmerged", "-z").split("\0")[:-1]
    git("cherry-pick", "--quit")
    return changed, sorted({row.split("\t", 1)[1] for row in rows})


def pick_with_portkit(git, onto, picks):
    sources = [word for pick in picks for word in ("--pick", pick)]
    done = git.portkit("port", *sources, "--onto", onto, "--dry-run", "--no-check", "--json")
    assert done.code in (0, 3), done.text
    trees = [git.tree(commit["ported"]) for commit in done.json["commits"] if commit["ported"]]
    return trees, sorted(done.json["conflict"]["files"]) if done.code else None


def check_random_history(git, repo, seed):
    rng = random.Random(seed)
    files = {
        folder + name: ("100644", [f"{folder}{name} {n}" if n % 3 else "" for n in range(24)])
        for folder in FOLDERS
        for name in "fg"[: rng.randint(1, 2)]
    }
    root = grow(repo, rng, [], files, 1)
    onto = grow(repo, rng, root, dict(files), rng.randint(1, 2))[-1]
    picks = grow(repo, rng, root, dict(files), rng.randint(1, 4))
    repo.objects.flush()
    expected = pick_with_git(git, onto, picks)
    assert pick_with_portkit(git, onto, picks) == expected, f"seed {seed}"
    return expected[1] is None


def test_random_histories(git, repo):
    clean = [check_random_history(git, repo, seed) for seed in range(50)]

    assert 10 < sum(clean) < 45


@pytest.mark.real
@pytest.mark.parametrize("name", REPOSITORIES)
def test_real_backports(name, tmp_path):
    bare = real_clone(name, tmp_path / "bare")
    bare("worktree", "add", "-q", "--detach", "--no-checkout", tmp_path / "work")
    work = Git(tmp_path / "work")
    rows = [row for row in table("backports") if row["repo"] == name]
    assert {row["repo"] for row in table("backports")} == set(REPOSITORIES)
    for row in rows:
        expected = pick_with_git(work, row["onto"], [row["source"]])
        assert (expected[1] is not None) == (row["git_result"] == "conflict")
        assert pick_with_portkit(bare, row["onto"], [row["source"]]) == expected, row
