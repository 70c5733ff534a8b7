"""What the terminal says at the points where a first-time user needs to be told."""

import sys

import pytest

from tests.support import portkit

PORT = "port", "--from", "vendor", "--onto", "main", "--branch", "v2"


def test_a_stop_says_who_deleted_a_file(git):
    git.commit("Start", {"a.py": "a = 1\n", "b.py": "b = 1\n"})
    git.switch("vendor", "main")
    git.commit("Ours", {"a.py": None, "b.py": "b = 2\n"})
    git.switch("main")
    git.commit("Theirs", {"a.py": "a = 2\n", "b.py": None})

    said = git.portkit(*PORT).out

    assert "you deleted a.py, and upstream edited it" in said
    assert "upstream deleted b.py, and you edited it" in said
    assert "HEAD" not in said


def test_markers_that_remain_point_to_take(fork):
    fork.commit("Upstream's device", {"device.py": "NAME = 'gpu'\n"})
    fork.portkit(*PORT)

    assert "portkit take" in fork.portkit("continue").err


def test_scan_names_a_few_conflicted_files_and_its_json_all(git):
    git.commit("Start", {"README": "\n"})
    git.switch("vendor", "main")
    git.commit("Ours", dict.fromkeys("abcde", "ours\n"))
    git.switch("main")
    git.commit("Theirs", dict.fromkeys("abcde", "theirs\n"))
    scan = "scan", "--from", "vendor", "--onto", "main"

    assert "(conflicts in a, b, c and 2 more)" in git.portkit(*scan).out
    assert git.portkit(*scan, "--json").json["commits"][0]["notes"] == [
        "conflicts in a, b, c, d, e"
    ]


def test_a_commit_that_is_no_merge_points_to_the_latest_one(fork):
    fork("merge", "-q", "--no-edit", "vendor")
    merge = fork.rev("HEAD")
    fork.commit("Later", {"later.txt": "\n"})

    assert merge[:10] in fork.portkit("check", "--merge", "HEAD").err


def test_a_merge_gets_no_advice_about_porting(fork):
    fork("merge", "-q", "--no-commit", "vendor")
    fork.commit("Merge", {"new.py": "x = 1 \n"})

    said = fork.portkit("check", "--merge", "HEAD", "--only", "diff").out

    assert "new.py:1: trailing whitespace" in said
    assert "--fix-whitespace" not in said
    assert "Checked the merge HEAD." in said


def test_waived_findings_are_counted_once(fork):
    fork.commit("Use it", {"new.py": "print(given)\n"})
    fork.write({"portkit.toml": '[[waivers]]\npath = "new.py"\nreason = "it is injected"\n'})

    said = fork.portkit("check", "HEAD^..HEAD", "--only", "names").out

    assert "names  passed  (1 waived: it is injected)\n" in said


@pytest.mark.parametrize("command", [["list"], ["show", "tune-the-core"]])
def test_a_module_of_patches_is_also_an_overlay(fork, command):
    fork.portkit("extract", "--from", "vendor", "--onto", "main")

    assert "commits, overlay" in fork.portkit(*command).out


@pytest.mark.parametrize("has_folder", [True, False])
def test_run_says_when_it_takes_bundled_modules_beside_a_folder(tmp_path, has_folder):
    if has_folder:
        (tmp_path / "patches").mkdir()

    done = portkit("run", "--tag", "kunlun", "--", sys.executable, "-c", "", cwd=tmp_path)

    assert done.code == 0
    assert ("add `--patches patches`" in done.err) == has_folder


def test_a_mistyped_folder_is_not_taken_for_a_ref(fork):
    done = fork.portkit("audit", "core.py", "--onto", "../nowhere")

    assert (done.code, "is no file or folder" in done.err) == (2, True)
