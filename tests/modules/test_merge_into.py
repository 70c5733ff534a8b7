"""A published branch moves by merges, and refresh reads through them."""

import random

import pytest

from tests.modules.helpers import apply, refresh, resolve, run
from tests.modules.stacks import edit, edit_branch, follows, land, three_modules


@pytest.fixture
def stack(git):
    return three_modules(git)


def test_the_merge_has_the_tree_of_the_clean_series(stack):
    old = stack.rev("out")
    assert land(stack, "--all", "--json").json["head"] == stack.rev("out")
    assert stack.rev("out^1") == old
    assert stack.subjects("v2..out^2") == ["Alpha", "Beta", "Gamma"]
    assert stack.tree("out") == stack.tree("out^2")
    run(stack, "undo")
    assert stack.rev("out") == old


def test_landing_twice_makes_one_merge(stack):
    land(stack)
    tip = stack.rev("out")
    land(stack)
    assert stack.rev("out") == tip


def test_work_that_no_module_holds_stops_it_until_a_refresh(stack):
    land(stack)
    edit_branch(stack, "Fix beta", b={5: "fixed"})
    edit(stack, "Release 3", b={28: "three"})
    assert "Fix beta" in land(stack, "--all", "--force", onto="main", code=2).err
    assert follows(stack, "--absorb", onto="v2") == {"beta": "updated"}
    land(stack, onto="main")
    assert b"'fixed'" in stack.read("out", "b.py")


def test_a_revert_is_such_work(stack):
    stack.switch("out")
    stack("revert", "--no-edit", "out~")
    stack.switch("main")
    assert 'Revert "Beta"' in land(stack, code=2).err
    run(stack, "drop", "beta")
    land(stack)


def test_so_is_a_resolution_and_a_stop_ends_in_the_merge(stack):
    old = stack.rev("out")
    edit(stack, "Release 3", c={5: "three"})
    land(stack, onto="main", code=3)
    resolve(stack, {"c.py": stack.read("main", "c.py").decode().replace("three", "both")})
    assert stack.rev("out^1") == old
    assert "never refreshed" in land(stack, onto="main", code=2).err
    assert follows(stack, onto="main") == {"beta": "updated"}


def test_a_commit_made_during_a_stop_is_never_replaced(stack):
    edit(stack, "Release 3", c={5: "three"})
    land(stack, onto="main", code=3)
    late = edit_branch(stack, "Late", b={25: "late"})
    run(stack, "take", "vendor", "c.py")
    run(stack, "continue", code=2)
    assert "never replaces" in run(stack, "continue", "--force", code=2).err
    assert stack.rev("out") == late


def test_a_module_that_is_not_selected_is_named(stack):
    assert "off out, as they are not selected: beta" in land(stack, "--without", "beta").err


def test_a_fork_takes_its_first_move(stack):
    stack("branch", "-f", "out", "vendor")
    land(stack)
    assert follows(stack, onto="v2") == {}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--merge-into", "nowhere", "--onto", "v2"], "not a local branch"),
        (["--merge-into", "out", "--onto", "out"], "cannot be both"),
        (["--merge-into", "out", "--onto", "v2", "--branch", "x"], "not both"),
    ],
)
def test_bad_arguments_are_refused(git, args, words):
    git.commit("Start")
    git("branch", "out")
    assert words in run(git, "apply", "--all", *args, code=2).err


@pytest.mark.parametrize("parents", [("out", "w2"), ("w2", "out")])
def test_a_landing_made_by_hand_and_an_older_topic_are_read(stack, parents):
    stack.switch("topic", "out")
    edit(stack, "fixup! Beta", b={25: "topic"})
    stack.switch("main")
    apply(stack, onto="v2", branch="w2")
    merge = stack("commit-tree", "-p", parents[0], "-p", parents[1], "-m", "Move", "w2^{tree}")
    stack("switch", "-qC", "out", merge)
    stack("merge", "-q", "--no-edit", "topic")
    stack.switch("main")
    assert follows(stack, onto="v2") == {"beta": "updated"}
    refresh(stack, "--check", "--onto", "v2")


@pytest.mark.parametrize("seed", range(2))
def test_the_folder_rebuilds_the_branch_after_any_teamwork(stack, seed):
    chance, base = random.Random(seed), "v1"

    def lines(word):
        numbers = chance.sample([4, 5, 6, 12, 19, 20, 21], 2)
        return {chance.choice("abc"): {number: word} for number in numbers}

    for turn in range(5):
        action = chance.choice(["fix", "fixup", "merge", "land"])
        if action in ("merge", "land"):
            base = edit(stack, f"Release {turn}", **lines(f"upstream {turn}"))
        if action == "merge":
            stack.switch("out")
            stack("merge", "-q", "--no-edit", chance.choice(["-Xours", "-Xtheirs"]), "main")
            stack.switch("main")
        elif action == "land":
            command = ["--all", "--onto", "main", "--merge-into", "out", "--no-check"]
            outcome = stack.portkit("apply", *command, "--json", *["--at-once"] * (turn % 2))
            while outcome.code == 3:
                side = chance.choice(["vendor", "upstream"])
                run(stack, "take", side, *outcome.json["conflict"]["files"])
                outcome = stack.portkit("continue", "--json")
            assert outcome.code == 0, outcome.text
            for name in refresh(stack, "--json").json["absent"]:
                run(stack, "drop", name, "--force")
        else:
            subject = f"fixup! {chance.choice(['Alpha', 'Beta'])}" if action == "fixup" else "Fix"
            edit_branch(stack, f"{subject}\n\n{turn}", **lines(f"ours {turn}"))
        absorb = action == "merge" or chance.random() < 0.7 or "Merge branch" in stack("log", "out")
        follows(stack, *["--absorb"] * absorb, onto=base)


@pytest.mark.parametrize("restored", [["alpha"], ["alpha", "gamma"]])
def test_a_fix_that_the_folder_took_and_lost_is_not_merged_away(stack, restored):
    patches = [stack.path / f"patches/{name}/0001-{name}.patch" for name in restored]
    before = {path: path.read_bytes() for path in patches}
    edit_branch(stack, "Fix things", a={5: "one", 20: "two"})
    refresh(stack, "--absorb")
    for path, data in before.items():
        path.write_bytes(data)
    assert "Fix things" in land(stack, code=2).err
