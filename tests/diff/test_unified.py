"""The diff printer, with git as the judge."""

from hypothesis import given, settings
from hypothesis import strategies as st

from portkit.diff.unified import unified_diff

LINES = st.lists(st.sampled_from([f"{letter}\n" for letter in "abcdef"]), max_size=12)
FILES = st.tuples(LINES, st.sampled_from([[], ["end"]])).map(lambda parts: parts[0] + parts[1])


@settings(max_examples=60)
@given(st.integers(0, 12), FILES, FILES)
def test_git_applies_what_is_printed(git, gap, old_end, new_end):
    shared = [f"shared {number}\n" for number in range(gap)]
    old, new = [*shared, *old_end], ["first\n", *shared, *new_end]
    git.write({"f": "".join(old)})

    git("apply", input=unified_diff(old, new, "a/f", "b/f"))

    assert (git.path / "f").read_text() == "".join(new)


def test_equal_files_print_nothing():
    assert unified_diff(["a\n"], ["a\n"], "old", "new") == ""
