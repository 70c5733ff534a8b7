import textwrap
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portkit.conflicts.resolvers.chain import RESOLVERS, resolve_text
from portkit.conflicts.resolvers.hunk_site import Site
from portkit.conflicts.resolvers.target_history import TargetHistory
from portkit.diff.align import differences
from portkit.diff.three_way import ConflictHunk, hunks_in, merge_lines
from portkit.git.commits import write_commit
from portkit.model import Change
from portkit.python.parse import parse
from portkit.python.pyflakes import find_problems
from tests.conflicts.helpers import Clash, files_of
from tests.support import numbered

RUN = "def run(device):\n    device.prepare(16)\n    return device.launch()\n"
KEEP = "KEEP = True\n\n\n"
LONG = "def long():\n" + textwrap.indent(numbered(12), "    ")
JOBS = "build:\n  run: make\n"


def bracketed(names):
    return "from m import (\n" + "".join(f"    {name},\n" for name in names) + ")\n"


def table(*keys):
    return "T = {\n" + "".join(f"    '{key}': dict(size=1, fast=True),\n" for key in keys) + "}\n"


# The resolver and the path, then the base, the target, the change and the result.
RESOLVED = {
    "touching lines": (
        "neighbours", "a.py", "a = 1\nb = 2\n", "a = 5\nb = 2\n", "a = 1\nb = 6\n", "a = 5\nb = 6\n"
    ),
    "an entry before entries that the target lacks": (
        "neighbours", "a.txt", "a\n\nold\n", "a\n", "a\n\nnew\n\nold\n", "a\n\nnew\n"
    ),
    "CRLF and no last newline": (
        "neighbours", "a.txt", "a\r\nb", "A\r\nb", "a\r\nB", "A\r\nB"
    ),
    "the target has the edit and more": (
        "included", "a.py", "a = 1\n", "a = 2\nb = 3\n", "a = 2\n", "a = 2\nb = 3\n"
    ),
    "the target rewrapped a call": (
        "formatting", "a.py", "print(1, 2)\n", "print(\n    1,\n    2,\n)\n",
        "print(1, 3)\n", "print(1, 3)\n",
    ),
    "different arguments": (
        "words", "a.py", "print(1, 2)\n", "print(5, 2)\n", "print(1, 6)\n", "print(5, 6)\n"
    ),
    "two new names from one module": (
        "imports", "a.py", "from m import a\n", "from m import a, c\n",
        "from m import a, b\n", "from m import a, b, c\n",
    ),
    "names inside brackets": (
        "imports", "a.py",
        *map(bracketed, ("az", "abz", "acz", "abcz")),
    ),
    "a new name from a module that moved": (
        "imports", "a.py", "from m import a\n", "from pkg.m import a\n",
        "from m import a, b\n", "from pkg.m import a, b\n",
    ),
    "two new choices": (
        "lists", "a.py", "A = ['cpu']\n", "A = ['cpu', 'tpu']\n", "A = ['cpu', 'xpu']\n",
        "A = ['cpu', 'xpu', 'tpu']\n",
    ),
    "one choice in two quotings": (
        "lists", "a.py", "A = [1]\n", "A = [1, 'x', 2]\n", 'A = [1, "x"]\n', "A = [1, 'x', 2]\n"
    ),
    "two new first choices": (
        "lists", "a.py", "A = [1]\n", "A = [2, 1]\n", "A = [3, 1]\n", "A = [3, 2, 1]\n"
    ),
    "the target's new parameter keeps its position": (
        "lists", "a.py", "def f(a): ...\n", "def f(a, b=1): ...\n", "def f(a, c=(1, 2)): ...\n",
        "def f(a, b=1, c=(1, 2)): ...\n",
    ),
    "two like entries of a dict, with CRLF": (
        "lists", "a.py",
        *(table(*keys).replace("\n", "\r\n") for keys in ("a", "ab", "ac", "acb")),
    ),
    "imports keep their comments": (
        "imports", "a.py", "import a\n", "import a\nimport b  # noqa: F401\n",
        "import a\n# For the device.\nimport c\n",
        "import a\nimport b  # noqa: F401\n# For the device.\nimport c\n",
    ),
    "a formatter's quotes and comment indentation": (
        "formatting", "a.py", " # One\nprint('a')\n", '# One\nprint("a")\n',
        " # Two\nprint('b')\n", " # Two\nprint('b')\n",
    ),
    "two long new functions": (
        "additions", "a.py", KEEP, KEEP + LONG, KEEP + RUN, KEEP + LONG + RUN
    ),
    "two new functions": (
        "additions", "a.py", KEEP, KEEP + "def one():\n    pass\n", KEEP + RUN,
        KEEP + "def one():\n    pass\n" + RUN,
    ),
    "a longer function beside a new one": (
        "additions", "a.py", "def f():\n    a = 1\n", "def f():\n    a = 1\ndef g():\n    pass\n",
        "def f():\n    a = 1\n    return a\n",
        "def f():\n    a = 1\n    return a\ndef g():\n    pass\n",
    ),
}  # fmt: skip

LEFT = {
    "two values": ("a.py", "a = 1\n", "a = 2\n", "a = 3\n"),
    "two versions": ("a.txt", "torch==2.1.0\n", "torch==2.2.0\n", "torch==2.1.1\n"),
    "two parts of one string": ("a.py", 'a = "x y z"\n', 'a = "w y z"\n', 'a = "x y v"\n'),
    "two parts of one name": ("a.yaml", "a: gpt-x-s\n", "a: opt-x-s\n", "a: gpt-x-l\n"),
    "two factors of one value": ("a.py", "a = 10 * 60\n", "a = 20 * 60\n", "a = 10 * 30\n"),
    "one setting made twice": ("a.sh", "a\n", "a\nulimit -n 64\n", "a\nulimit -n 99\n"),
    "a reworded line against its removal": (
        "a.txt", "a\nskip this test until release one\n", "a\nskip this test until release two\n",
        "a\n",
    ),
    "a key for a deleted block": (
        "a.yaml", JOBS + "lint:\n  run: ruff\n", JOBS, JOBS + "lint:\n  run: ruff\n  if: never\n"
    ),
    "a line for a deleted function with a twin": (
        "a.py", "def f_a(x, y):\n    x()\ndef f_b(x, y):\n    y()\n", "def f_a(x, y):\n    x()\n",
        "def f_a(x, y):\n    x()\ndef f_b(x, y):\n    y()\n    y(1)\n",
    ),
    "a use of a renamed option": (
        "a.sh", "run --max_len 1\n", "run --limit 1\n", "run --max_len 1\nstop max_len\n"
    ),
    "a large change next door": ("a.txt", "a\nb\n", "A\nb\n", "a\n" + numbered(60)),
    "one name added twice": ("a.py", KEEP, KEEP + "SIZE = 1\n", KEEP + "SIZE = 2\n"),
    "one key added twice": ("a.yaml", "a: 1\n", "a: 1\nsize: 1\n", "a: 1\nsize: big\n"),
    "two new branches": (
        "a.py", KEEP, KEEP + "if KEEP:\n    a = 1\n", KEEP + "for b in ():\n    c = 2\n"
    ),
    "two long additions": ("a.txt", KEEP, KEEP + numbered(9), KEEP + RUN),
    "a new line that should follow its neighbour's edit": (
        "a.md", "The small model needs 64G of memory\n",
        "The small model needs 64G of memory\nThe large model needs 96G of memory\n",
        "The small model needs 64GB of memory now\n",
    ),
    "one parameter added twice": ("a.c", "f(a);\n", "f(a, b=1);\n", "f(a, b=2);\n"),
    "a required parameter after an optional one": (
        "a.py", "def f(a): ...\n", "def f(a, b=1): ...\n", "def f(a, c): ...\n"
    ),
    "a list in a sentence": ("a.md", "On CPU.\n", "On CPU, TPU.\n", "On CPU, XPU.\n"),
    "a new line in a form that the target has left": (
        "a.sh", "lint core --config old\nlint tests --config old\n",
        "lint core --quick\nlint tests --quick\n",
        "lint core --config old\nlint tests --config old\nlint xpu --config old\n",
    ),
    "two new files": ("a.txt", None, "one\n", "two\n"),
    "a use of a renamed variable": ("a.py", "a = 1\n", "b = 1\n", "a = 1\nprint(a)\n"),
    "a use of a removed import": ("a.py", "import os\n", "import re\n", "import os\nos.sep\n"),
    "a use of a renamed attribute": (
        "a.py", "def f(self):\n    self.a = 1\n", "def f(self):\n    self.b = 1\n",
        "def f(self):\n    self.a = 1\n    print(self.a)\n",
    ),
    "a repeated argument": (
        "a.py", "print(1, 2)\n", "print(1, 2, sep=1)\n", "print(1, sep=2)\nprint(3)\n"
    ),
    "code after a return": (
        "a.py", "def f():\n    print(1)\n", "def f():\n    return 1\n",
        "def f():\n    print(1)\n    print(2)\n",
    ),
    "a line caught by a new block": (
        "a.py", "if 1:\n    a = 1\n", "while 0:\n    pass\nfor b in ():\n    c = 2\n",
        "if 1:\n    a = 1\n    d = 3\n",
    ),
    "indentation is not formatting": (
        "a.py", "if 1:\n    a = 1\n    b = 2\n", "if 1:\n    a = 1\nb = 2\n",
        "if 1:\n    a = 1\n    pass\n",
    ),
    "broken JSON": (
        "a.json", '{\n"a": 1,\n"b": 2\n}\n', '{\n"a": 1,\n"c": 2\n}\n', '{\n"c": 1,\n"b": 2\n}\n'
    ),
    "broken TOML": ("a.toml", "a = 1\nb = 2\n", "a = 1\nc = 2\n", "c = 1\nb = 2\n"),
    "lines run together": ("a.txt", "a\n", "a\none", "a\ntwo"),
    "the target added to what the change removes": (
        "a.py", KEEP + RUN, KEEP + RUN.replace("16", "8") + "OTHER = 1\n", "import os\n"
    ),
    "only edits to deleted code": ("a.py", KEEP + RUN, KEEP, KEEP + RUN.replace("16", "8")),
    "binary": ("a.bin", "\0\na\nb\n", "\0\nA\nb\n", "\0\na\nB\n"),
}  # fmt: skip


def clash(repo, path, base, ours, theirs, **settings):
    return Clash(repo, {path: base}, {path: ours}, {path: theirs}, **settings)


@pytest.mark.parametrize("case", RESOLVED)
def test_resolved(repo, case):
    name, path, *sides, result = RESOLVED[case]
    conflict = clash(repo, path, *sides)
    assert conflict.settle() == conflict.merge
    merge = conflict.settle(resolve=True)
    assert merge.clean
    assert files_of(repo, merge.tree) == {path: result}
    assert name in [done.by for done in merge.resolved]
    assert all("-<<<<<<< HEAD" in done.diff for done in merge.resolved)
    without = clash(repo, path, *sides, skip_resolvers=[name]).settle(resolve=True)
    assert name not in [done.by for done in without.resolved]


@pytest.mark.parametrize("case", LEFT)
def test_left_to_a_person(repo, case):
    conflict = clash(repo, *LEFT[case])
    assert conflict.settle(resolve=True) == conflict.merge


ABSENT = pytest.mark.parametrize(
    ("name", "rest"), [("absent-file", None), ("absent-lines", KEEP + numbered(40))]
)


def edit_of_run(rest):
    """The base, a target without `run`, and a change to `run` and to another file."""
    base = {"a.py": (rest or "") + RUN, "b.py": numbered()}
    return base, {"a.py": rest}, {"a.py": base["a.py"].replace("(16)", "(8)"), "new.py": "x = 1\n"}


@ABSENT
def test_an_edit_to_what_the_target_never_had_is_dropped_unless_it_moved(repo, name, rest):
    base, ours, theirs = edit_of_run(rest)
    merge = Clash(repo, base, ours, theirs, behind=True).settle(resolve=True)
    assert merge.clean
    assert [done.by for done in merge.resolved] == [name]
    assert files_of(repo, merge.tree).get("a.py") == rest
    assert "-    device.prepare(8)\n" in merge.resolved[0].diff
    assert (
        not Clash(repo, base, ours, theirs, behind=True, skip_resolvers=[name]).settle(True).clean
    )
    moved = {"a.py": rest, "b.py": numbered() + RUN}
    assert not Clash(repo, base, moved, theirs, behind=True).settle(resolve=True).clean
    whole_change = {"a.py": theirs["a.py"]}
    assert not Clash(repo, base, ours, whole_change, behind=True).settle(resolve=True).clean


@ABSENT
@pytest.mark.parametrize("history", ["plain", "squashed", "merged", "imported", "shallow"])
def test_an_edit_to_what_the_target_deleted_is_not_taken_as_absent(repo, name, rest, history):
    conflict = Clash(repo, *edit_of_run(rest), skip_resolvers=["deleted-upstream"])

    def commit(tree, *parents):
        return write_commit(repo, tree, parents, f"Made for {history}\n")

    base, root = conflict.change.base, commit(conflict.onto)
    if history == "squashed":
        conflict.change.parent = write_commit(repo, base, (root,), "Sync\n")
        conflict.target = commit(conflict.onto, commit(base, root))
    elif history == "merged":
        conflict.target = commit(conflict.onto, root, conflict.change.parent)
    elif history == "imported":
        conflict.target = root
    elif history == "shallow":
        conflict.target = edge = commit(conflict.onto, conflict.target)
        conflict.change.parent = commit(base, edge)
        Path(repo.git_dir, "shallow").write_text(f"{edge}\n")
    assert conflict.settle(resolve=True) == conflict.merge


def test_an_entry_added_among_absent_ones_is_not_dropped(repo):
    base = JOBS + "  needs: setup\nlint:\n  run: ruff\n"
    theirs = {"a.yaml": base.replace("lint", "  timeout: 5\nlint"), "new.py": "x = 1\n"}
    conflict = Clash(repo, {"a.yaml": base}, {"a.yaml": JOBS}, theirs, behind=True)
    assert not conflict.settle(resolve=True).clean


def test_an_edit_to_code_that_moved_within_the_file_is_not_dropped(repo):
    base = RUN + numbered()
    theirs = {"a.py": base.replace("(16)", "(8)"), "new.py": "x = 1\n"}
    conflict = Clash(repo, {"a.py": base}, {"a.py": numbered() + RUN}, theirs, behind=True)
    assert not conflict.settle(resolve=True).clean


PIN = "a\npin the torch package to {}\n"


@pytest.mark.parametrize("theirs", [PIN.format("2.3"), "a\n", None])
def test_an_earlier_wording_gives_way_but_one_of_the_targets_own_does_not(repo, theirs):
    sides = "a.txt", PIN.format("2.2"), PIN.format("2.1"), theirs
    merge = clash(repo, *sides, behind=True).settle(resolve=True)
    assert [done.by for done in merge.resolved] == ["outdated"]
    skip = ["stays-deleted"]
    assert files_of(repo, merge.tree).get("a.txt") == theirs
    assert (
        not clash(repo, *sides, behind=True, skip_resolvers=["outdated", *skip]).settle(True).clean
    )
    assert not clash(repo, *sides, skip_resolvers=skip).settle(resolve=True).clean
    diverged = clash(repo, *sides[:2], PIN.format("2.0"), theirs, skip_resolvers=skip)
    behind = clash(repo, *sides, behind=True)
    diverged.change = behind.change
    diverged.target = write_commit(repo, diverged.onto, (behind.target,), "Its own pin\n")
    assert not diverged.settle(resolve=True).clean


def test_an_unpicked_commit_does_not_come_along(repo):
    wordings = map(PIN.format, ("2.2 nightly", "2.1", "2.3 nightly"))
    assert not clash(repo, "a.txt", *wordings, behind=True).settle(resolve=True).clean


def test_only_the_hard_file_is_left(repo):
    base = {"a.txt": "a\nb\n", "data.txt": "1\n"}
    ours, theirs = {"a.txt": "A\nb\n", "data.txt": "2\n"}, {"a.txt": "a\nB\n", "data.txt": "3\n"}
    merge = Clash(repo, base, ours, theirs).settle(resolve=True)
    assert [file.path for file in merge.files] == ["data.txt"]
    assert merge.messages == ["CONFLICT (content): Merge conflict in data.txt"]
    assert files_of(repo, merge.tree)["a.txt"] == "A\nB\n"


def test_a_file_that_attributes_keep_from_merging_is_left(repo):
    base = {".gitattributes": "*.lock -merge\n", "a.lock": "a\nb\n"}
    assert not Clash(repo, base, {"a.lock": "A\nb\n"}, {"a.lock": "a\nB\n"}).settle(True).clean


def test_a_new_file_in_a_moved_directory_is_left(repo):
    moved = {"old/a.py": None, "new/a.py": numbered()}
    conflict = Clash(repo, {"old/a.py": numbered()}, moved, {"old/b.py": RUN})
    assert conflict.settle(resolve=True) == conflict.merge


def test_a_conflict_without_files_outlasts_the_others(repo):
    base = {"old/a": numbered(), "old/b": RUN, "c.txt": "a\nb\n"}
    split = {"old/a": None, "old/b": None, "x/a": numbered(), "y/b": RUN, "c.txt": "A\nb\n"}
    merge = Clash(repo, base, split, {"old/new": "new\n", "c.txt": "a\nB\n"}).settle(True)
    assert not merge.clean
    assert merge.files == []
    assert "directory rename split" in merge.messages[0]


STATEMENTS = [
    *("import os\n", "from m import a, b\n", "from m import (\n", "    c,\n", ")\n", "\n"),
    *("x = 1\n", "x = 2\n", "print(x, 1)\n", "if x:\n", "    y = os\n", "# note\n", "z", "\f\r"),
]
PROGRAMS = st.lists(st.sampled_from(STATEMENTS), max_size=6).map("".join)


def undefined_names(source):
    return {p.name for p in find_problems(parse(source), source, "a.py") if p.kind == "undefined"}


def test_any_resolution_is_whole_and_has_no_new_undefined_name(repo):
    unrelated = TargetHistory(repo, Change("", None), repo.empty_tree, "HEAD")
    resolved = Counter()

    @settings(max_examples=600)
    @given(PROGRAMS, PROGRAMS, PROGRAMS, st.sampled_from(["a.py", "a.txt"]))
    def check(base, ours, theirs, path):
        sides = ConflictHunk(base, ours, theirs)
        pieces = merge_lines(sides)
        if found := resolve_text(pieces, Site(path, sides, unrelated)):
            lines, names = found
            resolved[path] += bool(hunks_in(pieces))
            assert not hunks_in(lines)
            assert names
            assert set(names) <= set(RESOLVERS)
            if path == "a.py":
                assert undefined_names("".join(lines).encode()) <= undefined_names(ours.encode())

    check()
    # Resolvers that refused every conflict would pass all of the above.
    assert resolved["a.py"] >= 3
    assert resolved["a.txt"] >= 3


@given(st.text("abcd", max_size=20), st.text("abcd", max_size=20), st.booleans())
def test_differences_rebuild_the_new_sequence(old, new, coarse):
    for span in reversed(differences(old, new, coarse=coarse)):
        old = old[: span.start] + new[span.new_start : span.new_end] + old[span.end :]
    assert old == new
