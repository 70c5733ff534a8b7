"""Version ranges, against `packaging` as the oracle."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from portkit_runtime import PatchError
from portkit_runtime._format.versions import ZERO, allows, parse


def joined(*choices):
    return st.tuples(*map(st.sampled_from, choices)).map("".join)


PARTS = (
    ["", "", "", "1!"],
    ["0", "1", "1.0", "1.0.0", "1.1", "1.0.1", "2"],
    ["", "", "a1", "rc1", "-beta.2"],
    ["", "", ".post0", "-1"],
    ["", "", ".dev0", ".dev2"],
    ["", "", "", "+cpu"],
)
OPERATORS = ["==", "!=", "<", "<=", ">", ">=", "~="]


@settings(max_examples=500)
@given(joined(*PARTS), joined(OPERATORS, *PARTS) | joined(["==", "!="], *PARTS[:2], [".*"]))
def test_ranges_mean_what_they_mean_to_pip(version, clause):
    try:
        expected = SpecifierSet(clause).contains(version, prereleases=True)
    except InvalidSpecifier:
        return
    assert allows(clause, parse(version)) == expected


@given(st.text("0123456789.,*<>=!~+- abrcdev\n", max_size=12))
def test_any_text_is_a_range_or_a_clear_error(text):
    try:
        assert allows(text, ZERO) in (True, False)
    except PatchError as error:
        assert "`versions`" in error.message  # noqa: PT017


@pytest.mark.parametrize("text", ["1.0", ">=", ">=1 <2", "~=1", ">=1.*", "<1,oops"])
def test_what_is_not_a_range(text):
    with pytest.raises(PatchError):
        allows(text, parse("5"))
