"""A rule keeps, or stops for, the code that its pattern does not account for."""

import pytest

from portkit_runtime._format.errors import Misfit
from portkit_runtime._format.manifest import load_module
from portkit_runtime._format.rule_table import Rule
from portkit_runtime._format.rules import apply_rule, check_count
from portkit_runtime._format.selection import bundled_folder


def outcome(rule, code, path="a.py"):
    result = apply_rule(rule, path, code.encode(), "rule 1")
    check_count(rule, {path: result}, "rule 1")
    return result.data.decode()


def rewritten(match, rewrite, code):
    match = {"pattern": match} if isinstance(match, str) else match
    return outcome(Rule(("a.py",), match, rewrite), code)


@pytest.mark.parametrize(
    ("match", "rewrite", "code", "shown"),
    [
        ("import nv", "import xp as nv", "import nv, other\n", "other"),
        ("import nv", "", "import nv, other\n", "other"),
        ("from a import b", "from v import b", "from a import b, c\n", "c"),
        ("assert $X == 2", "assert $X > 1", 'assert n == 2, "why"\n', '"why"'),
        ("assert $_", "pass", 'assert n, "why"\n', '"why"'),
        ("raise A($X)", "raise B($X)", "raise A(x) from e\n", "from e"),
        ("if y:\n    a()", "if y:\n    b()", "if y:\n    a()\n    free()\n", "free()"),
        ("with a:\n    $$$B", "with b:\n    $$$B", "async with a:\n    c()\n", "async"),
        ("f($A, $B)", "g($A, $B)", "f(1,  # why\n  2)\n", "# why"),
        ({"any": [{"pattern": "import nv"}]}, "import xp", "import nv, other\n", "other"),
    ],
)
def test_a_rewrite_that_would_lose_code_is_a_misfit_that_shows_it(match, rewrite, code, shown):
    with pytest.raises(Misfit) as error:
        rewritten(match, rewrite, code)
    assert f"`{shown}` at a.py:1" in error.value.message


@pytest.mark.parametrize(
    ("match", "rewrite", "code", "expected"),
    [
        ("if y:\n  $$$B", "if z:\n  $$$B", "if y:\n  a\nelse:\n  b\n", "if z:\n  a\nelse:\n  b\n"),
        ("f($$$)", "g()", "f(1, b=2)\n", "g()\n"),
        ("f($_, $A)", "g($A)", "f(1, 2,)\n", "g(2)\n"),
        ("f($A, $A)", "g($A)", "f(x, x)\n", "g(x)\n"),
        ('f("$", $A)', "g($A)", 'f("$", x)\n', "g(x)\n"),
        ({"kind": "assert_statement"}, "pass", 'assert n, "why"\n', "pass\n"),
        ("assert $X", "fix($X)\nassert $X", 'assert n, "why"\n', 'fix(n)\nassert n, "why"\n'),
        ("if y:\n    a()", "if y:\n    b()", "if y:\n    a()  # why\n", "if y:\n    b()  # why\n"),
    ],
)
def test_what_is_matched_on_purpose_goes_and_the_rest_stays(match, rewrite, code, expected):
    assert rewritten(match, rewrite, code) == expected


def test_the_bundled_import_rule_stops_at_a_second_name():
    (rule,) = load_module(f"{bundled_folder()}/kunlun-xpuml").rules
    with pytest.raises(Misfit, match="`psutil`"):
        outcome(rule, "import pynvml, psutil\n")


def test_the_bundled_insertion_keeps_a_message_and_is_made_once():
    rule = load_module(f"{bundled_folder()}/kunlun-flash2-varlen").rules[-1]
    once = outcome(rule, 'assert lse.dim() == 2, "flat"\n')
    assert once.endswith('max_seqlen_Q)\nassert lse.dim() == 2, "flat"\n')
    assert outcome(rule, once) == once
