"""The two dialects of path glob."""

from fnmatch import fnmatchcase
from itertools import product

import pytest

from portkit_runtime._format.globs import matches_group_glob, matches_rule_glob


@pytest.mark.parametrize(
    ("glob", "path", "in_rule", "in_group"),
    [
        ("pkg/**/*.py", "pkg/a.py", True, True),
        ("pkg/*.py", "pkg/a/b.py", False, True),
        ("pkg/[ab].py", "pkg/a.py", False, True),
        ("pkg/[ab].py", "pkg/[ab].py", True, True),
        ("pkg", "pkg/a.py", False, True),
        ("pkg", "pkg2/a.py", False, False),
    ],
)
def test_what_each_dialect_matches(glob, path, in_rule, in_group):
    assert matches_rule_glob(path, glob) == in_rule
    assert matches_group_glob(path, glob) == in_group


def test_the_group_dialect_matches_all_that_fnmatch_does():
    globs = map("".join, product(["a", "*", "**", "?", "/", ".", "\\", "[!/]", "[\\]"], repeat=3))
    paths = ["a", "aa", "a.a", "a/a", "a/a/a", "a\\a", "a\\", ".a", "a/.a", "a./a"]
    pairs = [(path, glob) for glob in globs for path in paths if fnmatchcase(path, glob)]
    assert len(pairs) > 500
    assert [pair for pair in pairs if not matches_group_glob(*pair)] == []
