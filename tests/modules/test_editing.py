"""`edit` and `drop` change the folder, and keep the tree that it makes."""

import shutil

import pytest

from portkit_runtime._format.series import module_names
from tests.modules.helpers import (
    RULE,
    add_module,
    apply,
    changed,
    commit_on,
    extract,
    module,
    refresh,
    run,
    snapshot,
    upstream_clone,
)
from tests.support import numbered

ALPHA = {"line5": "line5 = 'alpha'"}
GAMMA = {**ALPHA, "line7": "line7 = 'gamma'"}
DELTA = {**ALPHA, "line7": "line7 = 'delta'"}


@pytest.fixture
def stack(git):
    """Gamma has alpha's line as context, and delta replaces gamma's. All are on `out`."""
    git.commit("Start", {name: numbered(30) for name in ("a.py", "b.py", "c.py")})
    git.switch("vendor", "main")
    git.commit("Alpha", {"a.py": numbered(30, **ALPHA)})
    git.commit("Beta", {"b.py": numbered(30, **ALPHA), "c.py": numbered(30, **ALPHA)})
    git.commit("Gamma", {"a.py": numbered(30, **GAMMA)})
    git.commit("Delta", {"a.py": numbered(30, **DELTA)})
    git.switch("main")
    extract(git, "--tag", "x")
    apply(git)
    return git


def folder(git):
    return snapshot(git.path / "patches")


def series(git):
    return module_names(str(git.path / "patches"))


def edit(git, line):
    """Run an edit, and return what changed in the folder."""
    before = folder(git)
    run(git, "edit", *line.split())
    return changed(before, folder(git))


def refused(git, line):
    before = folder(git)
    outcome = run(git, *line.split(), code=2)
    assert folder(git) == before
    return outcome.err


def built(git, *selection):
    apply(git, *(selection or ["--all"]), "--force", branch="again")
    return git.tree("again")


def comment(git, name, text):
    with open(git.path / "patches" / name / "patch.toml", "a") as file:
        file.write(text)


def manifest(git, name):
    return (git.path / "patches" / name / "patch.toml").read_text()


def test_rename_keeps_comments_and_follows_into_other_manifests(stack):
    stack.write({"patches/series": "# top\r\nalpha\r\nbeta\r\ngamma  # third\r\ndelta\r\n"})
    text = manifest(stack, "delta").replace('["gamma"]', '[\n  "gamma",  # its line\n]')
    stack.write({"patches/delta/patch.toml": text})
    comment(stack, "gamma", "# Ask the kernel team.\n")

    assert edit(stack, "rename gamma third") == {"series", "gamma", "third", "delta"}
    assert folder(stack)["series"] == b"# top\r\nalpha\r\nbeta\r\nthird  # third\r\ndelta\r\n"
    assert manifest(stack, "delta") == text.replace('"gamma",', '"third",')
    assert "# Ask the kernel team." in manifest(stack, "third")
    assert built(stack) == stack.tree("vendor")


def test_a_branch_built_before_renames_refreshes(stack):
    for line in ("rename beta other", "rename other second", "rename alpha beta"):
        edit(stack, line)
    refresh(stack, "--check")
    commit_on(stack, "out", "fixup! Beta", {"b.py": numbered(30, **GAMMA)})
    before = folder(stack)

    refresh(stack)

    assert changed(before, folder(stack)) == {"second"}
    assert built(stack) == stack.tree("out")


def test_renamed_added_files_are_still_the_branchs(stack):
    add_module(stack, "own", files={"files/new.py": "x = 1\n"})
    apply(stack, "--all", "--force")
    commit_on(stack, "out", "fixup! About own", {"new.py": "x = 2\n"})
    refresh(stack)
    edit(stack, "rename own ours")
    commit_on(stack, "out", "fixup! About own", {"new.py": "x = 3\n"})

    refresh(stack)

    assert folder(stack)["ours/files/new.py"] == b"x = 3\n"


def test_a_published_branch_already_has_a_renamed_module(stack):
    edit(stack, "rename gamma third")
    tip = stack.rev("out")

    apply(stack, "--all", onto="out")

    assert stack.rev("out") == tip


def test_a_move_past_other_files_changes_only_the_series(stack):
    assert edit(stack, "move beta --after delta") == {"series"}
    assert series(stack) == ["alpha", "gamma", "delta", "beta"]


def test_a_move_past_context_applies_in_a_fresh_clone(stack, tmp_path):
    assert "beta" not in edit(stack, "move alpha --after delta")
    assert built(upstream_clone(stack, tmp_path)) == stack.tree("vendor")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("edit move delta --before gamma", "delta requires gamma"),
        ("edit move beta --before beta", "itself"),
        ("edit move beta", "--before"),
        ("edit rename beta Alpha", "already exists"),
        ("edit rename beta ../up", "cannot name"),
        ("edit rename betta b", "beta"),
        ("edit join beta beta --name b", "two modules"),
        ("edit join alpha beta --name gamma", "already exists"),
        ("edit split beta --paths *.py --name b", "nothing would be left"),
        ("edit split beta --paths a.py --name b", "changes no path"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(stack, line, reason):
    assert reason in refused(stack, line)


def test_a_move_that_conflicts_names_both_modules(stack):
    stack.write({"patches/delta/patch.toml": manifest(stack, "delta").replace('"gamma"', "")})

    assert "delta and gamma change the same lines of a.py" in refused(
        stack, "edit move delta --before gamma"
    )


def test_join_keeps_commits_comments_and_the_ledger(stack):
    comment(stack, "alpha", 'reason = "One."  # first\n')
    comment(stack, "gamma", '# second\nreason = "Two # no comment."\n')
    stack.write({"patches/gamma/test_it.py": "def test(): ...\n"})

    assert "beta" not in edit(stack, "join gamma alpha --name core")
    assert series(stack) == ["core", "beta", "delta"]
    assert module(stack, "core").reason == "One.\n\nTwo # no comment."
    assert "# first" in manifest(stack, "core")
    assert "# second" in manifest(stack, "core")
    assert "core/test_it.py" in folder(stack)
    assert module(stack, "delta").requires == ("core",)
    assert built(stack) == stack.tree("vendor")
    assert stack.subjects("main..again") == ["Alpha", "Gamma", "Beta", "Delta"]


def test_join_takes_along_what_a_later_member_requires(stack):
    edit(stack, "join beta delta --name delta")

    assert series(stack) == ["alpha", "gamma", "delta"]
    assert built(stack) == stack.tree("vendor")


def test_rules_and_added_files_join_and_split(git):
    git.commit("Start", {"a.py": "old(1)\n", "b.py": "other(1)\n"})
    add_module(git, "one", RULE.replace("*.py", "a.py"), {"files/x.py": "x = 1\n"})
    rule = RULE.replace("*.py", "b.py").replace("old(", "other(") + "# About b.\n"
    add_module(git, "two", rule, {"files/sub/y.py": "y = 1\n"})
    tree = built(git)

    edit(git, "join one two --name both")
    assert "# About b." in manifest(git, "both")
    assert built(git) == tree

    edit(git, "split both --paths b.py --paths sub --name two")
    assert module(git, "two").files == ("sub/y.py",)
    assert [rule.paths for rule in module(git, "two").rules] == [("b.py",)]
    assert built(git) == tree


def test_modules_for_different_conditions_do_not_join(stack):
    comment(stack, "beta", '[when]\nenv = { CHIP = "a" }\n')

    assert "differ in `when`" in refused(stack, "edit join alpha beta --name both")


def test_split_moves_paths_into_a_module_with_the_same_tags(stack):
    assert edit(stack, "split beta --paths c.py --name sea") == {"series", "beta", "sea"}
    assert series(stack) == ["alpha", "beta", "sea", "gamma", "delta"]
    assert built(stack, "--tag", "x") == stack.tree("vendor")
    assert stack("diff", "--name-only", "main", built(stack, "sea")) == "c.py"


def test_what_needs_the_moved_paths_requires_the_new_module(stack):
    edit(stack, "join beta gamma --name both")
    edit(stack, "split both --paths a.py --name third")

    assert "third" in module(stack, "delta").requires
    assert (
        stack.read(built(stack, "delta"), "a.py") == numbered(30, line7="line7 = 'delta'").encode()
    )


def test_files_of_a_patch_move_as_files(fork):
    extract(fork, "--name", "all", "--files")
    tree = built(fork)

    edit(fork, "split all --paths device.py --name device")

    assert module(fork, "device").files_of_patches == ("device.py",)
    assert built(fork) == tree


@pytest.mark.parametrize(
    "line",
    ["move beta --after delta", "join alpha delta --name b", "split beta --paths c.py --name c"],
)
def test_refreshing_an_older_branch_does_not_undo_an_edit(stack, line):
    edit(stack, line)
    before = folder(stack)

    refresh(stack)

    assert folder(stack) == before


def test_a_split_is_landed_so_that_later_fixes_find_it(stack):
    edit(stack, "split beta --paths c.py --name sea")
    run(stack, "apply", "--all", "--onto", "main", "--merge-into", "out", "--no-check")
    commit_on(stack, "out", "Fix", {"b.py": numbered(30, line5="line5 = 'fixed'")})

    refresh(stack, "--absorb")

    assert series(stack) == ["alpha", "beta", "sea", "gamma", "delta"]
    assert built(stack) == stack.tree("out")


def test_drop_gives_a_neighbour_new_context(stack, tmp_path):
    answer = run(stack, "drop", "alpha", "--json").json

    assert answer["base"] == stack.rev("main")
    assert answer["rewritten"] == ["gamma", "delta"]
    clone = upstream_clone(stack, tmp_path)
    assert clone.read(built(clone), "a.py") == numbered(30, line7="line7 = 'delta'").encode()


def test_a_required_module_goes_once_upstream_has_it(stack):
    stack.commit("Take gamma", {"a.py": numbered(30, line7="line7 = 'gamma'")})

    assert run(stack, "drop", "gamma", "--force", "--json").json["base"] == stack.rev("main")
    assert built(stack) == stack.tree("vendor")


def test_only_force_drops_what_another_builds_on(stack):
    stack.write({"patches/delta/patch.toml": manifest(stack, "delta").replace('"gamma"', "")})
    assert "delta conflicts in a.py" in refused(stack, "drop gamma")

    answer = run(stack, "drop", "gamma", "--force", "--json").json

    assert "delta conflicts in a.py" in answer["warnings"][0]
    assert answer["base"] is None
    assert series(stack) == ["alpha", "beta", "delta"]


def test_a_damaged_module_can_be_dropped(stack):
    stack.write({"patches/beta/0001-beta.patch": "--- a/x\n+++ b/x\n@@ -1,9 +1,9 @@\n"})

    answer = run(stack, "drop", "beta", "--json").json

    assert answer["base"] is None
    assert "not applied" in answer["warnings"][0]


def test_a_variant_is_edited_without_its_rival(stack):
    shutil.copytree(stack.path / "patches/beta", stack.path / "patches/rival")
    patch = stack.path / "patches/rival/0001-beta.patch"
    patch.write_text(patch.read_text().replace("'alpha'", "'rival'"))
    comment(stack, "rival", 'conflicts = ["beta"]\n')

    outcome = run(stack, "edit", "split", "rival", "--paths", "c.py", "--name", "rival-c")

    assert "leaves out beta" in outcome.err
    assert b"'rival'" in stack.read(built(stack, "rival-c"), "c.py")
