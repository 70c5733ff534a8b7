"""No setting lets a port touch the user's checkout, or lose an edit made at a conflict."""

import os
import stat
from pathlib import Path

import pytest

from tests.support import Git, numbered, portkit

PORT = ("port", "--from", "vendor", "--onto", "main", "--branch", "v2", "--no-check")
RESOLVED = numbered(5, line2="line2 = 'both'")
SAVED = "refs/portkit/saved"


def resolved_worktree(repo):
    worktree = Git(repo.portkit(*PORT, "--json").json["conflict"]["worktree"])
    worktree.write({"util.py": RESOLVED})
    return worktree


def aim_at_the_checkout(repo):
    repo("config", "core.worktree", repo.path)
    repo("config", "extensions.worktreeConfig", "true")
    repo.write({"core.py": "uncommitted = 1\n"})


def test_core_worktree_does_not_put_a_conflict_in_the_checkout(clash):
    aim_at_the_checkout(clash)
    worktree = resolved_worktree(clash)
    worktree("checkout", "--", "core.py")

    assert worktree("rev-parse", "--show-toplevel") == str(worktree.path)
    assert worktree.portkit("continue").code == 0
    assert clash.read("v2", "util.py").decode() == RESOLVED
    assert clash("status", "--porcelain") == " M core.py"
    assert (clash.path / "core.py").read_text() == "uncommitted = 1\n"


def test_core_worktree_does_not_aim_a_checks_git_at_the_checkout(fork):
    aim_at_the_checkout(fork)
    fork.write({"portkit.toml": '[[checks]]\nname = "reset"\ncommand = "git reset --hard"\n'})

    assert fork.portkit(*PORT[:-1]).code == 0
    assert (fork.path / "core.py").read_text() == "uncommitted = 1\n"


def test_core_bare_for_every_worktree_does_not_hinder_a_conflict(clash, tmp_path):
    bare = clash.clone(tmp_path / "bare", "--bare")
    bare("config", "extensions.worktreeConfig", "true")
    resolved_worktree(bare)("add", "util.py")

    assert bare.portkit("continue").code == 0


def test_git_config_does_not_hide_the_repositorys_settings(fork, monkeypatch):
    fork("config", "commit.gpgSign", "true")
    fork("config", "gpg.program", "false")
    monkeypatch.setenv("GIT_CONFIG", os.devnull)

    assert "commit-tree" in fork.portkit(*PORT).err


@pytest.mark.parametrize(
    "command",
    [
        ("update-index", "--assume-unchanged", "core.py"),
        ("update-index", "--skip-worktree", "core.py"),
        ("-c", "core.ignoreStat=true", "update-index", "--really-refresh", "core.py"),
        ("-c", "core.fsmonitor=true", "update-index", "--fsmonitor-valid", "core.py"),
        ("sparse-checkout", "set", "elsewhere"),
    ],
)
def test_an_edit_that_git_was_told_to_overlook_is_ported(clash, command):
    worktree = resolved_worktree(clash)
    worktree("add", "util.py")
    worktree(*command)
    worktree.write({"core.py": "edited = 1\n"})

    assert clash.portkit("continue").code == 0
    assert clash.read("v2", "util.py").decode() == RESOLVED
    assert clash.read("v2", "core.py") == b"edited = 1\n"


def test_an_edit_is_ported_under_core_ignorestat(clash):
    clash("config", "core.ignoreStat", "true")
    resolved_worktree(clash).write({"core.py": "edited = 1\n"})

    assert clash.portkit("continue").code == 0
    assert clash.read("v2", "core.py") == b"edited = 1\n"


def test_a_file_outside_a_sparse_checkout_is_not_taken_for_deleted(clash):
    worktree = resolved_worktree(clash)
    worktree("update-index", "--skip-worktree", "core.py")
    worktree.write({"core.py": None})

    assert clash.portkit("continue").code == 0
    assert clash.has("v2:core.py")


def test_a_mode_that_git_overlooks_is_reported(clash):
    clash("config", "core.fileMode", "false")
    (resolved_worktree(clash).path / "core.py").chmod(0o755)

    assert "not made executable in the port: core.py" in clash.portkit("continue").err


@pytest.mark.parametrize("name", ["tuning.json", "build/notes.txt", "notes.orig", "CORE.py"])
def test_a_new_file_that_git_overlooks_is_named_and_saved(clash, name):
    clash.commit("Ignore", {".gitignore": "*.json\nbuild/\n"})
    clash("config", "core.ignoreCase", "true")
    litter = {"util.py.orig": "", ".ruff_cache/CACHEDIR.TAG": "", "__pycache__/a.pyc": ""}
    resolved_worktree(clash).write({name: "mine\n", **litter})

    assert f"left out ({name})" in clash.portkit("continue").err
    assert clash.read(SAVED, name) == b"mine\n"


@pytest.mark.parametrize("command", ["continue", "skip", "abort"])
def test_what_no_commit_should_hold_is_moved_out(clash, command):
    clash.commit("Ignore", {".gitignore": "*.bin\n"})
    worktree = resolved_worktree(clash)
    Git.init(worktree.path / "lib").write({"work.py": "mine\n"})
    with open(worktree.path / "weights.bin", "wb") as file:
        file.truncate(20 << 20)

    done = clash.portkit(command)

    (kept,) = clash.path.glob(".git/portkit/kept-*")
    assert f"{kept}: lib, weights.bin" in done.err
    assert (kept / "lib/work.py").read_text() == "mine\n"
    assert (kept / "weights.bin").stat().st_size == 20 << 20


def test_kept_folders_are_listed_until_they_are_moved_and_replace_nothing(fork, tmp_path):
    fork.write({".git/portkit/kept-a/lib/work.py": "mine\n"})
    (tmp_path / "full/kept-a").mkdir(parents=True)

    assert "`portkit kept` lists 1 folder" in fork.portkit("status").err
    assert [it["holds"] for it in fork.portkit("kept", "--json").json["kept"]] == [["lib"]]
    for refused in (tmp_path / "full", fork.path / ".git/portkit/worktree"):
        assert fork.portkit("kept", "--move-to", refused).code == 2
    assert fork.portkit("kept", "--move-to", tmp_path / "new/place").code == 0
    assert (tmp_path / "new/place/kept-a/lib/work.py").read_text() == "mine\n"
    assert fork.portkit("kept", "--json").json["kept"] == []


def test_an_edit_in_a_submodule_is_moved_out(clash):
    clash("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    clash.commit("Add a submodule")
    resolved_worktree(clash).write({"lib/work.py": "mine\n"})

    assert clash.portkit("continue").code == 0
    assert len(list(clash.path.glob(".git/portkit/kept-*/lib/work.py"))) == 1


@pytest.mark.parametrize("way", ["file", "variable", "replace"])
def test_a_grafted_commit_is_ported_against_its_grafted_parent(fork, monkeypatch, way):
    tip, base = fork.rev("vendor"), fork.rev("main~")
    if way == "replace":
        fork("replace", "--graft", tip, base)
    elif way == "file":
        fork.write({".git/info/grafts": f"# squashed\n{tip} {base}\r\n"})
    else:
        fork.write({"grafts": f"{tip} {base}\n"})
        monkeypatch.setenv("GIT_GRAFT_FILE", "grafts")

    assert fork.portkit(*PORT).code == 0
    assert fork.subjects("main..v2") == ["Add a device"]
    assert b"line3 = 'vendor'" in fork.read("v2", "core.py")


@pytest.mark.parametrize("setting", ["group", "true", "all", "0640"])
def test_a_shared_repository_gives_our_files_the_modes_of_gits(clash, setting):
    def modes(*paths):
        return {stat.S_IMODE(path.stat().st_mode) for path in paths}

    clash("config", "core.sharedRepository", setting)
    top = clash.path / ".git"
    resolved_worktree(clash)
    ours = [*top.glob("portkit/**/*"), *top.glob("worktrees/**/*"), top / "worktrees"]

    assert modes(*filter(Path.is_dir, ours)) == modes(top / "refs/portkit")
    assert modes(*filter(Path.is_file, ours)) == modes(top / "refs/portkit/pin")
    assert clash.portkit("continue").code == 0
    assert modes(top / "portkit/resolutions") == modes(top / "refs/portkit")


@pytest.fixture
def explicit(clash, tmp_path, monkeypatch):
    """A bare clone that git opens only when it is named."""
    bare = clash.clone(tmp_path / "bare", "--bare")
    (tmp_path / "config").write_text("[safe]\nbareRepository = explicit\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    if bare.run("rev-parse").returncode == 0:
        pytest.skip("safe.bareRepository needs git 2.38")
    return bare


def test_a_bare_repository_that_git_refuses_is_refused_with_the_way_out(explicit):
    done = explicit.portkit(*PORT)

    assert done.code == 2
    assert f"GIT_DIR={explicit.path}" in done.err


def test_git_dir_names_a_bare_repository(explicit, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", ".")
        worktree = resolved_worktree(explicit)

    assert portkit("continue", cwd=worktree.path).code == 0
    assert explicit("--git-dir=.", "show", "v2:util.py") + "\n" == RESOLVED
