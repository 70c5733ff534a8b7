import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support import Git, numbered

PORT = ("port", "--from", "vendor", "--onto", "main", "--branch", "v2")
RESOLVED = numbered(5, line2="line2 = 'both'")


def stop(repo, *flags):
    done = repo.portkit(*PORT, "--json", *flags)
    assert done.code == 3, done.text
    return Git(done.json["conflict"]["worktree"])


def assert_nothing_is_left(repo):
    assert len(repo("worktree", "list").splitlines()) == 1
    assert not repo.has("refs/portkit/pin")
    assert repo.portkit("status", "--json").json["in_progress"] is False


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_the_worktree_has_the_markers_and_stages_that_git_gives(clash, style):
    clash("config", "merge.conflictStyle", style)
    worktree = stop(clash)

    assert not clash.has("v2")
    clash.switch("by-git", "main")
    clash.run("cherry-pick", "main..vendor")
    assert worktree("ls-files", "--stage") == clash("ls-files", "--stage")
    ours, gits = ((repo.path / "util.py").read_text().split("\n") for repo in (worktree, clash))
    assert [x[:7] if x.startswith("|") else x for x in ours] == [
        x[:7] if x.startswith("|") else x for x in gits
    ]


def test_the_message_says_what_where_why_and_what_next(clash):
    text = clash.portkit(*PORT).out

    for part in ("Vendor retunes", "util.py", "Upstream retunes", "portkit continue", "/worktree"):
        assert part in text
    assert clash.portkit("status", "--json").json["unresolved"] == ["util.py"]


@pytest.mark.parametrize("stage", [True, False])
def test_continue_finishes_the_port_even_from_inside_the_worktree(clash, stage):
    worktree = stop(clash, "--report", "pr.md")
    worktree.write({"util.py": RESOLVED})
    if stage:
        worktree("add", "util.py")

    done = worktree.portkit("continue", "--json")

    assert done.code == 0
    assert clash.subjects("main..v2") == ["Tune the core", "Vendor retunes", "Add a device"]
    assert clash.read("v2", "util.py").decode() == RESOLVED
    assert [(r["path"], r["by"]) for r in done.json["commits"][1]["resolved"]] == [
        ("util.py", "hand")
    ]
    assert clash.rev("v2")[:7] in (clash.path / "pr.md").read_text()
    assert_nothing_is_left(clash)


def test_git_mergetool_works_there(clash):
    worktree = stop(clash)
    clash("config", "mergetool.take.cmd", 'cp "$REMOTE" "$MERGED"')
    clash("config", "mergetool.take.trustExitCode", "true")

    worktree("mergetool", "--no-prompt", "--tool=take")

    done = clash.portkit("continue", "--json")
    assert (done.code, done.json["warnings"]) == (0, [])
    assert clash.read("v2", "util.py") == clash.read("vendor", "util.py")


@pytest.mark.parametrize("stage", [True, False])
def test_continue_refuses_leftover_markers(clash, stage):
    worktree = stop(clash)
    if stage:
        worktree("add", "util.py")

    done = clash.portkit("continue", "--json")

    assert done.code == 3
    assert not clash.has("v2")
    assert "markers remain in util.py" in done.json["error"]["message"]


def test_a_conflict_without_markers_needs_a_choice(fork):
    fork.commit("Remove the core", {"core.py": None})
    worktree = stop(fork)

    assert "still unresolved: core.py" in fork.portkit("continue").err
    worktree("rm", "-q", "core.py")
    done = fork.portkit("continue", "--json")

    assert [commit["kind"] for commit in done.json["commits"]] == ["empty", "vendor"]


@pytest.mark.parametrize(
    ("side", "loss"),
    [("--theirs", "1 line of the target's"), ("--ours", "2 lines of the change's")],
)
def test_taking_one_whole_side_warns_of_the_clean_edits_that_it_undoes(fork, side, loss):
    fork.commit("Clash", {"core.py": numbered(line3="x = 1", line15="line15 = 'upstream'")})
    fork("switch", "-q", "-C", "vendor", "vendor~2")
    fork.commit("Tune", {"core.py": numbered(line3="x = 2", line8="y = 1", line9="z = 1")})
    stop(fork)("checkout", side, "core.py")

    assert fork.portkit("continue", "--json").json["warnings"] == [
        f"Tune: the resolution of core.py also undoes {loss} edits outside the conflict"
    ]


def test_a_commit_shown_at_a_stop_keeps_its_id(clash, monkeypatch):
    shown = clash.portkit(*PORT, "--json").json["commits"][0]["ported"]
    monkeypatch.setenv("GIT_COMMITTER_DATE", "@2000000000 +0000")

    assert clash.portkit("skip").code == 0
    assert clash.rev("v2~") == shown


def test_skip_lists_the_change_and_saves_edits(clash):
    stop(clash).write({"util.py": RESOLVED})

    done = clash.portkit("skip", "--json")

    assert clash.subjects("main..v2") == ["Tune the core", "Add a device"]
    assert done.json["commits"][1]["kind"] == "excluded"
    assert clash.read("refs/portkit/saved", "util.py").decode() == RESOLVED
    assert_nothing_is_left(clash)


def test_after_abort_the_resolution_is_recoverable_and_reused(clash):
    stop(clash).write({"util.py": RESOLVED, "notes.txt": "mine\n"})

    saved = clash.portkit("abort", "--json").json["saved"]

    assert not clash.has("v2")
    assert clash.read(saved, "notes.txt") == b"mine\n"
    assert_nothing_is_left(clash)
    again = clash.portkit(*PORT, "--json")
    assert again.json["commits"][1]["resolved"][0]["by"] == "memory"
    assert "Portkit-Resolved: util.py (memory)" in clash("log", "-1", "--format=%B", "v2~")


def test_untracked_files_and_commits_in_the_worktree_are_not_lost(clash):
    worktree = stop(clash)
    worktree.commit("My own commit", {"util.py": RESOLVED})
    worktree.write({"forgotten.py": "x = 1\n"})

    done = clash.portkit("continue", "--json")

    assert "forgotten.py" in done.json["warnings"][0]
    assert clash.read("refs/portkit/saved", "forgotten.py") == b"x = 1\n"
    assert clash.read("v2", "util.py").decode() == RESOLVED


def test_a_second_conflict_uses_the_same_worktree(clash):
    clash.commit("Upstream device", {"device.py": "NAME = 'gpu'\n"})
    worktree = stop(clash)
    worktree.write({"util.py": RESOLVED})
    inode = worktree.path.stat().st_ino

    second = worktree.portkit("continue", "--json")

    assert (second.code, second.json["conflict"]["files"]) == (3, ["device.py"])
    assert (worktree.path.stat().st_ino, worktree("status", "-s")) == (inode, "AA device.py")


def test_only_one_port_at_a_time(clash):
    stop(clash)

    done = clash.portkit(*PORT[:-1], "other")

    assert done.code == 2
    assert "portkit abort" in done.err
    assert clash.portkit("undo").code == 2


@pytest.mark.parametrize("command", ["continue", "skip", "abort"])
def test_without_a_port_there_is_nothing_to_do(fork, command):
    done = fork.portkit(command)

    assert done.code == 2
    assert f"nothing to {command}" in done.err


def test_gc_and_a_deleted_worktree_lose_nothing(clash):
    worktree = stop(clash)
    shutil.rmtree(worktree.path)
    clash("branch", "-D", "vendor")
    clash("worktree", "prune")
    clash("reflog", "expire", "--expire=now", "--all")
    clash("gc", "-q", "--prune=now")

    assert "lays it out again" in clash.portkit("status").out
    assert clash.portkit("continue").code == 3
    worktree.write({"util.py": RESOLVED})
    assert clash.portkit("continue").code == 0
    assert len(clash.subjects("main..v2")) == 3


@pytest.mark.parametrize("mishap", ["copied", "moved and pruned", "unlinked"])
def test_edits_outlive_gits_record_of_the_worktree(clash, tmp_path, mishap):
    worktree = stop(clash)
    worktree.write({"util.py": RESOLVED})
    repo = Git(tmp_path / "elsewhere")
    shutil.copytree(clash.path, repo.path, symlinks=True)
    if mishap == "moved and pruned":
        shutil.rmtree(clash.path)
        repo("worktree", "prune")
    elif mishap == "unlinked":
        (repo.path / ".git/portkit/worktree/.git").unlink()

    assert str(repo.path) in repo.portkit("status", "--json").json["conflict"]["worktree"]
    assert repo.portkit("continue").code == 0

    assert repo.read("v2", "util.py").decode() == RESOLVED
    assert_nothing_is_left(repo)
    if mishap == "copied":
        assert worktree("status", "-s") == "UU util.py"


def test_git_itself_can_remove_the_worktree(clash):
    worktree = stop(clash)
    clash("worktree", "remove", "--force", worktree.path)

    assert clash.portkit("continue").code == 3
    assert worktree("status", "-s") == "UU util.py"


def test_a_file_that_vanished_is_not_taken_for_a_deletion(clash):
    worktree = stop(clash)
    worktree.write({"util.py": RESOLVED, "core.py": None})

    refused = clash.portkit("continue")

    assert refused.code == 3
    assert "missing from the worktree: core.py" in refused.err
    worktree("rm", "-q", "core.py")
    assert clash.portkit("continue").code == 0
    assert not clash.has("v2:core.py")


def test_another_commit_checked_out_there_is_not_taken_for_the_resolution(clash):
    worktree = stop(clash)
    head = worktree.rev("HEAD")
    worktree("checkout", "-qf", "vendor")

    refused = clash.portkit("continue")

    assert refused.code == 3
    assert f"git reset --soft {head[:10]}" in refused.err
    worktree("reset", "--soft", head)
    assert clash.portkit("continue").code == 0


@pytest.mark.parametrize("habit", [("reset", "--hard"), ("checkout", "-f", "vendor")])
def test_clearing_the_worktree_before_abort_is_not_remembered_as_a_resolution(clash, habit):
    stop(clash)(*habit)

    assert clash.portkit("abort").code == 0

    assert stop(clash)("status", "-s") == "UU util.py"


def test_a_shell_left_in_the_removed_worktree_is_told_the_way_back(clash):
    worktree = stop(clash)
    portkit = f"{shlex.quote(sys.executable)} -m portkit"

    done = subprocess.run(
        f"{portkit} skip; {portkit} status", shell=True, cwd=worktree.path, capture_output=True
    )

    assert done.returncode == 2
    assert f"cd {clash.path}\nerror: the current folder is gone" in done.stderr.decode()


def test_a_file_in_the_way_of_a_folder_is_laid_out_whatever_the_subject(fork):
    fork.commit("Add a folder", {"device.py/x": "x\n"})
    fork.switch("vendor")
    fork("commit", "-q", "--amend", "-m", "Long " * 70)

    (aside,) = stop(fork).path.glob("device.py~*")

    assert aside.read_text() == "NAME = 'xpu'\n"


def test_a_submodule_conflict_says_how_to_choose(git):
    def point_at(digit):
        git("update-index", "--add", "--cacheinfo", f"160000,{digit * 40},lib")
        git.commit(f"Use {digit}")

    point_at("1")
    git.switch("vendor", "main")
    point_at("2")
    git.switch("main")
    point_at("3")
    worktree = stop(git)

    assert "git update-index --cacheinfo 160000,COMMIT,PATH" in git.portkit("continue").err
    worktree("update-index", "--cacheinfo", f"160000,{'2' * 40},lib")
    assert git.portkit("continue").code == 0
    assert git.rev("v2:lib") == "2" * 40


def test_a_branch_that_moved_meanwhile_is_left_alone_and_the_port_is_kept(clash):
    stop(clash).write({"util.py": RESOLVED})
    clash("branch", "v2", "main~")

    done = clash.portkit("continue")

    assert (done.code, clash.rev("v2")) == (2, clash.rev("main~"))
    assert "meanwhile" in done.err
    clash("gc", "-q", "--prune=now")
    assert clash.portkit("continue", "--branch", "v3").code == 0
    assert clash.read("v3", "util.py").decode() == RESOLVED


def test_a_file_added_in_a_moved_directory_is_reported(git):
    git.commit("Start", {"old/a.py": numbered(), "old/b.py": numbered(9)})
    git.switch("vendor", "main")
    git.commit("Add", {"old/new.py": "x = 1\n"})
    git.switch("main")
    git("mv", "old", "moved")
    git.commit("Move")

    stop(git)("add", "moved/new.py")

    assert git.portkit("continue").code == 0
    assert git("ls-tree", "--name-only", "v2") == "moved"
