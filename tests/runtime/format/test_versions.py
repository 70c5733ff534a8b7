"""Version ranges, against `packaging` as the oracle."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from portkit_runtime import PatchError
from portkit_runtime._format.versions import allows, parse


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


@pytest.mark.parametrize("version", ["0", "1.0", "1.1rc1", "2"])
def test_a_mistyped_range_is_read_as_pip_reads_it_or_refused(version):
    chance = random.Random(0)
    read = refused = 0
    for _ in range(1000):
        text = chance.choice([">=1.0,<2", "==1.*", "~=1.0", "!=1.1rc1"])
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice(["", *"012.,*<>=~ x"]) + text[at + chance.randint(0, 1) :]
        if "===" in text:  # Compares any text for pip, but only versions for portkit.
            continue
        try:
            expected = SpecifierSet(text).contains(version, prereleases=True)
        except InvalidSpecifier:
            with pytest.raises(PatchError, match="`versions`"):
                allows(text, parse(version))
            refused += 1
        else:
            assert allows(text, parse(version)) == expected, text
            read += 1
    assert read >= 100
    assert refused >= 100


@pytest.mark.parametrize("text", ["1.0", ">=", ">=1 <2", "~=1", ">=1.*", "<1,oops"])
def test_what_is_not_a_range(text):
    with pytest.raises(PatchError):
        allows(text, parse("5"))
