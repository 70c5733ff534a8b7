"""Lining up long files, and following lines through the differences."""

import random

from portkit.diff.align import Difference, counterpart, differences, edits_meeting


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


def test_scattered_edits_are_found_exactly():
    rng = random.Random(3)
    for _ in range(30):
        old = list(range(rng.randrange(300, 3000)))
        new, wanted = [], []
        done = 0
        for start in sorted(rng.sample(range(0, len(old) - 9, 9), rng.randrange(1, 9))):
            removed, added = rng.choice([(0, 3), (5, 0), (2, 70)])
            new += old[done:start]
            wanted.append(Difference(start, start + removed, len(new), len(new) + added))
            new += [(start, n) for n in range(added)]
            done = start + removed

        assert differences(old, new + old[done:]) == wanted


def test_a_block_that_moves_from_the_middle_is_the_only_change():
    old = ["first", *range(1000), "last"]
    new = ["top", *old[460:540], *old[1:460], *old[540:-1], "end"]

    changed = sum(d.end - d.start + d.new_end - d.new_start for d in differences(old, new))

    assert changed == 2 * 80 + 4
