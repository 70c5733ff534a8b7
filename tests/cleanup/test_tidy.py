import ast
import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portkit.cleanup.whitespace import strip_lines
from tests.support import numbered

RUFF = f"formatter = {json.dumps([sys.executable, '-m', 'ruff', 'format', '--no-cache'])}"


@pytest.fixture
def port(git):
    """Port `steps` over `before` to the branch `out`."""

    def run(before, *steps, settings="", flags=("--fix-whitespace",)):
        git.commit("Start", before)
        git.switch("vendor", "main")
        for number, files in enumerate(steps, 1):
            git.commit(f"Step {number}", files)
        git.switch("main")
        git.commit("Upstream work", {"other.txt": "other\n"})
        git.write({"portkit.toml": settings})
        sources = "--from", "vendor", "--onto", "main", "--branch", "out"
        return git.portkit("port", *sources, *flags, "--json")

    return run


def notes(done):
    return [commit["notes"] for commit in done.json["commits"]]


def test_only_added_lines_are_cleaned_each_in_its_own_commit(port, git):
    done = port(
        {"a.txt": "upstream \n"},
        {"a.txt": "upstream \none \t\n"},
        {"a.txt": "upstream \none \t\nclean\n"},
        {"a.txt": "upstream \nuno \nclean\n\n \n"},
    )
    assert done.code == 0
    assert [git.read(f"out~{n}", "a.txt") for n in (2, 1, 0)] == [
        b"upstream \none\n",
        b"upstream \none\nclean\n",
        b"upstream \nuno\nclean\n",
    ]
    assert [bool(note) for note in notes(done)] == [True, False, True]


def test_a_commit_that_only_cleaned_up_is_listed_as_empty(port):
    done = port({}, {"a.txt": "a \n"}, {"a.txt": "a\n"})
    assert [commit["kind"] for commit in done.json["commits"]] == ["vendor", "empty"]


def test_a_renamed_file_keeps_upstreams_lines(port, git):
    old = numbered(line2="old = 1 ")
    port({"a.py": old}, {"a.py": None, "b.py": old + "new = 2 \n"})
    assert git.read("out", "b.py").decode() == old + "new = 2\n"


def test_attributes_binaries_and_links_are_respected(port, git):
    attributes = "*.md -whitespace\n*.dat binary\n*.eof whitespace=-blank-at-eof\n"
    kept = {"a.md": b"a  \n", "a.dat": b"a \n", "a.bin": b"\0 \n", "a.patch": b"+a \n \n"}
    port({".gitattributes": attributes}, kept | {"a.eof": "a \n\n", "a.bat": "a \r\nb\r\n"})
    expected = kept | {"a.eof": b"a\n\n", "a.bat": b"a\r\nb\r\n"}
    assert {path: git.read("out", path) for path in expected} == expected


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("a.py", b'x = """a \n \nb""" \n# c \\ \n', b'x = """a \n \nb"""\n# c \\\n'),
        ("a.py", b'x = f"""{1} \r\nb""" \r\n', b'x = f"""{1} \r\nb"""\r\n'),
        ("a.py", b"x = 1 \ny = '''open \n\n", b"x = 1\ny = '''open \n\n"),
        ("a.py", b"\xef\xbb\xbf'''a \n''' \n", b"\xef\xbb\xbf'''a \n'''\n"),
        ("tool", b"#!/usr/bin/python3\n'''a \n''' \n", b"#!/usr/bin/python3\n'''a \n'''\n"),
        ("a.sh", b"echo a\\ \necho b \nlast ", b"echo a\\ \necho b\nlast"),
    ],
)
def test_whitespace_that_means_something_stays(path, source, expected):
    assert strip_lines(path, source, range(10)) == expected


PIECES = ['"""', "'''", 'f"""', "'", "#", " ", "\t", "\n", "\r\n", "\r", "\\", "x", "(", ")", "\f"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
@pytest.mark.filterwarnings("ignore")
def test_cleaning_never_changes_a_program(text):
    for source in (text.encode(), f'x = """{text} \n""" \n'.encode()):
        cleaned = strip_lines("a.py", source, range(20))
        assert cleaned.split() == source.split()
        try:
            before = ast.dump(ast.parse(source))
        except SyntaxError:
            continue
        assert ast.dump(ast.parse(cleaned)) == before


def test_the_formatter_is_folded_in_and_leaves_upstreams_lines(port, git):
    done = port(
        {"a.py": "a=1\nb=[1,\n  2]\n", "ruff.toml": "format.quote-style = 'single'\n"},
        {"a.py": 'a=1\nv=dict(k=1,\n  w="x")\nb=[1,\n  2]\n', "note.txt": "x=1\n"},
        {"new.py": "n=( 1 )\n"},
        settings=RUFF,
        flags=(),
    )
    assert git.read("out~", "a.py") == b"a=1\nv = dict(k=1, w='x')\nb=[1,\n  2]\n"
    assert (git.read("out", "new.py"), git.read("out", "note.txt")) == (b"n = 1\n", b"x=1\n")
    assert notes(done) == [["formatted a.py"], ["formatted new.py"]]


def test_formatting_that_would_break_the_file_is_left_out_and_noted(port, git):
    source = "if True:\n  a = 1\n  b = 2\n"
    done = port({"a.py": "if True:\n  a = 1\n"}, {"a.py": source}, settings=RUFF)
    assert git.read("out", "a.py").decode() == source
    assert "left a.py unformatted" in notes(done)[0][0]


def test_one_file_that_the_formatter_rejects_does_not_hold_up_the_rest(port, git):
    done = port({}, {"a.py": "a=(\n", "b.py": "b=1\n"}, {"a.py": "a=(1)\n"}, settings=RUFF)
    assert (git.read("out~", "b.py"), git.read("out", "a.py")) == (b"b = 1\n", b"a = 1\n")
    assert "left a.py unformatted" in notes(done)[0][0]


def test_an_absent_formatter_stops_the_port(port, git):
    done = port({}, {"a.py": "a=1\n"}, settings='formatter = "no-such-formatter -q"')
    assert done.code == 2
    assert not git.has("out")
    assert "no-such-formatter" in done.json["error"]["message"]


@pytest.mark.parametrize("glob", ["pkg/**/*.py", "pkg"])
def test_the_formatters_paths_are_globs_as_in_a_group(port, git, glob):
    settings = f'{RUFF}\nformatter_paths = ["{glob}"]'
    port({}, {"pkg/a.py": "a=1\n", "b.py": "b=1\n"}, settings=settings)
    assert git.read("out", "pkg/a.py") == b"a = 1\n"
    assert git.read("out", "b.py") == b"b=1\n"
