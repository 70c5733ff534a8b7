"""What the replay does at a conflict, under each policy."""

import pytest

from portkit.model import Change, Merge
from portkit.replay.loop import final_tree, replay_changes
from tests.conflicts.helpers import files_of, tree_with


@pytest.fixture
def series(repo):
    """A target, and two changes of which the first conflicts in `a` and merges in `b`."""
    base = tree_with(repo, None, {"a": "old\n", "b": "old\n"})
    first = tree_with(repo, base, {"a": "vendor\n", "b": "vendor\n"})
    second = tree_with(repo, first, {"c": "vendor\n"})
    changes = [Change("First\n", None, base, first), Change("Second\n", None, first, second)]
    return changes, tree_with(repo, base, {"a": "upstream\n"})


@pytest.mark.parametrize(
    ("policy", "clean", "files"),
    [
        ("stop", [False], {"a": "upstream\n", "b": "old\n"}),
        ("skip", [False, True], {"a": "upstream\n", "b": "old\n", "c": "vendor\n"}),
        ("keep-clean", [False, True], {"a": "upstream\n", "b": "vendor\n", "c": "vendor\n"}),
    ],
)
def test_the_policy_decides_what_follows_a_conflict(repo, series, policy, clean, files):
    turns = list(replay_changes(repo, *series, policy))
    assert [turn.merge.clean for turn in turns] == clean
    assert files_of(repo, turns[-1].after) == files


def test_a_resolved_conflict_does_not_stop_the_replay(repo, series):
    def resolve(merge, change, tree):
        return Merge(tree_with(repo, merge.tree, {"a": "both\n"}))

    *_, last = replay_changes(repo, *series, resolve=resolve)
    assert files_of(repo, last.after) == {"a": "both\n", "b": "vendor\n", "c": "vendor\n"}


def test_a_series_that_conflicts_has_no_final_tree(repo, series):
    assert final_tree(repo, *series) is None
