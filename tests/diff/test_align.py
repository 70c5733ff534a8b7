"""Lining up long files, and following lines through the differences."""

import random

from portkit.diff.align import counterpart, differences, edits_meeting


def test_a_long_table_with_no_unique_line_differs_only_where_it_was_edited():
    rng = random.Random(1)
    old = [rng.randrange(20) for _ in range(5000)]
    edited = range(50, 5000, 100)
    new = [-1 if index in edited else value for index, value in enumerate(old)]
    assert differences(old, new) == [(at, at + 1, at, at + 1) for at in edited]


def test_a_stretch_is_followed_past_the_differences_above_it():
    old, new = "abcdefghij", "aXXcdeghYj"
    found = differences(old, new)
    assert found == [(1, 2, 1, 3), (5, 6, 6, 6), (8, 9, 8, 9)]
    assert [new[slice(*counterpart(found, at, at + 1))] for at in range(10)] == [
        *("aXX", "XX", "XXc", "d", "e", "", "g", "h", "Y", "j")
    ]
    assert edits_meeting(found, 2, 5) == found[:2]
    assert edits_meeting(found, 3, 4) == []
