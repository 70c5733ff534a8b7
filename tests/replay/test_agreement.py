"""Random and real histories give what `git cherry-pick` gives."""

import random

import pytest

from portkit.git.commits import write_commit
from portkit.git.trees import edit_tree
from portkit.model import Entry
from tests.support import Git, backports, real_clone

WHO = "Vendor <vendor@example.com> 1700000000 +0000"
FOLDERS = ["", "a/", "a/b/", "c/", "é d/"]
REPOSITORIES = ["vllm-project/vllm-gaudi", "vllm-project/vllm-ascend"]


def mutate(rng, files):
    """One random step on {path: (mode, lines)}."""
    path = rng.choice(sorted(files))
    mode, lines = files[path]
    fresh = rng.choice(FOLDERS) + rng.choice(["f", "g", "h", "a", "b"])
    kind = rng.choice(["edit"] * 7 + ["add", "add", "delete", "rename", "move", "mode", "link"])
    new = {}
    if kind == "edit":
        at = rng.randrange(len(lines) + 1)
        text = [rng.choice(["", "pass", f"edit {rng.randrange(3)}"])] * rng.randint(0, 2)
        new = {path: (mode, lines[:at] + text + lines[at + rng.randint(0, 2) :])}
    elif kind == "add":
        new = {fresh: ("100644", [f"{fresh} {n}" for n in range(rng.choice([1, 9]))])}
    elif kind in ("delete", "rename") and len(files) > 2:
        new = {fresh: files[path]} if kind == "rename" else {}
        del files[path]
    elif kind == "move":
        old, to = rng.choice(FOLDERS[1:]), rng.choice(["m/", "c/", "a/m/"])
        new = {to + p[len(old) :]: files.pop(p) for p in sorted(files) if p.startswith(old)}
    elif kind in ("mode", "link"):
        new = {path: ("100755", lines) if kind == "mode" else ("120000", ["target"])}
    for name, value in new.items():
        for other in [p for p in files if p.startswith(f"{name}/") or name.startswith(f"{p}/")]:
            del files[other]
        files[name] = value


def grow(repo, rng, parents, files, count):
    commits = []
    for _ in range(count):
        for _ in range(rng.randint(1, 3) if parents else 0):
            mutate(rng, files)
        entries = {
            path: Entry(mode, repo.objects.write("blob", "\n".join([*lines, "end"]).encode()))
            for path, (mode, lines) in files.items()
        }
        tree = edit_tree(repo, None, entries)
        parents = [write_commit(repo, tree, parents, "Step\n", author=WHO, committer=WHO)]
        commits += parents
    return commits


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
    rows = [row for row in backports() if row["repo"] == name]
    assert {row["repo"] for row in backports()} == set(REPOSITORIES)
    for row in rows:
        expected = pick_with_git(work, row["onto"], [row["source"]])
        assert (expected[1] is not None) == (row["git_result"] == "conflict")
        assert pick_with_portkit(bare, row["onto"], [row["source"]]) == expected, row
