"""refresh follows what `git rebase -i` did, and says that a folder matches only if it does."""

import random

import pytest

from tests.modules.helpers import add_module, apply, extract, module, refresh, run, snapshot
from tests.modules.stacks import edit, edit_branch, follows, rebase, series, three_modules


@pytest.fixture
def stack(git):
    return three_modules(git)


def test_a_new_order_goes_into_the_series(stack):
    rebase(stack, "1{h;d;};3G")
    refresh(stack, "--check", code=1)
    assert follows(stack) == {"alpha": "moved"}
    assert series(stack) == ["beta", "gamma", "alpha"]


def test_an_order_that_changed_in_the_folder_stays(stack):
    (stack.path / "patches/series").write_text("gamma\nbeta\nalpha\n")
    edit_branch(stack, "fixup! Beta", b={5: "fixed"})
    assert follows(stack) == {"beta": "updated"}
    assert series(stack) == ["gamma", "beta", "alpha"]


def test_swapping_dependent_modules_turns_requires_round(stack):
    delta = edit_branch(stack, "Delta", a={21: "delta"})
    refresh(stack)
    assert module(stack, "delta").requires == ("gamma",)
    stack("switch", "-qC", "out", "out~2")
    for commit, lines in ((delta, {21: "delta"}), (f"{delta}~", {20: "gamma"})):
        edit(stack, "Resolved", a=lines)
        stack("commit", "-q", "--amend", "-C", commit)
    stack.switch("main")
    follows(stack)
    assert (module(stack, "delta").requires, module(stack, "gamma").requires) == ((), ("delta",))


@pytest.mark.parametrize(
    ("written", "requires"),
    [
        ('["beta"]', ("delta",)),
        ('["beta"]  # It calls beta.', ("beta", "delta")),
        ('["alpha", "beta"]', ("alpha", "beta", "delta")),
    ],
)
def test_a_split_takes_its_place_and_only_written_requirements_stay(stack, written, requires):
    edit_branch(stack, "Late", c={5: "late"})
    refresh(stack)
    manifest = stack.path / "patches/late/patch.toml"
    manifest.write_text(manifest.read_text().replace('["beta"]', written))
    tip = stack.rev("out")
    stack("switch", "-qC", "out", "out~3")
    edit(stack, "Half", b={5: "beta"})
    stack("commit", "-q", "--amend", "-C", f"{tip}~2")
    edit(stack, "Delta", c={5: "beta"})
    stack("cherry-pick", f"{tip}~2..{tip}")
    stack.switch("main")
    assert follows(stack) == {"beta": "updated", "delta": "new", "late": "updated"}
    assert series(stack) == ["alpha", "beta", "delta", "gamma", "late"]
    assert module(stack, "late").requires == requires


def test_a_written_requirement_that_now_comes_later_is_warned_of(stack):
    with open(stack.path / "patches/beta/patch.toml", "a") as file:
        file.write('requires = ["alpha"]\n')
    rebase(stack, "1{h;d;};3G")
    assert "beta no longer requires alpha" in refresh(stack).err


@pytest.mark.parametrize("verb", ["fixup", "squash"])
def test_a_joined_module_leaves_the_folder(stack, verb):
    add_module(stack, "other", 'requires = ["beta"]\n')
    rebase(stack, f"2s/pick/{verb}/")
    assert follows(stack) == {"alpha": "updated", "beta": "joined"}
    assert series(stack) == ["alpha", "gamma", "other"]
    assert module(stack, "other").requires == ("alpha",)
    assert "Portkit-Module" not in (stack.path / "patches/alpha/0001-alpha.patch").read_text()


def test_joining_modules_that_replace_one_line_keeps_their_tests(stack):
    edit_branch(stack, "Second", a={20: "second"})
    edit_branch(stack, "Third", a={20: "third"})
    refresh(stack)
    stack.write({"patches/third/test_it.py": ""})
    rebase(stack, "4,5s/pick/fixup/")
    assert follows(stack) == {"gamma": "updated", "second": "joined", "third": "joined"}
    assert series(stack) == ["alpha", "beta", "gamma", "third"]
    assert module(stack, "third").patches == ()


def test_another_vendors_module_is_not_taken_for_joined(stack):
    stack.switch("other", "v1")
    edit(stack, "Theirs", b={25: "same"})
    stack.switch("main")
    run(stack, "extract", "--pick", "other", "--onto", "v1", "--tag", "y")
    edit_branch(stack, "fixup! Beta", b={25: "same"})
    assert refresh(stack, "--json").json["absent"] == ["theirs"]


def test_a_first_commit_reworded_without_its_trailers_keeps_its_module(stack):
    rebase(stack, '1a\\\nexec git commit -q --amend -m "Better words"')
    assert follows(stack) == {"alpha": "updated"}
    assert stack.subjects("v1..again") == ["Better words", "Beta", "Gamma"]
    assert module(stack, "alpha").summary == "Better words"


def test_a_new_commit_may_come_first(stack):
    edit_branch(stack, "Early", b={25: "early"})
    rebase(stack, "1h;2,3H;1,3d;4G")
    assert follows(stack) == {"early": "new"}
    assert series(stack)[0] == "early"


def test_a_folder_that_would_stop_applying_is_not_written(stack):
    edit_branch(stack, "Late", c={5: "late"})
    refresh(stack)
    apply(stack, "--all", "--force", onto="v1")
    patch = stack.path / "patches/late/0001-late.patch"
    patch.write_text(patch.read_text().replace("'late'", "'newer'"))
    before = snapshot(stack.path / "patches")
    tip = stack.rev("out")
    stack("switch", "-qC", "out", "out~2")
    edit(stack, "fixup! Beta", c={5: "amended"})
    stack("cherry-pick", f"{tip}~")
    stack("cherry-pick", "-Xtheirs", tip)
    stack.switch("main")
    assert "late conflicts in c.py" in refresh(stack, code=2).err
    assert snapshot(stack.path / "patches") == before


def test_a_gate_fails_on_a_dropped_commit(stack):
    add_module(stack, "theirs", 'tags = ["y"]\n', {"files/y.py": "y = 1\n"})
    refresh(stack, "--strict", "--tag", "x")
    rebase(stack, "2d")
    assert "The other modules" in refresh(stack, "--check").out
    assert refresh(stack, "--strict", "--tag", "x", "--json", code=1).json["missing"] == ["beta"]


def test_a_gate_passes_a_module_for_a_package_that_is_elsewhere(stack):
    add_module(stack, "far", 'tags = ["x"]\npackage = "far"\n', {"files/y.py": "y = 1\n"})
    assert refresh(stack, "--strict", "--tag", "x", "--json").json["missing"] == []


def test_a_gate_refuses_a_mistyped_tag(stack):
    assert "unknown tag" in refresh(stack, "--strict", "--tag", "typo", code=2).err


def test_a_gate_fails_on_a_missing_requirement_without_the_tag(stack):
    add_module(stack, "lib", "", {"files/lib.py": "y = 1\n"})
    with open(stack.path / "patches/gamma/patch.toml", "a") as file:
        file.write('requires = ["lib"]\n')
    assert refresh(stack, "--strict", "--tag", "x", "--json", code=1).json["missing"] == ["lib"]


def test_a_gate_fails_on_a_skipped_module_but_not_on_one_that_upstream_took(stack):
    edit(stack, "Release 3", a={5: "alpha", 20: "three"})
    apply(stack, "--all", "--force", code=3)
    run(stack, "skip")
    assert "gamma conflicts in a.py" in refresh(stack).err
    assert refresh(stack, "--check", "--strict", "--json", code=1).json["missing"] == ["gamma"]


def test_a_branch_that_failed_its_checks_is_warned_of(git):
    git.commit("Start", {"a.py": "x = 1\n"})
    git.switch("vendor", "main")
    git.commit("Ours", {"a.py": "x = unknown\n"})
    git.switch("main")
    extract(git)
    run(git, "apply", "--all", "--onto", "main", "--branch", "out", code=1)
    apply(git, branch="unchecked")
    git.switch("out")
    git.commit("More", {"b.py": "y = 1\n"})
    assert "out failed its checks (names) at" in refresh(git).err
    assert refresh(git, branch="unchecked").err == ""


def test_a_fix_follows_a_later_rename_back_and_no_object_is_left(stack):
    stack.switch("out")
    stack("mv", "b.py", "d.py")
    stack.commit("Rename")
    edit(stack, "fixup! Beta", d={5: "fixed"})
    stack.switch("main")
    objects = stack("count-objects", "-v")
    refresh(stack)
    assert stack("count-objects", "-v") == objects
    assert "+line5 = 'fixed'" in (stack.path / "patches/beta/0001-beta.patch").read_text()
    assert follows(stack) == {}


@pytest.mark.parametrize("seed", [0, 11])
def test_the_folder_follows_any_rebase(stack, tmp_path, seed):
    chance = random.Random(seed)
    for number, line in enumerate(chance.sample([4, 6, 7, 19, 20, 21], 3)):
        edit_branch(stack, f"Extra {number}", a={line: f"extra {number}"})
    refresh(stack)
    apply(stack, "--all", "--force", onto="v1")
    first, *rest = chance.sample(stack("rev-list", "v1..out").split(), 6)
    steps = [f"{chance.choice(['pick', 'pick', 'squash', 'fixup'])} {oid}\n" for oid in rest]
    (tmp_path / "todo").write_text("".join([f"pick {first}\n", *steps]))
    editors = {"GIT_SEQUENCE_EDITOR": f"cp '{tmp_path}/todo'", "GIT_EDITOR": "true"}
    stack("rebase", "-qi", "-Xtheirs", "--empty=drop", "v1", "out", env=editors)
    stack.switch("main")
    for name in refresh(stack, "--json").json["absent"]:
        run(stack, "drop", name, "--force")
    follows(stack)
    assert stack.subjects("v1..again") == stack.subjects("v1..out")
