import os
import shutil
import subprocess

import pytest
from click.shell_completion import ShellComplete

from portkit.cli.main import portkit as command_line
from portkit_runtime._format.series import load_folder
from tests.modules.helpers import (
    RULE,
    add_module,
    apply,
    commit_on,
    extract,
    module,
    run,
    snapshot,
)
from tests.support import portkit, portkit_process

needs_quilt = pytest.mark.skipif(not shutil.which("quilt"), reason="quilt is not installed")
LEDGER = """\
tags = ["xpu"]
reason = "a | b [npu] \\u001b[31m"
status = "Submitted [PR 7]"
links = ["https://example.com/pull/7"]
drop_when = "7 is merged"
"""


def test_list_is_the_ledger(git):
    add_module(git, "m", LEDGER)
    for options in ((), ("--markdown",)):
        text = run(git, "list", *options).out
        assert "\x1b" not in text
        for words in ("xpu", "Submitted", "https://example.com/pull/7", "7 is merged"):
            assert words in text
    assert len({line.replace("\\|", "").count("|") for line in text.splitlines()}) == 1
    assert run(git, "list", "--json").json["modules"][0]["status"] == "Submitted [PR 7]"


def test_a_tag_falls_back_to_the_bundled_modules_only_if_none_match(git):
    def names():
        return [m["name"] for m in run(git, "list", "--tag", "kunlun", "--json").json["modules"]]

    add_module(git, "other")
    assert "kunlun-xpuml" in names()
    add_module(git, "mine", 'tags = ["kunlun"]')
    assert names() == ["mine"]


def test_show_does_not_present_reference_logic_as_support(git):
    add_module(git, "part", 'reference = ["slicing"]', {"hooks.py": ""})
    add_module(git, "whole", "reference_only = true", {"hooks.py": ""})
    assert "slicing (reference logic; nothing calls it)" in run(git, "show", "part").out
    assert "adds no support" in run(git, "show", "whole").out
    assert "reference only" in run(git, "list", "whole").out


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"m/x.patch": "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n"}, "x.patch"),
        ({"m/hooks.py": "", "m/files/x": ""}, "runtime"),
        ({"m/patch.toml": "format = 1\nsummary = 'x'\n" + RULE.replace("new($A", "new($B")}, "$B"),
        ({"m/patch.toml": "format = 1\nsummary = 'é'".encode("utf-16")}, "Save it as UTF-8"),
        ({"m/patch.toml": "format = 1\nsummary = 'é'".encode("latin-1")}, "line 2"),
        ({"series": "m\nm\n"}, "twice"),
        ({"series": "../m\n"}, "series"),
        ({"lost/1.patch": ""}, "lost/patch.toml"),
    ],
)
def test_check_names_what_is_malformed(git, files, named):
    add_module(git, "m")
    run(git, "list", "--check")
    git.write({f"patches/{path}": data for path, data in files.items()})
    assert named in run(git, "list", "--check", code=2).err


def test_new_needs_no_repository_and_never_overwrites(tmp_path):
    assert portkit("new", "m", "--tag", "x", "--summary", 'Say "é"', cwd=tmp_path).code == 0
    assert [(m.summary, m.tags) for m in load_folder(tmp_path / "patches")] == [('Say "é"', ("x",))]
    before = snapshot(tmp_path)
    for args in (["m"], ["../m"], ["series"], ["n", "--package", "a-b"], []):
        assert portkit("new", *args, cwd=tmp_path).code == 2
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", [(), ("whole",)])
def test_new_adopts_a_quilt_series(git, name):
    git.commit("Start", {"src/a.txt": "1\n"})
    git.write(
        {
            "q/series": "# comment\nsub/one.diff\n\ntwo -p0  # why\nthree.patch -p2\n",
            "q/sub/one.diff": "First\n\n--- p.o/src/a.txt\n+++ p/src/a.txt\n@@ -1 +1 @@\n-1\n+2\n",
            "q/two": "--- /dev/null\n+++ src/b.txt\n@@ -0,0 +1 @@\n+b\n",
            "q/three.patch": "--- x/y/src/a.txt\n+++ x/z/src/a.txt\n@@ -1 +1 @@\n-2\n+3\n",
        }
    )
    run(git, "new", *name, "--from-series", "q/series")
    apply(git)
    assert git.read("out", "src/a.txt") == b"3\n"
    assert git.read("out", "src/b.txt") == b"b\n"
    assert git.subjects("main..out")[0] == "First"


def test_drop_keeps_requirements_sound_and_a_copy(git):
    add_module(git, "a")
    add_module(git, "b", 'requires = ["a"]', {"hooks.py": "unsaved = 1\n"})
    add_module(git, "c", 'requires = [\n  "b",\n]  # why\n')
    git.write({"patches/series": "# order\r\na\r\nb\r\nc\r\n"})
    before = snapshot(git.path / "patches")
    assert "required by c" in run(git, "drop", "b", code=2).err
    run(git, "drop", "a", "b", "c", "../patches", code=2)
    assert snapshot(git.path / "patches") == before
    copy = run(git, "drop", "b", "--force", "--json").json["backups"]
    assert snapshot(copy)["b/hooks.py"] == b"unsaved = 1\n"
    assert module(git, "c").requires == ("a",)
    assert (git.path / "patches/series").read_bytes() == b"# order\r\na\r\nc\r\n"


def test_init_never_overwrites(git):
    assert "portkit.toml" in run(git, "init", "--patches", "mine", "--json").json["written"]
    run(git, "new", "m")
    assert module(git, "m", "mine").name == "m"
    assert run(git, "init", "--json").json["written"] == []


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("apply fl", "flash"),
        ("apply --tag xp", "xpu"),
        ("export --without fl", "flaky flash"),
        ("drop ", "broken flash"),
        ("show --patches other e", "elsewhere"),
        ("-C sub forecast --tag xp", "xpu"),
        ("run --patches patches --tag xp", "xpu"),
        ("verify --patches patches fl", "flash"),
        ("test fl", "flash"),
        ("--config other.toml apply e", "elsewhere"),
        ("apply --patches absent fl", ""),
    ],
)
def test_completion(git, monkeypatch, words, offered):
    add_module(git, "flash", 'tags = ["xpu", "flaky"]')
    add_module(git, "broken", "= =")
    add_module(git, "elsewhere", folder="other")
    git.write({"sub/file": "", "other.toml": 'patches = "other"\n'})
    monkeypatch.chdir(git.path)
    *before, last = words.split(" ")
    found = ShellComplete(command_line, {}, "portkit", "").get_completions(before, last)
    assert [item.value for item in found] == offered.split()


def test_completion_reaches_the_shell(git):
    add_module(git, "flash")
    env = {"_PORTKIT_COMPLETE": "bash_complete", "COMP_WORDS": "portkit show fl", "COMP_CWORD": "2"}
    assert portkit_process(cwd=git.path, env=env).out.split() == ["plain,flash"]


def export(git, *args, code=0):
    return run(git, "export", *(args or ["--all"]), "--onto", "main", "--out", "mails", code=code)


def test_git_am_does_not_apply_a_quoted_diff(fork):
    quote = "diff --git a/q b/q\nnew file mode 100644\n--- /dev/null\n+++ b/q\n@@ -0,0 +1 @@\n+q\n"
    message = f"[NPU][Bugfix] x\n\nFrom: Other <o@example.com>\n---\n{quote}\nEnd\n"
    commit_on(fork, "vendor", message, {"x.txt": "x\n"})
    extract(fork)
    apply(fork)
    assert fork("log", "-1", "--format=%B", "out").startswith(message)
    warnings = export(fork).err
    assert "git am -k" in warnings
    assert "quoted diff" in warnings
    fork("am", "-k", *sorted(fork.path.glob("mails/*.patch")))
    assert fork.tree("HEAD") == fork.tree("out")
    assert fork("log", "-1", "--format=%an %s") == "Vendor [NPU][Bugfix] x"


@needs_quilt
def test_quilt_accepts_an_export(fork):
    commit_on(fork, "vendor", "Spaces", {"a b/é.txt": "no end", "util.py": None})
    extract(fork)
    apply(fork)
    assert export(fork).err == ""
    env = {**os.environ, "QUILT_PATCHES": "mails"}
    subprocess.run(["quilt", "--quiltrc", "-", "push", "-a"], cwd=fork.path, env=env, check=True)
    fork("add", "-A", "--", ".", ":!.pc", ":!mails", ":!patches")
    assert fork("write-tree") == fork.tree("out")


def test_export_replaces_only_its_own_files(fork):
    extract(fork)
    export(fork)
    fork.write({"mails/notes.txt": ""})
    export(fork, "add-a-device")
    assert set(snapshot(fork.path / "mails")) == {"0001-add-a-device.patch", "notes.txt", "series"}
    fork.write({"mails/series": "theirs.patch\n"})
    export(fork, code=2)


@pytest.mark.parametrize("author", ["", 'author = "Vendor <vendor@example.com>"\n'])
def test_a_rule_exports_as_an_undated_diff(git, author):
    git.commit("Start", {"a.py": "old(1)\n"})
    add_module(git, "m", author + RULE)
    export(git)
    assert b"Date:" not in (git.path / "mails/0001-about-m.patch").read_bytes()
    git("am", git.path / "mails/0001-about-m.patch")
    apply(git, onto="main~")
    assert git.tree("HEAD") == git.tree("out")
    git("fsck", "--strict")


def test_an_export_cannot_go_into_the_patches_folder(fork):
    extract(fork)
    run(fork, "export", "--all", "--onto", "main", "--out", "patches/outgoing", code=2)
    run(fork, "list", "--check")


@pytest.mark.parametrize("name", ["FLASH", "series", "pin"])
def test_new_refuses_a_name_that_would_clash(git, name):
    add_module(git, "flash")
    assert "reserved" in run(git, "new", name, code=2).err


def test_init_names_the_steps_that_are_left(git):
    assert "portkit extract" in run(git, "init").out
    add_module(git, "m")
    said = run(git, "init", "--ci", "github", "--upstream-url", "/up.git", "--wheel").out
    assert "portkit extract" not in said
    assert "cannot reach a local path" in said
    assert "pip wheel --no-deps ./vendor-patches" in said
