"""The short cuts of the source cache, against analysing whole files."""

import random

from portkit.python.abridge import Functions
from portkit.python.cache import SourceCache
from portkit.python.outline import outline_of
from portkit.python.parse import parse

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
