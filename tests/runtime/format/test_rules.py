"""Rules on files that are not plain UTF-8."""

import pytest

from portkit_runtime._format.errors import Misfit
from portkit_runtime._format.rule_table import Rule
from portkit_runtime._format.rules import apply_rule


def rewritten(path, data, rewrite):
    return apply_rule(Rule((path,), {"pattern": "old"}, rewrite), path, data, "rule 1").data


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1251", "shift_jis"])
def test_a_python_file_keeps_the_encoding_that_it_declares(encoding):
    text = f"# coding: {encoding.removesuffix('-sig')}\nx = 'Ж', old\n"
    expected = text.replace("old", "'Я'").encode(encoding)
    assert rewritten("a.py", text.encode(encoding), "'Я'") == expected


def test_bytes_that_are_not_utf_8_are_kept():
    assert rewritten("a.c", b"/* \xe9\xff */ int x = old;", "b") == b"/* \xe9\xff */ int x = b;"


def test_a_rewrite_is_not_put_beside_bytes_of_another_encoding():
    with pytest.raises(Misfit, match="cannot hold the rewrite"):
        rewritten("a.c", b"/* \xe9 */ int x = old;", '"é"')


def test_an_unknown_coding_is_named():
    with pytest.raises(Misfit, match=r"a\.py: unknown encoding: klingon"):
        rewritten("a.py", b"# coding: klingon\nold\n", "new")
