import sys

import pytest

from tests.support import Git, numbered


def test_whitespace_faults_name_the_commit_that_wrote_each_line(check):
    found = check(
        "diff",
        {"a.txt": "upstream \n"},
        {"a.txt": "upstream \none\n \n two\n"},
        {"a.txt": "top\nupstream \none\n \n two\n \n<<<<<<< HEAD\n\n"},
        {"b.txt": "fine\n"},
    )
    assert found["places"] == [("a.txt", 4, 1), ("a.txt", 6, 2), ("a.txt", 7, 2), ("a.txt", 8, 2)]
    assert found["messages"][2:] == ["leftover conflict marker", "new blank line at EOF"]
    assert (found["result"], found["exit"]) == ("failed", 1)


def test_a_renamed_file_keeps_upstreams_faults_to_upstream(check):
    text = numbered(line2="old = 1 ")
    assert check("diff", {"a.py": text}, {"a.py": None, "b.py": text})["result"] == "passed"


@pytest.mark.parametrize("path", ["+x: 1.txt", "é 中.txt", "-rf", "two\nlines", "a:7: b"])
def test_odd_paths_and_lines_that_look_like_reports(check, path):
    found = check("diff", {}, {path: "z:9: trailing whitespace. \n"}, {path: "z:9: x \nlast "})
    assert found["places"] == [(path, 1, 2), (path, 2, 2)]


def test_crlf_is_a_fault_as_in_git_and_the_reason_gives_the_way_out(check):
    found = check("diff", {"a.bat": "a\r\n"}, {"a.bat": "a\r\nb\r\n"})
    assert found["result"] == "failed"
    assert "cr-at-eol" in found["reason"]


def test_attributes_come_from_the_checked_tree(git, tmp_path):
    git.commit("Start", {"x": "x\n"})
    git.switch("topic", "main")
    git.commit("Add", {"d/.gitattributes": "*.md -whitespace\n", "d/a.md": "a  \n", "b.md": "b \n"})
    git.switch("main")
    git.write({".gitattributes": "* -whitespace\n"})
    for repo in (git, git.clone(tmp_path / "bare", "--bare")):
        [diff, *_] = repo.portkit("check", "main..topic", "--json").json["checks"]
        assert [finding["path"] for finding in diff["findings"]] == ["b.md"]


def test_a_syntax_error_names_the_commit_that_last_brought_it(check, git):
    found = check(
        "compile",
        {"a.py": "a = 1\n"},
        {"a.py": "a = (\n"},
        {"a.py": "a = 2\n"},
        {"a.py": "a = (\n"},
        {"a.py": "b = 1\na = (\n"},
    )
    assert found["places"] == [("a.py", 2, 3)]
    assert not list(git.path.rglob("*.pyc"))


@pytest.mark.parametrize(
    "source", [b"return 1\n", b"x = 1\0\n", b"# coding: nope\n", b"x = '\xff'\n", b"(" * 5000]
)
def test_whatever_compileall_rejects_is_a_finding(check, source):
    assert check("compile", {}, {"a.py": source})["result"] == "failed"


def test_other_encodings_and_warnings_compile(check):
    files = {"a.py": b"\xef\xbb\xbfx = '\\d'\r\n", "b.py": b"# coding: latin-1\nx = '\xe9' is 1\n"}
    assert check("compile", {}, files)["result"] == "passed"


def test_upstreams_syntax_errors_are_not_the_ports(check):
    old = numbered(line5="print 'five'", line9="print 'nine'")
    found = check(
        "compile",
        {"edited.py": old, "moved.py": old + "#\n", "mended.py": old, "worse.py": old},
        {
            "edited.py": "top = 1\n" + old,
            "moved.py": None,
            "new.py": old + "#\n",
            "mended.py": numbered(line9="print 'nine'"),
            "worse.py": "def (\n" + old,
        },
    )
    assert [path for path, _, _ in found["places"]] == ["worse.py"]


def test_a_file_that_did_not_compile_at_the_base_is_not_passed(check):
    old = numbered(line5="print 'five'")
    found = check("compile", {"m.py": old}, {"m.py": old + "x = (2 +\n"})
    assert found["result"] == "unavailable"
    assert "not checked: m.py" in found["reason"]


def test_the_targets_interpreter_is_used(check, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\ntouch "{tmp_path}/ran"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    found = check(
        "compile", {}, {"a.py": "é = (\n"}, {"b.py": "b = 1\n"}, settings='python = "../python"'
    )
    assert found["places"] == [("a.py", 1, 1)]
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("python", ["no-such-python", "true"])
def test_an_unusable_interpreter_is_not_a_pass(check, python):
    found = check("compile", {}, {"a.py": "a = 1\n"}, settings=f'python = "{python}"')
    assert found["result"] == "unavailable"
    assert python in found["reason"]


def test_a_fault_from_a_merged_branch_names_its_own_commit(git):
    base = git.commit("Start", {"a.py": "a = 1\n"})
    git.switch("side", "main")
    culprit = git.commit("Break", {"a.py": "a = (\n", "b.py": "b = gone \n"})
    git.switch("main")
    git.commit("Other", {"c.py": "c = 1\n"})
    git("merge", "--no-edit", "side")
    checks = git.portkit("check", f"{base}..", "--json").json["checks"]
    assert [[f["commit"] for f in check["findings"]] for check in checks] == [[culprit]] * 3 + [[]]


def test_a_base_that_has_moved_on_is_measured_from_the_fork_point(fork):
    done = fork.portkit("check", "main..vendor", "--json")
    assert (done.code, done.json["status"]) == (0, "ok")
    assert done.json["onto"] == fork.rev("main~")
    assert [check["result"] for check in done.json["checks"]] == ["passed"] * 4
    assert "Checked 2 commits" in fork.portkit("check", "main...vendor").out


@pytest.mark.parametrize(
    ("args", "settings", "said"),
    [
        (["main"], "", "not a range"),
        (["nope..main"], "", "'nope' is not a branch"),
        (["--", "--all..main"], "", "'--all' is not a branch"),
        (["vendor..vendor~"], "", "did you mean"),
        (["main..vendor", "--only", "nmes"], "", "'nmes'"),
        (["main..vendor"], 'skip_checks = ["nmes"]', "'nmes'"),
        (["main..vendor"], '[[checks]]\nname = "diff"\ncommand = "true"', "already a check"),
    ],
)
def test_bad_input_exits_2(fork, args, settings, said):
    fork.write({"portkit.toml": settings})
    done = fork.portkit("check", *args)
    assert done.code == 2
    assert said in done.text


def test_sha256_repositories(tmp_path):
    git = Git.init(tmp_path / "repo", "--object-format=sha256")
    base = git.commit("Start", {"a.py": "a = 1\n"})
    culprit = git.commit("Break", {"a.py": "a = gone \n"})
    git.commit("More", {"a.py": "a = gone \nb = 2\n"})
    diff, _, names, _ = git.portkit("check", f"{base}..", "--json").json["checks"]
    assert [f["commit"] for f in diff["findings"] + names["findings"]] == [culprit] * 2


def test_a_blob_that_cannot_be_read_makes_checks_unavailable(fork):
    blob = fork.rev("vendor:device.py")
    (fork.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    checks = fork.portkit("check", "main..vendor", "--json").json["checks"]
    assert [check["result"] for check in checks] == ["unavailable"] * 4
    assert all(blob in check["reason"] for check in checks)


@pytest.mark.parametrize(
    ("source", "advice"),
    [("x = 1 \n", "a port with --fix-whitespace"), ('x = """ \n"""\n', "--fix-whitespace leaves")],
)
def test_trailing_whitespace_is_told_with_whether_the_flag_would_remove_it(check, source, advice):
    assert check("diff", {}, {"a.py": source})["reason"].startswith(advice)


def test_a_range_large_enough_for_a_second_process_gives_the_same_findings(git):
    git.commit("Start", {"a.py": "x = 1\n"})
    git.commit("Large", {"a.py": "# é\n" * 60_000 + "return\n", "b.py": "y = 2\n"})
    together, alone = (
        git.portkit("check", "HEAD~..", "--json", *only).json["checks"]
        for only in ([], ["--only=compile"])
    )
    assert [check["name"] for check in together] == ["diff", "compile", "names", "interfaces"]
    assert together[1] == alone[0]
    assert [(f["path"], f["line"]) for f in alone[0]["findings"]] == [("a.py", 60_001)]


def test_each_line_is_blamed_across_other_commits_a_rename_and_a_new_start(check):
    body = "".join(f"line {n}\n" for n in range(20))
    found = check(
        "diff",
        {"a.txt": body, "again.txt": "first\n"},
        {"a.txt": body + "one \n", "again.txt": "first\nsame \n"},
        {"again.txt": None},
        {"a.txt": None, "b.txt": body + "one \ntwo \n"},
        {"other.txt": "other\n"},
        {"again.txt": "first\nsame \n"},
        {"b.txt": body + "one \ntwo \nthree \n", "again.txt": "first\nsame \nmore \n"},
        {"other.txt": "more\n"},
    )
    assert found["places"] == [
        *(("again.txt", 2, 5), ("again.txt", 3, 6)),
        *(("b.txt", 21, 1), ("b.txt", 22, 3), ("b.txt", 23, 6)),
    ]
