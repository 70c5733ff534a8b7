import shlex
from pathlib import Path

import pytest

from tests.modules.helpers import (
    RULE,
    add_module,
    apply,
    commit_on,
    extract,
    refresh,
    resolve,
    run,
    snapshot,
    upstream_clone,
)
from tests.support import Git, numbered

BLOCK = "try:\n    a()\n    b()\n    c()\n    {}()\n    e()\n    f()\n    g()\nfinally:\n    z()\n"


def added(git, name, manifest=""):
    add_module(git, name, manifest, {f"files/{name}.txt": name})


def history_less(git, tmp_path, files):
    """A repository with the patches, but none of the commits that they were made on."""
    other = Git.init(tmp_path / "other")
    other.commit("Import", files)
    other.write({f"patches/{p}": data for p, data in snapshot(git.path / "patches").items()})
    return other


@pytest.mark.parametrize(
    ("selection", "names"),
    [
        (["a", "b"], "ba"),
        (["--tag", "x"], "bac"),
        (["--all"], "bacd"),
        (["--without", "y"], "ba"),
        (["--tag", "x", "--without", "c"], "b"),
    ],
)
def test_selection_keeps_series_order_and_brings_requirements(fork, selection, names):
    added(fork, "a")
    added(fork, "b", 'tags = ["x"]')
    added(fork, "c", 'tags = ["x", "y"]\nrequires = ["a"]')
    added(fork, "d", 'tags = ["y"]')
    fork.write({"patches/series": "\ufeff# order\r\nb\r\n\r\nc  # needs a\r\na\r\n"})
    apply(fork, *selection)
    assert fork.subjects("main..out") == [f"About {name}" for name in names]


def test_commits_name_their_module_and_can_be_picked(fork):
    extract(fork)
    apply(fork)
    trailer = fork("log", "-1", "--format=%(trailers:key=Portkit-Module,valueonly)", "out")
    assert trailer.strip() == "add-a-device"
    fork("cherry-pick", "main..out")
    assert fork.tree("HEAD") == fork.tree("out")


def test_a_stacked_module_merges_three_way_in_a_fresh_clone(fork, tmp_path):
    both = numbered(line3="line3 = 'vendor'", line13="line13 = 'second'")
    commit_on(fork, "vendor", "Second", {"core.py": both})
    extract(fork)
    clone = upstream_clone(fork, tmp_path)
    apply(clone, "second")
    expected = numbered(line13="line13 = 'second'", line15="line15 = 'upstream'")
    assert clone.read("out", "core.py").decode() == expected


def test_without_the_base_context_must_be_exact(fork, tmp_path):
    extract(fork)
    other = history_less(fork, tmp_path, {"core.py": "# moved\n\n" + numbered()})
    apply(other)
    assert other.read("out", "core.py").decode() == "# moved\n\n" + numbered(
        line3="line3 = 'vendor'"
    )
    other.commit("Near", {"core.py": numbered(line6="line6 = 0")})
    conflict = apply(other, "--all", "--json", branch="two", code=3).json["conflict"]
    assert conflict["files"] == ["core.py"]
    assert "<<<<<<< " in Path(conflict["worktree"], "core.py").read_text()
    resolve(other, {"core.py": numbered(line3="line3 = 'vendor'", line6="line6 = 0")})
    assert other.subjects("main..two") == ["Tune the core", "Add a device"]


def test_the_right_one_of_identical_blocks_is_edited(git, tmp_path):
    same, edited = BLOCK.format("d"), BLOCK.format("vendor")
    git.commit("Start", {"a.py": f"x = 1\n{same}y = 1\n{same}z = 1\n"})
    git.switch("vendor", "main")
    git.commit("Edit", {"a.py": f"x = 1\n{same}y = 1\n{edited}z = 1\n"})
    git.switch("main")
    extract(git)
    before = snapshot(git.path / "patches")
    shifted = f"w = 1\n{same}x = 1\n{same}y = 1\n{{}}z = 1\n"
    git.commit("Shift", {"a.py": shifted.format(same)})
    for repo in (git, history_less(git, tmp_path, {"a.py": shifted.format(same)})):
        apply(repo)
        assert repo.read("out", "a.py").decode() == shifted.format(edited)
    refresh(git)
    assert snapshot(git.path / "patches") == before
    run(git, "export", "--all", "--onto", "main", "--out", "mails")
    git("am", git.path / "mails/0001-edit.patch")
    assert git.tree("HEAD") == git.tree("out")


def test_a_file_added_in_a_folder_that_upstream_moved_is_reported(git):
    git.commit("Start", {"old/a.py": numbered()})
    git.switch("vendor", "main")
    git.commit("Add", {"old/b.py": "b = 1\n"})
    git.switch("main")
    extract(git)
    git("mv", "old", "new")
    git.commit("Move")
    assert apply(git, "add", "--json", "--dry-run", code=3).json["conflict"]["files"] == [
        "new/b.py"
    ]
    add_module(git, "whole", f'base = "{git.rev("main~")}"', {"files/old/c.py": "c = 1\n"})
    assert "moved or removed the folder old" in apply(git, "whole", code=3).out


def test_a_module_that_upstream_took_is_listed_with_the_drop_command(fork):
    commit_on(fork, "vendor", "More", {"device.py": "NAME = 'npu'\n"})
    extract(fork)
    fork.commit("Take it", {"device.py": "NAME = 'xpu'\n"})
    line = next(line for line in apply(fork).out.split("\n") if "portkit drop" in line)
    run(fork, *shlex.split(line.partition("portkit ")[2]))
    apply(fork, branch="after")
    assert fork.tree("after") == fork.tree("out")


@pytest.mark.parametrize("options", [(), ("--name", "both")])
@pytest.mark.parametrize("has_base", [True, False])
def test_two_commits_that_upstream_squashed_are_both_upstream(fork, tmp_path, options, has_base):
    final = {"core.py": numbered(line3="line3 = 'final'"), "device.py": "NAME = 'xpu'\n"}
    commit_on(fork, "vendor", "Tune again", final)
    extract(fork, *options)
    fork.commit("Squash", final)
    repo = fork if has_base else history_less(fork, tmp_path, final)
    commits = apply(repo, "--all", "--json").json["commits"]
    assert [commit["kind"] for commit in commits] == ["upstream"] * 3


def test_rules_and_added_files_make_one_commit_and_then_are_upstream(git):
    git.commit("Start", {"a.py": "old(1)\n"})
    add_module(git, "m", RULE, {"files/bin/tool": "#!/bin/sh\n", "files/empty": ""})
    (git.path / "patches/m/files/bin/tool").chmod(0o755)
    apply(git)
    assert git.subjects("main..out") == ["About m"]
    assert git.read("out", "a.py") == b"new(1)\n"
    assert git("ls-tree", "out", "bin/tool").startswith("100755")
    git("merge", "-q", "--squash", "out")
    git.commit("Take it")
    assert apply(git, "m", "--json", branch="two").json["commits"][0]["kind"] == "upstream"


def test_a_wrong_count_is_a_conflict_that_shows_the_matches(git):
    git.commit("Start", {"a.py": "old(1)\n", "b.py": "\nold(2)\n"})
    add_module(git, "m", RULE)
    assert "a.py:1, b.py:2" in apply(git, code=3).out
    assert not git.has("out")


def test_an_added_file_never_overwrites_upstreams(fork):
    add_module(fork, "m", files={"files/util.py": "mine\n"})
    assert apply(fork, "m", "--json", code=3).json["conflict"]["files"] == ["util.py"]


def test_hooks_make_no_commit_and_are_never_run(fork):
    add_module(fork, "m", files={"hooks.py": "open('ran', 'w')\n"})
    result = run(fork, "apply", "m", "--onto", "main", "--branch", "out", "--json").json
    assert [(c["module"], c["ported"]) for c in result["commits"]] == [("m", None)]
    for command in (["list"], ["list", "--check"], ["show", "m"]):
        run(fork, *command)
    assert not list(fork.path.rglob("ran"))


def test_a_tag_passes_over_a_module_for_another_package(fork):
    fork.commit("Package", {"src/here/__init__.py": ""})
    added(fork, "a", 'tags = ["x"]\npackage = "here"')
    added(fork, "b", 'tags = ["x"]\npackage = "elsewhere"')
    assert "not applicable" in apply(fork, "--tag", "x").out
    assert fork.subjects("main..out") == ["About a"]


@pytest.mark.parametrize("root", ["src", "python", "lib"])
def test_a_tag_finds_a_namespace_package_in_every_source_root(fork, root):
    fork.commit("Package", {f"{root}/here/ops.py": ""})
    added(fork, "a", 'tags = ["x"]\npackage = "here"')
    apply(fork, "--tag", "x")
    assert fork.subjects("main..out") == ["About a"]


def test_patches_from_git_and_diff_can_be_dropped_in(fork):
    quote = fork("show", "--format=", "vendor~1").replace("vendor", "quoted")
    message = f"[NPU][Bugfix] Café\n\nBefore\n---\nAfter\n\n{quote}\n\nEnd\n"
    fork.switch("vendor")
    fork.commit(message, {"x.bin": bytes(range(256)) * 9}, author="Véndor, A. <v@example.com>")
    fork.commit("Delta", {"x.bin": bytes(range(256)) * 9 + b"!"})
    fork.switch("main")
    mailbox = fork("format-patch", "--stdout", "--no-signature", "main..vendor") + "\n"
    plain = (
        "--- util.py.orig\t2020-01-01\n+++ util.py\t2020-01-02\n@@ -5 +5 @@\n-line5 = 5\n+z = 5\n"
    )
    add_module(fork, "m", files={"1.patch": mailbox, "2.diff": plain})
    apply(fork)
    assert fork("diff", "--name-only", "vendor", "out").split() == ["core.py", "util.py"]
    assert b"quoted" not in fork.read("out", "core.py")
    form = "--format=%an %ae %ad%n%B"
    assert fork("log", "-1", form, "out~2").startswith(fork("log", "-1", form, "vendor~1"))


def creation(path):
    return f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"  # noqa: E501


@pytest.mark.parametrize(
    "patch",
    [
        *map(creation, ["../x", ".git/x", "a/.GIT/x", "link/x"]),
        "--- /dev/null\n+++ /abs/x\n@@ -0,0 +1 @@\n+x\n",
        creation("x")[:-3],
        "just words\n",
    ],
)
def test_a_bad_patch_is_refused_with_nothing_written(fork, patch):
    (fork.path / "link").symlink_to("elsewhere")
    fork("add", "link")
    fork.commit("Link")
    add_module(fork, "m", files={"bad.patch": patch})
    assert "bad.patch" in apply(fork, code=2).err
    assert not fork.has("out")


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ('requires = ["b"]', "cycle: a -> b -> a"),
        ('conflicts = ["b"]', "a conflicts with b"),
        ('requires = ["bb"]', "Did you mean 'b'"),
        ('tag = ["x"]', "Did you mean 'tags'"),
        ('patches = ["../x.patch"]', "not in the module's folder"),
        ('status = "Maybe"', "Pending"),
        (RULE + "count = 0", "count"),
        (RULE + "tags = []", "above the first"),
        (RULE.replace("*.py", "../*.py"), "leaves the tree"),
        ("x = " + "[" * 5000, "nested"),
    ],
)
def test_a_bad_manifest_is_named(fork, manifest, words):
    add_module(fork, "a", manifest)
    add_module(fork, "b", 'requires = ["a"]')
    error = apply(fork, code=2).err
    assert "patch.toml" in error
    assert words in error


def test_a_newer_format_and_near_names(fork):
    added(fork, "flash", 'tags = ["vendor"]')
    assert "Did you mean 'flash'" in apply(fork, "flsh", code=2).err
    assert "Did you mean 'vendor'" in apply(fork, "--tag", "vendr", code=2).err
    fork.write({"patches/flash/patch.toml": "format = 2\nnovel = 1\n"})
    assert "Upgrade" in apply(fork, code=2).err


def test_force_keeps_commits_that_no_module_holds(fork):
    extract(fork)
    apply(fork)
    apply(fork, "add-a-device", "--force")
    apply(fork, "--all", "--force")
    for subject, path in [("Colleague", "new.py"), ("fixup! Add a device", "device.py")]:
        tip = commit_on(fork, "out", subject, {path: "x = 1\n"})
        assert subject in apply(fork, "--all", "--force", code=2).err
        assert fork.rev("out") == tip
        refresh(fork)
        apply(fork, "--all", "--force")
        assert fork.tree("out") == fork.tree(tip)


def test_force_notices_an_amended_commit_and_discard_says_so(fork):
    extract(fork)
    apply(fork)
    fork.switch("out")
    fork.write({"device.py": "amended = 1\n"})
    fork("commit", "-qa", "--amend", "--no-edit")
    fork.switch("main")
    apply(fork, "--all", "--force", code=2)
    assert "Add a device" in apply(fork, "--all", "--discard").err


def test_force_replaces_the_fork_only_once_it_is_extracted(fork):
    added(fork, "a")
    apply(fork, "--all", "--force", branch="vendor", code=2)
    extract(fork)
    apply(fork, "--all", "--force", branch="vendor")


def test_applying_onto_an_earlier_port_adds_only_what_is_missing(fork):
    added(fork, "a")
    added(fork, "b")
    apply(fork)
    published = fork.rev("out")
    added(fork, "c")
    fork.write({"patches/b/files/b.txt": "changed"})
    outcome = apply(fork, onto="out")
    assert fork.subjects(f"{published}..out") == ["About c"]
    assert "b has changed" in outcome.err
    assert "a has changed" not in outcome.err
    assert "portkit drop" not in outcome.text


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["vendor"], "That is a tag"),
        (["--tag", "flash"], "That is a module"),
        (["--without", "flsh"], "Did you mean 'flash'"),
        (["patches/flash/"], "Did you mean 'flash'"),
    ],
)
def test_a_name_is_told_from_a_tag(fork, words, hint):
    assert "There is no folder patches" in apply(fork, *words, code=2).err
    added(fork, "flash", 'tags = ["vendor"]')
    assert hint in apply(fork, *words, code=2).err


def test_a_tag_of_an_earlier_port_counts_and_main_is_questioned(fork):
    added(fork, "a")
    apply(fork)
    fork("tag", "xpu-1", "out")
    assert "already on xpu-1" in apply(fork, onto="xpu-1", branch="two").out
    fork("merge", "-q", "out")
    for onto in ("main", "xpu-1"):
        outcome = apply(fork, "--all", "--dry-run", onto=onto, branch="three")
        assert "Upstream has taken a" in outcome.out
        assert "If it is your own port" in outcome.err


def test_a_deletion_that_finds_nothing_is_not_silent(git):
    git.commit("Start", {"a.py": "renamed(1)\n"})
    add_module(git, "m", RULE.replace("new($A)", ""))
    assert "rule 1 finds nothing to delete" in apply(git).err


def test_a_module_that_was_resolved_away_is_named(fork):
    extract(fork)
    theirs = {"core.py": numbered(line3="line3 = 'upstream'")}
    fork.commit("Another way", theirs)
    apply(fork, code=3)
    assert "portkit drop tune-the-core" in resolve(fork, theirs).out


def test_force_says_when_a_resolution_was_never_refreshed(fork):
    extract(fork)
    fork.commit("Release 2", {"core.py": numbered(line3="line3 = 2")})
    apply(fork, code=3)
    resolve(fork, {"core.py": numbered(line3="line3 = 'both'")})
    assert "tune-the-core, which were never refreshed" in apply(fork, "--all", "--force").err
    refresh(fork)
    assert apply(fork, "--all", "--force").err == ""


def test_git_failing_shows_its_message(fork):
    extract(fork)
    fork.write({".git/refs/heads/out.lock": ""})
    assert "out.lock" in apply(fork, code=2).err


def test_a_module_that_becomes_empty_is_listed_and_the_rest_go_on(fork):
    extract(fork)
    fork.commit("Take it", {"core.py": numbered(line3="line3 = 'vendor'")})
    commits = apply(fork, "--all", "--json").json["commits"]
    assert [(c["kind"], bool(c["ported"])) for c in commits] == [
        ("upstream", False),
        ("vendor", True),
    ]


def test_a_module_that_was_reverted_on_an_earlier_port_is_reported(fork):
    added(fork, "a")
    apply(fork)
    fork.switch("out")
    for is_reverted in (True, False):
        fork("revert", "--no-edit", "HEAD")
        assert (
            "a was reverted on out" in apply(fork, "a", "--dry-run", onto="out", branch="two").err
        ) == is_reverted


def test_skipping_a_module_that_landed_in_another_form_offers_to_drop_it(fork):
    extract(fork)
    fork.commit("Tune the core (#7)", {"core.py": numbered(line3="line3 = 'reviewed'")})
    apply(fork, code=3)
    assert "portkit drop tune-the-core" in run(fork, "skip").out
