"""The short cuts of the source cache, against analysing whole files."""

import random

import pytest

from portkit.python.abridge import Functions
from portkit.python.cache import SourceCache
from portkit.python.outline import outline_of
from portkit.python.parse import compiles, parse
from portkit.python.pyflakes import find_problems
from portkit.python.ruff import cleared
from portkit.python.sketch import sketch

BLOCKS = [
    *(
        "import x\n",
        "x = y\n",
        "y: int\n",
        "y = 1\n",
        "del x\n",
        "# x\n",
        "\n",
        "class A:\n  y = 1\n",
    ),
    *(
        "def f():\n  return x\n",
        "def g(x):\n  y\n",
        "  y = x\n",
        "  def m(s): len(y)\n",
        "  global x\n",
    ),
    *("@x\n", "def h(\n  a=y,\n):  # '\n  f()\n", "def f(): y\n", "import g\n", "g()\n", "del f\n"),
    *('  """\ndef f():\n  x\n"""\n', "  [\n1]\n", "  def n():\n    import y\n", "if x:\r\n  1\r\n"),
]


def edits():
    """Seeded pairs of sources that differ by one block."""
    chance = random.Random(0)
    for _ in range(600):
        blocks = chance.choices(BLOCKS, k=chance.randint(0, 6))
        at = chance.randint(0, len(blocks))
        edited = [*blocks[:at], chance.choice(["", *BLOCKS]), *blocks[at + chance.randint(0, 1) :]]
        yield "".join(blocks).encode(), "".join(edited).encode()


def test_skipping_unchanged_functions_hides_nothing(repo):
    clean = spared = 0
    for texts in edits():
        old, new = (repo.objects.write("blob", text) for text in texts)
        cache = SourceCache(repo)
        if not all(cache.are_clean([("a.py", old, new)])):
            continue
        before, after = (cache.problems(oid, "a.py") for oid in (old, new))
        if before is not None:
            assert {p[:2] for p in after} <= {p[:2] for p in before}, texts
            clean += 1
            # A problem that was overlooked shows that its function really was skipped.
            spared += bool(after)
    assert clean >= 30
    assert spared >= 1


def test_an_outline_is_the_same_without_function_bodies(repo):
    shortened = 0
    for _, source in edits():
        if tree := parse(source):
            outline = SourceCache(repo).outline(repo.objects.write("blob", source))
            assert outline == outline_of(tree, source), source
            abridged = Functions(source).abridge(lambda function: False)
            shortened += abridged is not None and abridged.text != source
    assert shortened >= 50


def test_a_sketch_has_the_outlines_names_and_at_least_its_imports():
    odd = [
        b"def f():\n  if x: import a; from . import (b,  # )\n c)\n  yield from d; import e\n",
        b"class A:\n  'import no'\n  def m(s):\n    from a \\\n import b\n    global g, h\n",
        b"@d(\n  1,\n)\nasync def f(): reimport = is_global = 1\n__all__ = ['f']\n",
        b"x = '''\ndef no(): ...\n'''\ndef f():\n  if (w := 1): ...\n",
    ]
    sketched = 0
    for source in [*odd, *(new for _, new in edits())]:
        if (tree := parse(source)) and (quick := sketch(source)):
            exact = outline_of(tree, source)
            assert (quick.names, quick.listed) == (exact.names, exact.listed), source
            assert {one[:2] for one in quick.imports} >= {one[:2] for one in exact.imports}, source
            sketched += 1
    assert all(map(sketch, odd))
    assert sketched >= 100


def test_ruff_clears_no_file_in_which_pyflakes_finds_a_problem():
    odd = [
        b"import a.b\ndef a(): ...\n",
        b"__all__ = ['a']\nimport a\ndel a\n",
        b"def _a(): ...\ndef _a(): ...\n",
        b"# ruff: disable[F821]\na\n# ruff: enable[F821]\n",
        b"# coding: latin-1\n# \xe9\na\n",
        b"a = 1\ndef f():\n  a += 1\n",
        b"def get(): return _b\ndef start():\n  global _a, _b\n  _b = 1\n_a = None\n",
        b"from a import *\nb\n",
        b"def f(a: 'B'): ...\n",
    ]
    sources = [*odd, *{new for _, new in edits() if compiles(new)}]
    passed = [source for source, clear in zip(sources, cleared(sources), strict=True) if clear]

    assert [source for source in passed if find_problems(parse(source), source, "a.py")] == []
    assert len(passed) >= 15


@pytest.mark.parametrize("script", ["exit 0", "echo '[]'; exit 1", "echo what; exit 1", None])
def test_a_ruff_that_does_not_look_clears_nothing(monkeypatch, tmp_path, script):
    program = tmp_path / "ruff"
    if script:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
    monkeypatch.setattr("ruff.__main__.find_ruff_bin", lambda: str(program))

    assert cleared([b"x = 1\n"]) == [False]
