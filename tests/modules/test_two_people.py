"""Two people change the folder at once, and git merges their commits."""

from pathlib import Path

import pytest

from portkit_runtime._format.series import module_names
from tests.modules.helpers import apply, extract, module, refresh, resolve, run, snapshot
from tests.support import numbered


def lines(*numbers, value=7):
    """A file with the vendor's line, and these lines changed."""
    return numbered(
        30, **{"line5": "line5 = 'xpu'"} | {f"line{n}": f"l{n} = {value}" for n in numbers}
    )


def save(git, message="Save the modules"):
    git("add", "-A", "patches")
    git.commit(message)


@pytest.fixture
def team(git):
    """`meta` holds the modules alpha and beta, made on `main`."""
    git.commit("Start", {name: numbered(30) for name in ("a.py", "b.py", "c.py")})
    git.switch("vendor", "main")
    git.commit("Alpha", {"a.py": lines()})
    git.commit("Beta", {"b.py": lines(), "c.py": lines()})
    git.switch("meta", "main")
    extract(git, "--tag", "x")
    save(git)
    return git


def work(git, person, commits, onto="main"):
    """Commit on a branch of one's own, and keep that in the folder on the branch `person`."""
    git.switch(person, "meta")
    apply(git, onto=onto, branch=f"{person}-code")
    git.switch(f"{person}-code")
    for message, files in commits.items():
        git.commit(message, files)
    git.switch(person)
    refresh(git, branch=f"{person}-code")
    save(git)


def change_folder(git, person, *command):
    git.switch(person, "meta")
    run(git, *command)
    save(git)


def unmerged(git):
    return git("diff", "--name-only", "--diff-filter=U").split()


def settle(git, code=0):
    return run(git, "refresh", "--from-merge", "--json", code=code).json


def built(git, onto="main"):
    apply(git, "--all", "--force", onto=onto)
    return git.tree("out")


def merged_code(git):
    git.switch("both-code", "ann-code")
    git("merge", "-q", "--no-edit", "-X", "theirs", "bob-code")
    git("switch", "-q", "-")
    return git.tree("both-code")


def test_edits_to_other_files_and_new_modules_merge_in_git(team):
    work(team, "ann", {"fixup! Beta": {"b.py": lines(15)}, "Add m": {"m.py": "x = 1\n"}})
    work(team, "bob", {"fixup! Beta": {"c.py": lines(25)}, "Add n": {"n.py": "x = 1\n"}})

    team("merge", "--no-edit", "ann")

    assert module_names(str(team.path / "patches")) == ["alpha", "beta", "add-n", "add-m"]
    assert built(team) == merged_code(team)


@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick"])
def test_edits_to_one_file_are_merged_as_code(team, command):
    work(team, "ann", {"fixup! Beta": {"b.py": lines(15)}, "Add m": {"m.py": "x = 1\n"}})
    work(team, "bob", {"fixup! Beta": {"b.py": lines(25)}, "Add n": {"n.py": "x = 1\n"}})
    team.run(command, "ann")
    assert unmerged(team) == ["patches/beta/0001-beta.patch"]
    assert "refresh --from-merge" in apply(team, code=2).err

    assert [it["name"] for it in settle(team)["modules"]] == ["beta"]

    team(command, "--continue", env={"GIT_EDITOR": "true"})
    assert team("status", "--porcelain") == ""
    assert team.read(built(team, "main"), "b.py").decode() == lines(15, 25)
    assert sorted(team.subjects("main..out")) == ["Add m", "Add n", "Alpha", "Beta"]


def test_a_folder_of_the_release_merges_once_both_have_refreshed(team):
    manifest = team.path / "patches/beta/patch.toml"
    manifest.write_text(manifest.read_text() + 'refreshed = "0123456789ab 0123456789ab"\n')
    team.write({"patches/.gitattributes": "*.patch -text -whitespace\n"})
    save(team)
    work(team, "ann", {"fixup! Beta": {"b.py": lines(15)}, "Add m": {"m.py": "x = 1\n"}})
    work(team, "bob", {"fixup! Beta": {"c.py": lines(25)}, "Add n": {"n.py": "x = 1\n"}})

    team("merge", "--no-edit", "ann")

    assert built(team) == merged_code(team)


def test_a_conflict_in_the_code_is_an_ordinary_stop(team):
    work(team, "ann", {"fixup! Beta": {"b.py": lines(15, value=1), "c.py": lines(20)}})
    work(team, "bob", {"fixup! Beta": {"b.py": lines(15, value=2)}})
    team.run("merge", "ann")
    before = snapshot(team.path / "patches")

    stop = settle(team, code=3)["conflict"]
    assert "l15 = 1" in Path(stop["worktree"], "b.py").read_text()
    run(team, "abort")
    assert snapshot(team.path / "patches") == before

    settle(team, code=3)
    assert "git merge --continue" in resolve(team, {"b.py": lines(15, value=3)}).out
    assert unmerged(team) == []
    assert team("branch", "--list", "portkit-*") == ""
    assert team.read(built(team), "b.py").decode() == lines(15, value=3)
    assert team.read("out", "c.py").decode() == lines(20)


def test_a_fix_follows_a_move_to_a_new_upstream(team):
    team.switch("next", "main")
    team.commit("Upstream", {"b.py": "import os\n" + numbered(30)})
    work(team, "ann", {"fixup! Beta": {"b.py": "import os\n" + lines(15)}}, onto="next")
    work(team, "bob", {"fixup! Beta": {"b.py": lines(25)}})
    team.run("merge", "ann")

    assert settle(team)["base"] == team.rev("next")
    assert team.read(built(team, "next"), "b.py").decode() == "import os\n" + lines(15, 25)


@pytest.mark.parametrize(
    "line",
    [
        "rename beta second",
        "join alpha beta --name both",
        "split beta --paths b.py --name bee",
    ],
)
def test_a_fix_follows_an_edit_of_the_stack(team, line):
    change_folder(team, "ann", "edit", *line.split())
    work(team, "bob", {"fixup! Beta": {"b.py": lines(25)}, "Add n": {"n.py": "x = 1\n"}})
    team.run("merge", "--no-edit", "ann")

    settle(team)

    assert unmerged(team) == []
    assert built(team) == team.tree("bob-code")


def test_a_series_that_git_merged_wrongly_is_mended(team):
    change_folder(team, "ann", "drop", "beta")
    work(team, "bob", {"Add n": {"n.py": "x = 1\n"}})
    team("merge", "--no-edit", "ann")
    assert "--from-merge" in run(team, "list", code=2).err

    assert "git commit --amend" in run(team, "refresh", "--from-merge").out
    assert module_names(str(team.path / "patches")) == ["alpha", "add-n"]


def test_a_fix_to_a_dropped_module_is_not_given_to_another(team):
    change_folder(team, "ann", "drop", "beta")
    work(team, "bob", {"fixup! Beta": {"b.py": lines(25)}})
    team.run("merge", "ann")

    assert "one side dropped beta" in settle(team, code=2)["error"]["message"]


def test_manifests_merge_by_key_and_a_real_conflict_is_left_to_the_user(team):
    path = team.path / "patches/beta/patch.toml"
    saved = path.read_text()
    for person in ("ann", "bob"):
        team.switch(person, "meta")
        path.write_text(saved.replace('["x"]', f'["x", "{person}"]') + f'reason = "{person}"\n')
        save(team)
    team.run("merge", "ann")
    assert "beta/patch.toml" in settle(team, code=2)["error"]["message"]

    team("merge", "--abort")
    path.write_text("# Bob's note.\n" + saved.replace('["x"]', '["x", "bob"]'))
    save(team)
    team.run("merge", "ann")
    team.write({"patches/beta/notes.txt": "untracked\n"})
    settle(team)

    assert module(team, "beta").tags == ("x", "bob", "ann")
    assert module(team, "beta").reason == "ann"
    assert path.read_text().startswith("# Bob's note.")
    assert team("ls-files", "--others") == "patches/beta/notes.txt"


def test_without_a_merge_there_is_nothing_to_settle(team):
    assert "has stopped" in settle(team, code=2)["error"]["message"]
