"""refresh --absorb gives each hunk of a plain commit to the module that owns its lines."""

import pytest

from tests.modules.helpers import RULE, add_module, apply, commit_on, module, refresh, snapshot
from tests.modules.stacks import edit_branch, follows, series, three_modules


@pytest.fixture
def stack(git):
    return three_modules(git)


def added_lines(git, name):
    text = "".join(path.read_text() for path in sorted(git.path.glob(f"patches/{name}/*.patch")))
    return [line[1:] for line in text.splitlines() if line.startswith("+line")]


def test_one_commit_is_shared_among_its_owners(stack):
    edit_branch(stack, "Fix things", a={5: "one", 20: "two"})
    edit_branch(stack, "Fix it again", a={5: "three"})
    assert follows(stack, "--absorb") == {"alpha": "updated", "gamma": "updated"}
    assert added_lines(stack, "alpha") == ["line5 = 'three'"]
    assert added_lines(stack, "gamma") == ["line20 = 'two'"]


def test_a_hunk_with_no_owner_is_kept_apart_and_named(stack):
    edit_branch(stack, "Fix things", a={5: "one", 12: "loose"})
    said = refresh(stack, "--absorb").err
    assert "a.py:12, so that is not absorbed, and becomes a new module, fix-things" in said
    assert follows(stack) == {}
    assert added_lines(stack, "alpha") == ["line5 = 'one'"]
    assert added_lines(stack, "fix-things") == ["line12 = 'loose'"]


def test_an_upstream_line_beside_a_modules_has_no_owner(stack):
    edit_branch(stack, "Near", a={6: "near"})
    assert follows(stack, "--absorb") == {"near": "new"}


@pytest.mark.parametrize("command", ["rm -q c.py", "mv c.py d.py", "add --chmod=+x c.py"])
def test_editing_a_line_does_not_own_the_whole_file(stack, command):
    stack.switch("out")
    stack(*command.split())
    stack("commit", "-qm", "Whole")
    stack("switch", "-qf", "main")
    assert follows(stack, "--absorb") == {"whole": "new"}


def test_into_names_the_home_of_such_hunks(stack):
    edit_branch(stack, "Fix things", a={5: "one", 12: "loose"})
    assert follows(stack, "--absorb", "--into", "beta") == {"alpha": "updated", "beta": "updated"}


def test_a_later_refresh_neither_takes_it_back_nor_absorbs_more(stack):
    edit_branch(stack, "Fix alpha", a={5: "one"})
    refresh(stack, "--absorb")
    edit_branch(stack, "Feature", a={5: "feature"})
    assert follows(stack) == {"feature": "new"}
    assert follows(stack, "--absorb") == {}
    assert added_lines(stack, "alpha") == ["line5 = 'one'"]


def test_a_module_that_changed_in_the_folder_takes_nothing(stack):
    patch = stack.path / "patches/alpha/0001-alpha.patch"
    patch.write_text(patch.read_text().replace("'alpha'", "'newer'"))
    before = snapshot(stack.path / "patches")
    edit_branch(stack, "Fix alpha", a={5: "one"})
    assert "alpha has changed in the folder" in refresh(stack, "--absorb", code=2).err
    assert snapshot(stack.path / "patches") == before


def test_a_revert_empties_its_module(stack):
    stack.switch("out")
    stack("revert", "--no-edit", "out~")
    stack.switch("main")
    assert follows(stack, "--absorb") == {"beta": "updated"}
    assert module(stack, "beta").patches == ()


def test_an_added_file_takes_its_fix_and_a_rule_gets_a_patch(git):
    git.commit("Start", {"a.py": "old(1)\n"})
    add_module(git, "m", RULE, {"files/lib.txt": "v1\n"})
    apply(git)
    commit_on(git, "out", "Fix both", {"lib.txt": "v2\n", "a.py": "new(2)\n"})
    assert follows(git, "--absorb", onto="main") == {"m": "updated"}
    assert (git.path / "patches/m/files/lib.txt").read_text() == "v2\n"
    assert len(module(git, "m").rules) == 1


def test_a_plain_merge_of_upstream_needs_the_flag(stack):
    stack.switch("out")
    stack("merge", "-q", "--no-edit", "v2")
    edit_branch(stack, "fixup! Beta", b={25: "fixed"})
    assert "--absorb" in refresh(stack, code=2).err
    assert follows(stack, "--absorb", onto="v2") == {"beta": "updated"}
    assert module(stack, "beta").base == stack.rev("v2")
    assert follows(stack, onto="v2") == {}


def test_a_merge_that_changes_no_patch_needs_the_flag_once(stack):
    stack.switch("out")
    stack("merge", "-q", "--no-edit", "v2")
    stack.switch("main")
    refresh(stack, code=2)
    assert follows(stack, "--absorb", onto="v2") == {}
    edit_branch(stack, "fixup! Alpha", a={5: "fixed"})
    assert follows(stack, onto="v2")["alpha"] == "updated"


def test_a_merges_resolution_goes_to_its_owner(stack):
    stack.commit("Release 3", {"c.py": stack.read("v2", "c.py").replace(b"= 5", b"= 55")})
    stack.switch("out")
    assert stack.run("merge", "main").returncode == 1
    resolved = stack.read("main", "c.py").replace(b"= 55", b"= 'both'")
    stack.commit("Merge upstream", {"c.py": resolved, "extra.py": "x = 1\n"})
    stack.switch("main")
    extra = f"adapt-to-upstream-{stack.rev('main')[:10]}"
    assert follows(stack, "--absorb", onto="main") == {"beta": "updated", extra: "new"}
    assert added_lines(stack, "beta") == ["line5 = 'beta'", "line5 = 'both'"]


def test_a_topic_made_on_the_base_is_not_upstream_once_that_is_named(stack):
    stack.switch("topic", "v1")
    stack.commit("Topic", {"topic.py": "x = 1\n"})
    stack.switch("out")
    stack("merge", "-q", "--no-edit", "topic")
    stack.switch("main")
    assert "taken for upstream" in refresh(stack, "--check").err
    assert follows(stack, "--absorb", "--onto", "main") == {"topic": "new"}
    assert series(stack)[-1] == "topic"
