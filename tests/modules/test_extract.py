import os
import shutil

import pytest

from portkit import parallel
from tests.modules.helpers import (
    apply,
    changed,
    commit_on,
    extract,
    module,
    run,
    snapshot,
    upstream_clone,
)
from tests.support import Git, numbered, portkit_process


def test_a_module_per_commit_with_base_origin_and_tags(fork):
    result = extract(fork, "--tag", "xpu", "--json").json
    assert [m["name"] for m in result["modules"]] == ["tune-the-core", "add-a-device"]
    tune = module(fork, "tune-the-core")
    assert tune.base == fork.rev("vendor~2")
    assert tune.origin == (fork.rev("vendor~1"),)
    assert tune.tags == ("xpu",)
    assert tune.requires == ()
    apply(fork, "--tag", "xpu", onto="vendor~2")
    assert fork.tree("out") == fork.tree("vendor")


def test_requires_names_only_what_is_needed(fork):
    edits = {"line3": "line3 = 'vendor'"}
    for subject, line in [("Far", "line10"), ("Next door", "line4"), ("Again", "line4")]:
        edits[line] = f"{line} = {subject!r}"
        commit_on(fork, "vendor", subject, {"core.py": numbered(**edits)})
    commit_on(fork, "vendor", "Rename it", {"device.py": "NAME = 'npu'\n"})
    extract(fork)
    requires = {n: module(fork, n).requires for n in ("far", "next-door", "again", "rename-it")}
    assert requires == {
        "far": (),
        "next-door": ("tune-the-core",),
        "again": ("next-door",),
        "rename-it": ("add-a-device",),
    }
    apply(fork, "again")
    assert fork.subjects("main..out") == ["Tune the core", "Next door", "Again"]


@pytest.mark.parametrize("options", [(), ("--name", "all")])
def test_a_third_patch_leaves_the_first_two_files(fork, options):
    extract(fork, *options)
    before = snapshot(fork.path / "patches")
    extract(fork, *options)
    assert snapshot(fork.path / "patches") == before
    commit_on(fork, "vendor", "Third", {"third.py": "x = 1\n"})
    extract(fork, *options)
    after = snapshot(fork.path / "patches")
    patches = {path: data for path, data in before.items() if path.endswith(".patch")}
    assert len(patches) == 2
    assert patches.items() <= after.items()
    assert sum(path.endswith(".patch") for path in after) == 3


def test_a_module_that_differs_is_replaced_only_with_force(fork):
    extract(fork)
    manifest = fork.path / "patches/add-a-device/patch.toml"
    manifest.write_text("# mine\n" + manifest.read_text())
    before = snapshot(fork.path / "patches")
    fork.switch("vendor")
    fork.write({"device.py": "NAME = 'other'\n"})
    fork("commit", "-qa", "--amend", "--no-edit")
    assert "--force" in extract(fork, code=2).err
    assert snapshot(fork.path / "patches") == before
    extract(fork, "--force")
    assert changed(before, snapshot(fork.path / "patches")) == {"add-a-device"}
    assert manifest.read_text().startswith("# mine\n")


def test_a_pick_is_stacked_on_the_modules_it_needs(fork, tmp_path):
    extract(fork)
    pick = commit_on(fork, "vendor", "More", {"device.py": "NAME = 'npu'\n"})
    run(fork, "extract", "--pick", pick, "--onto", "main")
    assert module(fork, "more").requires == ("add-a-device",)
    clone = upstream_clone(fork, tmp_path)
    apply(clone, "more")
    assert clone.read("out", "device.py") == b"NAME = 'npu'\n"


def test_a_pull_request_is_one_module(fork):
    fork("update-ref", "refs/pull/7/head", "vendor")
    for state in ("new", "unchanged"):
        result = run(fork, "extract", "--pr", 7, "--onto", "main", "--json").json
        assert [m["state"] for m in result["modules"]] == [state]
    assert module(fork, result["modules"][0]["name"]).origin[0] == "PR 7"


def test_groups_become_named_modules(fork):
    fork.write({"groups.toml": '[[group]]\nname = "core"\ntags = ["a"]\npaths = ["core.py"]\n'})
    extract(fork, "--group", "groups.toml")
    assert module(fork, "core").tags == ("a",)
    apply(fork, onto="vendor~2")
    assert fork.tree("out") == fork.tree("vendor")


def test_an_empty_commit_is_listed(fork):
    commit_on(fork, "vendor", "Nothing", {})
    assert extract(fork, "--json").json["commits"][-1]["kind"] == "empty"


def test_a_dry_run_and_a_conflict_write_nothing(fork):
    extract(fork, "--dry-run")
    other = commit_on(fork, "main", "Other", {"core.py": numbered(line3="line3 = 0")})
    fork.switch("third", "vendor~2")
    run(fork, "extract", "--pick", "vendor~1", "--pick", other, "--onto", "third", code=3)
    assert not (fork.path / "patches").exists()


def test_the_same_bytes_under_other_settings(fork):
    commit_on(fork, "vendor", "Café 漢字", {"naïve 文.py": "a\r\n\r\nb\r\n", "blob": b"\0\1"})
    extract(fork)
    run(fork, "export", "--all", "--onto", "main", "--out", "first")
    unusual = (
        "diff.noprefix=true diff.algorithm=minimal diff.external=false color.ui=always "
        "core.abbrev=5 core.autocrlf=true core.quotepath=true core.compression=1 diff.context=9 "
        "apply.whitespace=fix format.signature=x i18n.logOutputEncoding=latin1"
    )
    for setting in unusual.split():
        fork("config", *setting.split("="))
    env = {"LC_ALL": "C", "TZ": "Pacific/Chatham", "GIT_DIFF_OPTS": "-u1"}
    for args in (
        ("extract", "--from", "vendor", "--onto", "main", "--patches", "again"),
        ("export", "--all", "--onto", "main", "--out", "second", "--patches", "again"),
    ):
        assert portkit_process(*args, cwd=fork.path, env=env).code == 0
    assert snapshot(fork.path / "again") == snapshot(fork.path / "patches")
    assert snapshot(fork.path / "second") == snapshot(fork.path / "first")
    shown = portkit_process("show", "cafe", cwd=fork.path, env=env).out
    assert "naïve 文.py" in shown
    assert "Café 漢字" in shown


@pytest.fixture(params=["sha1", "sha256"])
def awkward(request, tmp_path):
    """A vendor branch with every kind of change that a diff can hold."""
    git = Git.init(tmp_path / "repo", f"--object-format={request.param}")
    start = {name: numbered(30, line1=f"# {name}") for name in ("move", "edit", "mode", "link")}
    git.commit("Start", {**start, "a.bin": b"\0a", "b.bin": b"\0b", "dos": "a\r\nb\r\n", "d": "x"})
    git.switch("vendor", "main")
    git.commit("Binary", {"a.bin": b"\0A" * 99, "b.bin": None, "c.bin": b"\xff\0"})
    git("mv", "move", "moved b x")
    git.commit("Rename")
    git.commit("Both", {"edit": None, "edited": start["edit"] + "more"})
    git.commit("Ends", {"dos": "a\r\nB\r\nc\n", "unix": "-- \n", "empty": "", 'q"\t\n': "é"})
    (git.path / "d").unlink()
    git.write({"d/x": "y"})
    (git.path / "mode").chmod(0o755)
    (git.path / "link").unlink()
    os.symlink("mode", git.path / "link")
    git("add", "-A")
    git.commit("Types")
    for digit in "12":
        oid = digit * len(git.rev("HEAD"))
        git("update-index", "--add", "--cacheinfo", f"160000,{oid},sub")
        git.commit(f"Gitlink {digit}")
    git.switch("main")
    return git


def test_every_kind_of_change_gives_the_same_tree(awkward, tmp_path):
    extract(awkward)
    clone = upstream_clone(awkward, tmp_path)
    apply(clone)
    assert clone.tree("out") == awkward.tree("vendor")
    clone("commit", "-q", "--amend", "-m", "No base here")
    for manifest in clone.path.glob("patches/*/patch.toml"):
        manifest.write_text(manifest.read_text().replace(awkward.rev("main"), "f" * 40))
    apply(clone, branch="by-context")
    assert clone.tree("by-context") == awkward.tree("vendor")


def test_git_am_accepts_every_kind_of_change(awkward):
    extract(awkward)
    warnings = run(awkward, "export", "--all", "--onto", "main", "--out", "mails").err
    assert "--keep-cr" in warnings
    assert "quilt cannot apply the change to a.bin" in warnings
    awkward("am", "--keep-cr", *sorted(awkward.path.glob("mails/*.patch")))
    assert awkward.tree("HEAD") == awkward.tree("vendor")


def test_a_folder_survives_autocrlf(fork, tmp_path):
    commit_on(fork, "vendor", "Mixed", {"dos.txt": "a\r\nb\r\r\nc\n", "unix.txt": "a\n"})
    extract(fork)
    fork("-c", "core.autocrlf=true", "add", "patches")
    fork.commit("Keep the modules")
    clone = fork.clone(tmp_path / "clone", "--single-branch", "-c", "core.autocrlf=true")
    apply(clone, onto=fork.rev("vendor~3"))
    assert clone.tree("out") == fork.tree("vendor")


@pytest.mark.parametrize(
    "save",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\r\n", b"\n"),
        lambda data: b"\xef\xbb\xbf" + data,
    ],
)
def test_a_folder_survives_an_editor(fork, save):
    commit_on(fork, "vendor", "Mixed", {"dos.txt": "a\r\nb\r\nc\n", "unix.txt": "a\n"})
    extract(fork)
    fork.write({f"patches/{p}": save(data) for p, data in snapshot(fork.path / "patches").items()})
    apply(fork, onto="vendor~3")
    assert fork.tree("out") == fork.tree("vendor")


@pytest.mark.parametrize(
    ("first", "second", "needed"),
    [
        ({"a.py": "x = 2\n\n\ny = 1\n"}, {"a.py": "x = 2\n\n\ny = 2\n"}, False),
        ({"a.py": "x = 1\n\ny = 1\n"}, {"a.py": "x = 1\ny = 1\n"}, True),
        ({"a.py": None}, {"a.py/b": "b\n"}, True),
        ({"old/f": None}, {"old": "now a file\n"}, True),
        ({"old/f": None, "new/f": numbered()}, {"new/g": "g\n"}, True),
        ({"new/f": "f\n"}, {"new/g": "g\n"}, False),
        ({"whole": numbered(line1="x")}, {"whole": numbered(line1="x", line20="y")}, True),
    ],
)
def test_requires_follows_what_git_would_merge(git, first, second, needed):
    start = {"a.py": "x = 1\n\n\ny = 1\n", "old/f": numbered(), "whole": numbered()}
    git.commit("Start", {**start, ".gitattributes": "whole -merge\n"})
    git.switch("vendor", "main")
    git.commit("First", first)
    git("clean", "-qfd")
    git.commit("Second", second)
    git.switch("main")
    extract(git)
    assert module(git, "second").requires == ("first",) * needed
    apply(git, "second")


def test_a_shallow_clone_without_the_base_is_refused(fork, tmp_path):
    clone = fork.clone(tmp_path / "shallow", "--depth", "1", "--no-single-branch")
    error = run(clone, "extract", "--from", "origin/vendor", "--onto", "main", code=2).err
    assert "git fetch" in error
    assert not (clone.path / "patches").exists()


def test_an_old_releases_own_commits_do_not_become_modules(git):
    git.commit("Start", {"core.py": numbered()})
    git.switch("stable", "main")
    git.commit("Release 1.0", {"VERSION": "1.0\n"})
    git("tag", "v1.0")
    git.switch("vendor", "stable")
    git.commit("Tune", {"core.py": numbered(line3="line3 = 'vendor'")})
    git.switch("main")
    git.commit("Release 2.0", {"VERSION": "2.0\n"})
    assert [m["name"] for m in extract(git, "--upstream", "v*", "--json").json["modules"]] == [
        "tune"
    ]
    apply(git)
    assert git.read("out", "VERSION") == b"2.0\n"


def test_many_commits_that_are_left_out_are_counted(fork):
    fork.switch("vendor")
    for number in range(21):
        fork("commit", "-q", "--allow-empty", "-m", f"Nothing {number}")
    assert "Left out: 21 empty" in extract(fork).out


def test_several_processes_write_the_same_folder_as_one(fork, monkeypatch):
    for number in range(4, 12):
        files = {"core.py": numbered(**{f"line{number}": "x = 1"}), f"new{number}.py": "y = 2\n"}
        commit_on(fork, "vendor", f"Edit {number}", files)
    extract(fork, "--files")
    alone = snapshot(fork.path / "patches")
    shutil.rmtree(fork.path / "patches")
    monkeypatch.setattr(parallel, "_cores", lambda: 3)
    monkeypatch.setattr(parallel, "_SECONDS_WORTH_A_PROCESS", 1e-6)

    extract(fork, "--files")

    assert snapshot(fork.path / "patches") == alone
    assert len(alone) > 20
