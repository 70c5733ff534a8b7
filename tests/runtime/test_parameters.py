"""Which hooks the run time refuses for their parameters."""

import pytest

from portkit_runtime import PatchError
from tests.runtime.lab import up

CORE = """
    import functools

    def plain(a, b=2, c=3): return a + b + c

    def supplying(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs): return function("context", *args, session=1, **kwargs)
        return wrapper

    def consuming(function):
        @functools.wraps(function)
        def wrapper(flag, *args): return function(*args)
        return wrapper

    @supplying
    def supplied(context, a, session): return a

    @consuming
    def consumed(a): return a

    def popping(function):
        @functools.wraps(function)
        def wrapper(*args, token, **kwargs): return function(*args, **kwargs)
        return wrapper

    def dropping(function):
        @functools.wraps(function)
        def wrapper(*args): return function(args[0], *args[2:])
        return wrapper

    @popping
    def popped(a): return a

    @dropping
    def dropped(a, b, c): return a

    class Thing:
        def method(self, a): return a

    bound = Thing().method
"""


@pytest.mark.parametrize(
    ("kind", "name", "parameters", "call"),
    [
        ("replace", "plain", "x, y, z", "1, 2, 3"),
        ("replace", "plain", "a, b=2, c=3, extra=4", "1"),
        ("replace", "plain", "a, **options", "1, c=3"),
        ("replace", "supplied", "a, session=None", "1"),
        ("replace", "consumed", "flag, a", "True, 1"),
        ("replace", "bound", "a", "1"),
        ("wrap", "plain", "original, a", "1"),
        ("wrap", "plain", "original, x, y", "1, 2"),
        ("wrap", "plain", "original, a, c=3", "1, c=3"),
        ("wrap", "supplied", "original, a", "1"),
        ("wrap", "consumed", "original, flag, a", "True, 1"),
        ("wrap", "bound", "original, a", "1"),
        ("wrap", "popped", "original, a, *, token", "1, token=2"),
        ("replace", "popped", "a, *, token", "1, token=2"),
        ("wrap", "dropped", "original, a, extra, b, c", "1, 2, 3, 4"),
        ("replace", "dropped", "a, extra, b, c", "1, 2, 3, 4"),
    ],
)
def test_a_hook_that_takes_the_programs_calls_runs(lab, kind, name, parameters, call):
    lab.install(CORE)
    lab.hook(f'{kind}("up.core:{name}")(lambda {parameters}: "hooked")')
    assert eval(f"{name}({call})", vars(up())) == "hooked"


@pytest.mark.parametrize(
    ("kind", "name", "parameters", "message"),
    [
        ("replace", "plain", "b, a, c", "takes b where upstream takes a"),
        ("replace", "plain", "a, b, c, d", "requires d"),
        ("replace", "plain", "a, b", "does not take c"),
        ("wrap", "supplied", "original, session, a", "takes session where upstream takes a"),
        ("replace", "supplied", "a", "does not take session"),
        ("wrap", "plain", "original", "does not take a"),
        ("wrap", "plain", "original, a, *, d", "requires d"),
    ],
)
def test_a_hook_that_does_not_fit_is_refused(lab, kind, name, parameters, message):
    lab.install(CORE)
    up()
    with pytest.raises(PatchError, match=message):
        lab.hook(f'{kind}("up.core:{name}")(lambda {parameters}: "hooked")')


@pytest.mark.parametrize(("kind", "first"), [("replace", ""), ("wrap", "original, ")])
def test_a_wrapper_may_supply_what_the_hook_inside_it_requires(lab, kind, first):
    lab.install(CORE)
    lab.hook(
        f'{kind}("up.core:plain")(lambda {first}a, b, c, device: device)\n'
        'wrap("up.core:plain")(lambda original, a, b=2, c=3: original(a, b, c, "xpu"))'
    )
    assert up().plain(1) == "xpu"
