"""wrap and replace, on every kind of thing that can be called."""

import asyncio
import inspect
import math
import pickle

import pytest

from portkit_runtime import PatchError, deactivate
from tests.runtime.lab import up

PLAIN = """
def f(x, y=1, *, z=2):
    "Adds."
    return x + y + z
"""
TENFOLD = """
@wrap("up.core:{}")
def tenfold(original, *args, **kwargs):
    return 10 * original(*args, **kwargs)
"""


@pytest.mark.parametrize("imported_first", [True, False])
def test_earlier_aliases_and_registries_are_patched(lab, imported_first):
    lab.install(PLAIN, user="from up.core import f as g\nTABLE = {'f': g}")
    if imported_first:
        up("user")
    lab.hook(TENFOLD.format("f"))
    assert (up("user").g(1), up("user").TABLE["f"](1, z=0)) == (40, 20)


@pytest.mark.parametrize(
    "hook",
    [
        TENFOLD.format("f"),
        '@wrap("up.core:f")\ndef g(original, x, /, y=1, *, z=2): return 10 * original(x, y, z=z)',
        '@replace("up.core:f")\ndef g(x, y=1, *, z=2): return 10 * (x + y + z)',
    ],
)
def test_name_signature_and_pickling_are_kept_and_undo_is_exact(lab, hook):
    lab.install(PLAIN)
    f = up().f
    before = f.__code__, f.__defaults__, f.__kwdefaults__, dict(vars(f))
    lab.hook(hook)
    assert (f(1), f(1, y=0, z=0)) == (40, 10)
    assert (f.__name__, f.__module__, f.__doc__) == ("f", "up.core", "Adds.")
    assert str(inspect.signature(f)) == "(x, y=1, *, z=2)"
    assert inspect.getfullargspec(f).args == ["x", "y"]
    assert pickle.loads(pickle.dumps(f)) is f is up().f
    deactivate("fix")
    assert (f.__code__, f.__defaults__, f.__kwdefaults__, vars(f)) == before


def test_a_wrapper_gets_arguments_as_they_were_given_and_its_own_globals(lab):
    lab.install(PLAIN + "NAME = 'upstream'")
    lab.hook('NAME = "hook"\n@wrap("up.core:f")\ndef f(original, *a, **k): return a, k, NAME')
    assert up().f(1, y=3) == ((1,), {"y": 3}, "hook")


def test_the_source_shown_for_a_replaced_function_is_the_replacement(lab):
    lab.install("def f(): return 'old'")
    lab.hook('@replace("up.core:f")\ndef f(): return "new"')
    assert "new" in inspect.getsource(up().f)


def test_closures_and_decorated_functions(lab):
    lab.install("""
        import functools
        def plus(n):
            def decorate(function):
                @functools.wraps(function)
                def inner(*args): return function(*args) + n
                return inner
            return decorate
        @plus(1)
        def f(x): return x
        @plus(1)
        def other(x): return x
    """)
    lab.hook(TENFOLD.format("f"))
    assert (up().f(1), up().other(1)) == (20, 2)


def test_coroutines_and_generators_stay_so(lab):
    lab.install("""
        async def a(): return 1
        async def b(): return 1
        def g():
            got = yield 1
            return got
        async def ag(log):
            try:
                log.append((yield 1))
                yield 2
            except KeyError:
                yield "caught"
            finally:
                log.append("closed")
    """)
    lab.hook("""
        @wrap("up.core:a")
        async def a(original): return await original() + 1
        @wrap("up.core:b")
        @wrap("up.core:g")
        @wrap("up.core:ag")
        def through(original, *args): return original(*args)
    """)
    core = up()
    assert all(map(inspect.iscoroutinefunction, [core.a, core.b]))
    assert inspect.isgeneratorfunction(core.g)
    assert inspect.isasyncgenfunction(core.ag)
    generator = core.g()
    next(generator)
    with pytest.raises(StopIteration, match="sent"):
        generator.send("sent")

    async def drive():
        log = []
        stream = core.ag(log)
        items = [await anext(stream), await stream.asend("in"), await stream.athrow(KeyError())]
        await stream.aclose()
        return await core.a(), await core.b(), items, log, [item async for item in core.ag([])]

    assert asyncio.run(drive()) == (2, 1, [1, 2, "caught"], ["in", "closed"], [1, 2])


CLASSES = """
import functools
class Base:
    __secret = 5
    def plain(self): return 1
    @staticmethod
    def static(): return 1
    @classmethod
    def of_class(cls): return len(cls.__name__)
    @property
    def value(self): return self.__dict__.get("stored", 1)
    @value.setter
    def value(self, new): self.stored = new
    @functools.cached_property
    def once(self): return 1
    @staticmethod
    @functools.cache
    def remembered(): return 1
    async def later(self): return 1
class Sub(Base): pass
class Own(Base):
    def plain(self): return super().plain() + 1
"""
USES = {
    "plain": lambda cls: cls().plain(),
    "static": lambda cls: cls().static() * cls.static() // cls.static(),
    "of_class": lambda cls: cls().of_class() // len(cls.__name__),
    "value": lambda cls: cls().value,
    "once": lambda cls: cls().once,
    "remembered": lambda cls: cls.remembered(),
}


@pytest.mark.parametrize("name", USES)
@pytest.mark.parametrize(("owner", "patched"), [("Base", (10, 10)), ("Sub", (1, 10))])
def test_each_kind_of_method_binds_rightly_and_comes_back(lab, name, owner, patched):
    lab.install(CLASSES)
    classes, use = (up().Base, up().Sub), USES[name]
    before = [dict(vars(cls)) for cls in classes]
    assert tuple(map(use, classes)) == (1, 1)
    lab.hook(TENFOLD.format(f"{owner}.{name}"))
    assert tuple(map(use, classes)) == patched
    deactivate()
    assert tuple(map(use, classes)) == (1, 1)
    assert [dict(vars(cls)) for cls in classes] == before


def test_an_inherited_coroutine_stays_one(lab):
    lab.install(CLASSES)
    lab.hook(
        '@wrap("up.core:Sub.later")\nasync def f(original, self): return await original(self) + 1'
    )
    assert inspect.iscoroutinefunction(up().Sub.later)
    assert asyncio.run(up().Sub().later()) == 2


def test_an_inherited_method_follows_a_diamond_and_a_later_patch_of_its_base(lab):
    lab.install(CLASSES + "class Both(Sub, Own): pass")
    lab.hook(TENFOLD.format("Sub.plain"))
    lab.hook('@replace("up.core:Base.plain")\ndef f(self): return 3', "second")
    assert (up().Sub().plain(), up().Both().plain()) == (30, 40)


def test_both_halves_of_an_inherited_property(lab):
    lab.install(CLASSES)
    lab.hook(
        TENFOLD.format("Sub.value")
        + """
@wrap("up.core:Sub.value.fset")
def store(original, self, new): original(self, new + 1)
"""
    )
    base, sub = up().Base(), up().Sub()
    base.value = sub.value = 2
    assert (base.value, sub.value) == (2, 30)


@pytest.mark.parametrize(
    ("hook", "expected"),
    [
        (TENFOLD.format("Own.plain"), 20),
        ('@replace("up.core:Own.plain")\ndef f(self): return super().plain() + 5', 6),
        ('@wrap("up.core:Own.plain")\ndef f(old, me): return old(me) + super().plain()', 3),
        ('@wrap("up.core:Own.plain")\ndef f(old, *a): return [super().plain() for _ in a][0]', 1),
        ('@replace("up.core:Base.plain")\ndef f(self): return self.__secret', 6),
    ],
)
def test_super_and_private_names_work_as_in_the_class(lab, hook, expected):
    lab.install(CLASSES)
    lab.hook(hook)
    assert up().Own().plain() == expected


def test_a_cached_function_forgets_results_from_before(lab):
    lab.install("import functools\n@functools.lru_cache\ndef f(x): return x")
    f = up().f
    assert f(1) == 1
    lab.hook(TENFOLD.format("f"))
    assert (f(1), f(1), f.cache_info().hits) == (10, 10, 1)
    deactivate()
    assert f(1) == 1


def test_a_builtin_is_rebound_with_its_aliases(lab):
    lab.install("from math import sqrt", user="from up.core import sqrt as root\nALL = {'r': root}")
    user, real = up("user"), math.sqrt
    lab.hook(TENFOLD.format("sqrt"))
    assert (up().sqrt(4), user.root(4), user.ALL["r"](4), math.sqrt(4)) == (20, 20, 20, 2)
    assert pickle.loads(pickle.dumps(user.root)) is up().sqrt
    deactivate()
    assert up().sqrt is user.root is user.ALL["r"] is real


def test_a_method_from_a_builtin_base_and_a_method_of_one_instance(lab):
    lab.install("class Row(list):\n    def size(self): return len(self)\nROW = Row([1])")
    lab.hook(TENFOLD.format("Row.count") + TENFOLD.format("ROW.size"))
    assert (up().Row([1]).count(1), up().ROW.size(), up().Row([1]).size()) == (10, 10, 1)


@pytest.mark.parametrize("order", [["a", "b", "c"], ["c", "b", "a"]])
def test_wrappers_compose_in_series_order_round_the_replacement(lab, order):
    lab.install("def f(): return 'up'")
    lab.module("a", '@wrap("up.core:f")\ndef f(original): return f"a({original()})"')
    lab.module("b", '@replace("up.core:f")\ndef f(): return "b"')
    lab.module("c", '@wrap("up.core:f")\ndef f(original): return f"c({original()})"')
    f = up().f
    for name in order:
        lab.activate(name)
    assert f() == "c(a(b))"
    deactivate("a")
    assert f() == "c(b)"
    deactivate("b")
    assert f() == "c(up)"


@pytest.mark.parametrize(
    "second",
    [
        'replace("up.core:f")(lambda: 2)',
        'replace("up.alias:g")(lambda: 2)',
        'assign("up.core:f", 2)',
    ],
)
def test_two_replacements_are_refused(lab, second):
    lab.install("def f(): return 0", alias="from up.core import f as g")
    up("alias")
    lab.hook('replace("up.core:f")(lambda: 1)', "first")
    with pytest.raises(PatchError, match=r"fix: up\.\w+:\w: first replaces it already"):
        lab.hook(second)
    assert up().f() == 1


def test_variants_that_clash_are_pointed_to_when(lab):
    lab.install("def f(): return 0", version="2.0")
    lab.hook('replace("up.core:f")(lambda: 1)', "new", manifest='package = "up"\nversions = ">=2"')
    with pytest.raises(PatchError, match="new replaces it already") as caught:
        lab.hook('replace("up.core:f")(lambda: 2)', manifest='package = "up"\nversions = "<2"')
    assert "[when]" in caught.value.hint


@pytest.mark.parametrize(
    ("name", "hint"),
    [("f", "renamed"), ("_cache", "renamed"), ("Thing.__inti__", "__init__"), ("thing", "Thing")],
)
def test_pythons_own_names_are_suggested_only_for_one_like_them(lab, name, hint):
    lab.install("class Thing: pass")
    up()
    with pytest.raises(PatchError) as caught:
        lab.hook(f'replace("up.core:{name}")(print)')
    assert hint in caught.value.hint


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ('replace("up.core:f")(lambda x, y=1: 0)', "does not take z"),
        ('@wrap("up.core:f")\nasync def f(original): pass', "`async`"),
        ('@after_import("up.core")\ndef f(core): yield', "did not run"),
        ('wrap("up.core:Thing")(print)', "class cannot be wrapped"),
        ('wrap("up.core:SIZE")(print)', "not a function"),
        ('wrap("up.core:Thing.size")(print)', "not a function"),
        ('wrap("up.core:ff")(print)', "no attribute 'ff'"),
        ('wrap("builtins:int.bit_length")(print)', "cannot be set"),
        ('wrap("up.core.f")(print)', "not a target"),
        ("@wrap\ndef f(): pass", "not a target"),
    ],
)
def test_a_hook_that_cannot_work_is_refused(lab, hook, message):
    lab.install(PLAIN + "SIZE = 1\nclass Thing: size = 1")
    up()
    with pytest.raises(PatchError, match=f"^fix: .*{message}"):
        lab.hook(hook)
