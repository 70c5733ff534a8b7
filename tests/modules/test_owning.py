"""Modules that a person can read and keep: messages, stored files, exports and commit ids."""

import base64
import random
import re
import sys

import pytest

from portkit.modules.patch_file import render_mail
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.mail import Mail, parse_patch
from tests.modules.helpers import apply, commit_on, extract, refresh, run, snapshot
from tests.support import Git, numbered

FROM_GITHUB = "Tune it (#7)\n\n" + "A line from the web form.\r\n" * 40
NEW_FILES = {
    "pkg/npu.py": "NAME = 'npu'\n",
    "pkg/npu/__init__.py": "",
    "pkg/logo.bin": b"\0\r\n\1",
    "pkg/last line.txt": "no line end",
}


@pytest.fixture
def git(tmp_path):
    git = Git.init(tmp_path / "repo")
    git.commit("Start", {"pkg/core.py": numbered(), "pkg/__init__.py": "", "z.py": numbered()})
    git("branch", "vendor")
    return git


def test_a_message_with_carriage_returns_costs_one_short_header():
    data = render_mail(Mail(FROM_GITHUB, None, None, []))
    assert b'\nX-Portkit-Spacing: {"3-42": "\\r\\n"}\n\nA line from the web form.\n' in data


def test_any_white_space_in_a_message_reads_back_exactly():
    pieces = ["word", "é", "\udcff", " ", "\t", "\r", "\n", "\n", "\r\n", "\x0c", "\u2028", "---"]
    generator = random.Random(14)
    for _ in range(2000):
        message = "".join(generator.choices(pieces, k=generator.randrange(14)))
        assert parse_patch(render_mail(Mail(message, None, None, [])), "")[0].message == message


@pytest.mark.parametrize("header", [b"{", b"[]", b'{"x": "\\n"}', b'{"1": 2}'])
def test_a_damaged_spacing_header_is_named(header):
    data = re.sub(rb"\{.*\}", lambda _: header, render_mail(Mail(FROM_GITHUB, None, None, [])))
    with pytest.raises(PatchError, match="header is damaged"):
        parse_patch(data, "")


def test_a_patch_in_the_old_encoding_keeps_its_bytes_while_its_neighbour_changes(git):
    commit_on(git, "vendor", "Tune it", {"pkg/core.py": numbered(line3="a = 1")})
    git.switch("vendor")
    git("commit", "-q", "--amend", "--cleanup=verbatim", "-F-", input=FROM_GITHUB)
    git.switch("main")
    extract(git, "--name", "tune")
    (path,) = (git.path / "patches/tune").glob("*.patch")
    packed = b"X-Portkit-Message:\n " + base64.b64encode(FROM_GITHUB.encode())
    path.write_bytes(old := re.sub(rb"X-Portkit-Spacing.*", packed, path.read_bytes()))
    apply(git)
    commit_on(git, "out", "More\n\nPortkit-Module: tune", {"z.py": numbered(line3="b = 1")})
    refresh(git)
    assert path.read_bytes() == old


class TestFiles:
    @pytest.fixture(autouse=True)
    def vendor(self, git, monkeypatch):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", "1800000000")
        git.switch("vendor")
        git.write({"pkg/run.sh": "echo\n"})
        (git.path / "pkg/run.sh").chmod(0o755)
        git("add", ".")
        inline = {"pkg/.gitignore": "*.py\n", "pkg/run.bat": "echo\r\n"}
        git.commit("Add the NPU", {**NEW_FILES, **inline, "pkg/core.py": numbered(line3="a = 1")})
        git.commit("Only a file", {"pkg/more.py": "MORE = 1\n"})
        git.switch("main")

    def test_new_files_are_files_except_those_that_git_would_obey_or_convert(self, git):
        extract(git, "--files")
        stored = snapshot(git.path / "patches/add-the-npu/files")
        assert set(stored) == {*NEW_FILES, "pkg/run.sh"}

    def test_the_commits_are_the_same_as_without_the_flag(self, git):
        extract(git)
        apply(git, branch="inline")
        extract(git, "--files")
        apply(git)
        assert (git.path / "patches/only-a-file/files/pkg/more.py").exists()
        assert git.rev("out") == git.rev("inline")

    def test_extracting_again_changes_nothing(self, git):
        extract(git, "--files")
        states = {module["state"] for module in extract(git, "--files", "--json").json["modules"]}
        assert states == {"unchanged"}

    def test_refresh_edits_the_file_and_leaves_the_patch(self, git):
        extract(git, "--files")
        (patch,) = (git.path / "patches/add-the-npu").glob("*.patch")
        before = patch.read_bytes()
        apply(git)
        commit_on(git, "out", "fixup! Add the NPU", {"pkg/npu.py": "NAME = 'xpu'\n"})
        refresh(git)
        assert (patch.parent / "files/pkg/npu.py").read_text() == "NAME = 'xpu'\n"
        assert patch.read_bytes() == before

    def test_refresh_removes_a_file_that_the_branch_deleted(self, git):
        extract(git, "--files")
        apply(git)
        commit_on(git, "out", "fixup! Add the NPU", {"pkg/npu/__init__.py": None})
        refresh(git)
        assert not (git.path / "patches/add-the-npu/files/pkg/npu").exists()

    def test_a_lost_file_is_an_error(self, git):
        extract(git, "--files")
        git.write({"patches/only-a-file/files/pkg/more.py": None})
        assert "no regular file files/pkg/more.py" in apply(git, code=2).err

    def test_an_edit_to_the_file_reaches_run_time(self, git, tmp_path, monkeypatch):
        monkeypatch.setenv("PORTKIT_CACHE", str(tmp_path / "cache"))
        extract(git, "--files")
        for value in (1, 2):
            git.write({"patches/only-a-file/files/pkg/more.py": f"MORE = {value}\n"})
            script = f"from pkg.more import MORE; assert MORE == {value}"
            run(
                git,
                "run",
                "only-a-file",
                "--patches",
                "patches",
                "--",
                sys.executable,
                "-c",
                script,
            )


def test_an_export_for_upstream_says_nothing_of_portkit(git):
    message = "Tune it\n\nWhy.\n\nSigned-off-by: V <v@example.com>"
    commit_on(git, "vendor", message, {"pkg/core.py": numbered(line3="a = 1")})
    extract(git, "--consolidate")
    run(git, "export", "--all", "--onto", "main", "--out", "out", "--no-trailers")
    assert b"portkit" not in (git.path / "out/0001-tune-it.patch").read_bytes().lower()
    git("am", "out/0001-tune-it.patch")
    assert git("log", "-1", "--format=%B") == f"{message}\n"


def test_source_date_epoch_dates_the_commits(git, monkeypatch):
    commit_on(git, "vendor", "Tune it", {"pkg/core.py": numbered(line3="a = 1")})
    extract(git)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    apply(git)
    assert git("log", "-1", "--date=raw", "--format=%cd", "out") == "86400 +0000"


def test_a_source_date_epoch_that_is_no_time_is_refused(git, monkeypatch):
    commit_on(git, "vendor", "Tune it", {"pkg/core.py": numbered(line3="a = 1")})
    extract(git)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "yesterday")
    assert "SOURCE_DATE_EPOCH" in apply(git, code=2).err


class TestMove:
    @pytest.fixture(autouse=True)
    def moved(self, git):
        commit_on(git, "vendor", "Tune it", {"pkg/core.py": numbered(line3="a = 1")})
        commit_on(git, "vendor", "Tune z", {"z.py": numbered(line3="b = 1")})
        extract(git)
        apply(git, branch="old")
        git.commit("Picked\n\nPortkit-Module: taken-long-ago", {"taken.py": "a = 1\n"})
        git.commit("Upstream moves on", {"pkg/core.py": numbered(line18="c = 1")})
        apply(git)

    def test_range_diff_shows_untouched_modules_as_unchanged(self, git):
        rows = git("range-diff", "-s", "old~2..old", "main..out").splitlines()
        assert [row.split()[2] for row in rows] == ["=", "="]

    def test_the_base_is_still_known_after_a_rebase_rewrote_every_commit(self, git):
        first, second = git("rev-list", "--reverse", "main..out").split()
        git("switch", "-qC", "out", "main")
        git("cherry-pick", second, first)
        git.switch("main")
        answer = refresh(git, "--json").json
        assert (answer["base"], answer["warnings"]) == (git.rev("main"), [])
