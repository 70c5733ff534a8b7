import shutil

import pytest

from tests.modules.helpers import (
    RULE,
    add_module,
    apply,
    changed,
    commit_on,
    extract,
    module,
    refresh,
    resolve,
    run,
    snapshot,
    upstream_clone,
)
from tests.support import numbered


@pytest.fixture
def ported(fork):
    extract(fork, "--tag", "xpu")
    apply(fork)
    return fork


def refreshed(git, *args):
    """The entries that a refresh changes. Afterwards the modules must rebuild the branch."""
    before = snapshot(git.path / "patches")
    refresh(git, "--check", *args, code=1)
    assert snapshot(git.path / "patches") == before
    refresh(git, *args)
    after = snapshot(git.path / "patches")
    refresh(git, "--check")
    refresh(git)
    assert snapshot(git.path / "patches") == after
    apply(git, "--all", "--discard", branch="again")
    assert git.tree("again") == git.tree("out")
    return changed(before, after)


def core(**lines):
    return {
        "core.py": numbered(
            **{"line3": "line3 = 'vendor'", "line15": "line15 = 'upstream'", **lines}
        )
    }


def test_a_fork_is_carried_through_three_releases(fork, tmp_path):
    fork("tag", "v1")
    commit_on(fork, "vendor", "Tune more", core(line15="line15 = 15", line5="line5 = 'more'"))
    extract(fork, "--tag", "xpu")
    manifest = fork.path / "patches/tune-the-core/patch.toml"
    manifest.write_text(manifest.read_text().replace("base =", "# Checked by hand.\nbase ="))
    apply(fork, "--tag", "xpu", onto="v1", branch="xpu-1")
    shutil.copytree(fork.path / "patches", fork.path / "patches-1")
    apply(fork, "--all", "--patches", "patches-1", onto="v1", branch="stable")

    fork.commit("Release 2", core(line3="line3 = 'two'"))
    apply(fork, "--tag", "xpu", code=3)
    resolved = {"line3": "line3 = 'two, vendor'"}
    resolve(fork, core(**resolved))
    fix = commit_on(fork, "out", "fixup! Add a device", {"device.py": "NAME = 'fixed'\n"})
    assert refreshed(fork) == {"tune-the-core", "add-a-device", "tune-more"}
    assert "# Checked by hand.\nbase =" in manifest.read_text()

    assert "built from the folder patches-1" in refresh(fork, branch="stable", code=2).err
    fork.switch("stable")
    fork("cherry-pick", fix)
    fork.switch("main")
    refresh(fork, "--patches", "patches-1", branch="stable")
    apply(fork, "--all", "--patches", "patches-1", "--force", onto="v1", branch="stable")
    assert fork.subjects("v1..stable") == ["Tune the core", "Add a device", "Tune more"]
    assert fork.read("stable", "device.py") == b"NAME = 'fixed'\n"

    third = {"line7": "line7 = 'three'"}
    fork.commit(
        "Release 3", {**core(line3="line3 = 'two'", **third), "device.py": "NAME = 'fixed'\n"}
    )
    clone = upstream_clone(fork, tmp_path)
    assert "portkit drop add-a-device" in apply(clone, "--tag", "xpu").out
    run(clone, "drop", "add-a-device")
    refresh(clone, "--check")
    expected = core(**resolved, **third, line5="line5 = 'more'")["core.py"]
    assert clone.read("out", "core.py").decode() == expected


def test_a_clean_port_changes_nothing(ported):
    before = snapshot(ported.path / "patches")
    refresh(ported, "--check")
    refresh(ported)
    assert snapshot(ported.path / "patches") == before


@pytest.mark.parametrize(
    ("message", "options", "patches"),
    [
        ("fixup! Tune the core", (), 1),
        ("Better\n\nPortkit-Module: tune-the-core", (), 2),
        ("Better", ("--into", "tune-the-core"), 2),
    ],
)
def test_a_commit_joins_its_module(ported, message, options, patches):
    commit_on(ported, "out", message, core(line3="line3 = 'better'"))
    assert refreshed(ported, *options) == {"tune-the-core"}
    names = module(ported, "tune-the-core").patches
    assert names[0] == "0001-tune-the-core.patch"
    assert len(names) == patches
    commit_on(ported, "out", "fixup! Tune the core", core(line3="line3 = 'better'", line9="x = 9"))
    assert refreshed(ported) == {"tune-the-core"}


def test_another_commit_becomes_a_tagged_module(ported):
    commit_on(ported, "out", "Extend", {"device.py": "NAME = 'xpu'\nMORE = 1\n"})
    assert refreshed(ported) == {"extend", "series"}
    assert module(ported, "extend").tags == ("xpu",)
    assert module(ported, "extend").requires == ("add-a-device",)
    commit_on(ported, "out", "fixup! Extend", {"device.py": "NAME = 'xpu'\nMORE = 2\n"})
    assert refreshed(ported) == {"extend"}


def test_a_fix_that_cannot_move_back_is_kept_and_said(ported):
    commit_on(ported, "out", "fixup! Tune the core", {"device.py": "NAME = 'late'\n"})
    assert "builds on a module after tune-the-core" in refresh(ported, "--check", code=1).err
    assert refreshed(ported) == {"fix-up-tune-the-core", "series"}


def test_a_merged_topic_is_read_commit_by_commit(ported):
    ported.switch("topic", "out")
    ported.commit("fixup! Add a device", {"device.py": "NAME = 'topic'\n"})
    ported.switch("out")
    ported("merge", "-q", "--no-ff", "-m", "Merge", "topic")
    ported.switch("main")
    assert refreshed(ported) == {"add-a-device"}


def test_a_merge_of_upstream_is_not_taken_for_a_module(ported):
    ported.commit("Later", {"later.py": "x = 1\n"})
    ported.switch("out")
    ported("merge", "-q", "-m", "Sync", "main")
    assert "outside the branch" in refresh(ported, code=2).err


def test_a_reworded_commit_and_a_rebase_are_followed(ported):
    ported.commit("Later", {"later.py": "x = 1\n"})
    ported("rebase", "-q", "main", "out")
    message = ported("log", "-1", "--format=%B").replace("Add a device", "Add the device")
    ported("commit", "-q", "--amend", "-m", message)
    ported.switch("main")
    assert refreshed(ported) == {"add-a-device"}
    assert ported.subjects("main..again")[-1] == "Add the device"


def test_unselected_modules_stay_untouched(fork):
    extract(fork)
    apply(fork, "add-a-device")
    before = snapshot(fork.path / "patches")
    commit_on(fork, "out", "fixup! Add a device", {"device.py": "x = 1\n"})
    refresh(fork)
    assert changed(before, snapshot(fork.path / "patches")) == {"add-a-device"}


def test_newer_work_in_the_folder_is_not_overwritten(ported):
    patch = ported.path / "patches/add-a-device/0001-add-a-device.patch"
    patch.write_text(patch.read_text().replace("xpu", "edited"))
    run(ported, "drop", "tune-the-core")
    before = snapshot(ported.path / "patches")
    refresh(ported, "--check", code=1)
    assert refresh(ported).out.count("left alone") == 2
    commit_on(ported, "out", "fixup! Add a device", {"device.py": "x = 1\n"})
    assert "--force" in refresh(ported, code=2).err
    assert snapshot(ported.path / "patches") == before
    refresh(ported, "--force")
    refresh(ported, "--check")


def test_the_fork_itself_can_be_refreshed(fork):
    extract(fork)
    commit_on(fork, "vendor", "fixup! Add a device", {"device.py": "x = 1\n"})
    refresh(fork, branch="vendor", code=2)
    refresh(fork, "--onto", "main", branch="vendor")
    apply(fork, onto="vendor~3")
    assert fork.tree("out") == fork.tree("vendor")


@pytest.fixture
def ruled(git):
    git.commit("Start", {"a.py": "old(1)\n"})
    files = {"files/lib.txt": "v1\n", "hooks.py": ""}
    add_module(git, "m", f'runtime = "hooks"  # kept\n\n# The rule\n{RULE}', files)
    return git


def test_an_edit_to_an_added_file_goes_to_that_file(ruled):
    apply(ruled)
    commit_on(ruled, "out", "fixup! About m", {"lib.txt": "v2\n"})
    assert "hooks.py did not" in refresh(ruled).out
    assert (ruled.path / "patches/m/files/lib.txt").read_text() == "v2\n"
    assert module(ruled, "m").patches == ()
    assert f"# The rule\n{RULE}" in (ruled.path / "patches/m/patch.toml").read_text()


@pytest.mark.parametrize("amend", [False, True])
def test_an_edit_to_a_rules_result_becomes_a_patch_after_it(ruled, amend):
    apply(ruled)
    commit_on(ruled, "out", "fixup! About m", {"a.py": "new(2)\n"})
    if amend:
        ruled("rebase", "-q", "-i", "--autosquash", "main", "out")
        ruled.switch("main")
    assert refreshed(ruled) == {"m"}
    assert len(module(ruled, "m").rules) == 1
    assert len(module(ruled, "m").patches) == 1


def test_an_accepted_count_is_written_to_the_rule(ruled):
    ruled.commit("More", {"a.py": "old(1)\nold(2)\n"})
    apply(ruled, code=3)
    resolve(ruled, {"a.py": "new(1)\nnew(2)\n"})
    assert "count of rule 1 went from 1 to 2" in refresh(ruled).out
    assert module(ruled, "m").rules[0].expected == 2
    assert module(ruled, "m").patches == ()


def test_a_rule_is_flattened_only_when_asked(ruled):
    ruled.commit("Rename", {"a.py": "older(1)\n"})
    apply(ruled, code=3)
    resolve(ruled, {"a.py": "newer(1)\n"})
    before = snapshot(ruled.path / "patches")
    assert "--flatten" in refresh(ruled, code=2).err
    assert snapshot(ruled.path / "patches") == before
    assert refreshed(ruled, "--flatten") == {"m"}
    assert module(ruled, "m").rules == ()


def test_a_commit_of_the_folder_itself_does_not_become_a_module(ported):
    for branch in ("vendor", "out"):
        ported.switch(branch)
        ported("add", "patches")
        ported.commit("Keep the modules")
        ported.commit("Later", {f"{branch}.py": "x = 1\n"})
        outcome = extract(ported) if branch == "vendor" else refresh(ported)
        assert "only changes the patch modules" in outcome.text
        assert not (ported.path / "patches/keep-the-modules").exists()
        ported("rm", "-rq", "--cached", "patches")
        ported.commit("Untrack")
    assert module(ported, "later-2").patches == ("0001-later.patch",)


def test_a_commit_for_a_hooks_module_says_that_the_hooks_lag(ported):
    add_module(ported, "m", files={"hooks.py": ""})
    commit_on(ported, "out", "Source too\n\nPortkit-Module: m", {"m.py": "x = 1\n"})
    assert "hooks.py did not" in refresh(ported).out
    assert module(ported, "m").runtime == "hooks"


def test_a_checkout_without_the_folder_is_not_taken_for_dropped_modules(ported):
    commit_on(ported, "out", "A fix", {"fix.py": "x = 1\n"})
    shutil.rmtree(ported.path / "patches")
    assert "Switch to the branch that holds the folder" in refresh(ported, code=2).err
    assert not (ported.path / "patches").exists()
    assert refreshed(ported, "--force") >= {"tune-the-core", "add-a-device", "a-fix"}


def test_refresh_says_where_to_look_and_questions_a_near_name(ported):
    commit_on(ported, "out", "fixup! Add a device", {"device.py": "NAME = 'fixed'\n"})
    commit_on(ported, "out", "A fix", {"fix.py": "x = 1\n"})
    said = refresh(ported, "--into", "add-a-devise").out
    assert "its edits differ in device.py" in said
    assert "Did you mean 'add-a-device'" in said


def test_an_untouched_module_still_merges_after_the_one_below_is_refreshed(fork, tmp_path):
    stacked = {"line3": "line3 = 'vendor'", "line9": "line9 = 'below'"}
    fork("branch", "-f", "vendor", "main~")
    commit_on(fork, "vendor", "Below", {"core.py": numbered(**stacked)})
    stacked["line11"] = "line11 = 'above'"
    commit_on(fork, "vendor", "Above", {"core.py": numbered(**stacked)})
    extract(fork)
    two = {"line3": "line3 = 'two'", "line15": "line15 = 'upstream'"}
    fork.commit("Release 2", {"core.py": numbered(**two)})
    apply(fork, code=3)
    resolve(
        fork, {"core.py": numbered(**two | {"line3": "line3 = 'both'", "line9": "line9 = 'below'"})}
    )
    assert refreshed(fork) == {"below"}
    fork.commit("Release 3", {"core.py": numbered(**two, line13="line13 = 'three'")})
    clone = upstream_clone(fork, tmp_path)
    apply(clone)
    assert b"'above'\nline12 = 12\nline13 = 'three'" in clone.read("out", "core.py")
