"""Whether a hook fits its target, with Python's own calls as the oracle."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portkit_runtime._format.signatures import live_signature, misfits, signature_of

PARAMETERS = [
    "",
    "a",
    "a, b",
    "a, b=0",
    "a=0, b=0",
    "a, *, b",
    "a, *, b=0",
    "a, *r, **k",
    "*r, **k",
]


@given(st.sampled_from(PARAMETERS), st.sampled_from(PARAMETERS))
def test_a_hook_that_fits_takes_every_call_that_its_target_takes(ours, theirs):
    def accepted(parameters):
        function, calls = eval(f"lambda {parameters}: 0"), set()
        for count in range(4):
            for names in ("", "a", "b", "ab"):
                try:
                    function(*range(count), **dict.fromkeys(names))
                    calls.add((count, names))
                except TypeError:
                    pass
        return calls

    hook, target = (signature_of(ast.parse(f"def f({p}): 0").body[0].args) for p in (ours, theirs))
    if not theirs.startswith("*"):
        assert (not misfits(hook, target)) == (accepted(theirs) <= accepted(ours))


@pytest.mark.parametrize("parameters", [*PARAMETERS, "a, /, b=0, *r, c, d=0, **k"])
@pytest.mark.parametrize("skip", [0, 1])
def test_a_function_and_its_syntax_tree_have_one_signature(parameters, skip):
    source = f"lambda {parameters}: (local := 0)"
    written = signature_of(ast.parse(source, mode="eval").body.args, skip)
    assert live_signature(eval(source), skip) == written


@pytest.mark.parametrize(
    ("ours", "theirs", "clauses"),
    [
        ("b, a", "a, b", ["it takes b where upstream takes a"]),
        ("a", "a, b=0", ["it does not take b"]),
        ("a, b, c", "a, b", ["it requires c, which upstream does not have"]),
        ("a", "a=0", []),
        ("a", "a, *r, **k", []),
        ("a, *, b", "a, b", []),
    ],
)
def test_the_run_time_refuses_only_what_breaks_a_plain_call(ours, theirs, clauses):
    hook, target = (live_signature(eval(f"lambda {p}: 0")) for p in (ours, theirs))
    assert misfits(hook, target, strict=False) == clauses
    assert misfits(hook, target)
