import pytest

PACKAGE = {"pkg/__init__.py": "", "pkg/a.py": "def f(): ...\n\n\ndef g(): ...\n"}
WITHOUT_F = {"pkg/a.py": "def g(): ...\n"}


def test_an_undefined_name_is_found_with_its_commit_and_its_home(check):
    found = check(
        "names",
        PACKAGE | {"pkg/b.py": "old = upstreams_fault\n"},
        {"pkg/b.py": "x = 1\nold = upstreams_fault\n"},
        {"pkg/b.py": "x = f()\nold = upstreams_fault\n"},
        {"pkg/b.py": "y = 1\nx = f()\nold = [upstreams_fault]\n"},
    )
    assert found["places"] == [("pkg/b.py", 2, 2)]
    assert found["messages"] == ["undefined name 'f'; it is defined in pkg.a (pkg/a.py)"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def f(): ...\ndef f(): ...\n", "duplicate definition of 'f', first defined on line 1"),
        ("def f(): ...\ndef g(): f()\ndef f(): ...\n", "duplicate definition of 'f'"),
        ("class A:\n  def m(s): ...\n  def m(s): ...\n", "duplicate definition of 'm'"),
        ("def f():\n  pass\ndef f():\n  pass\n", "duplicate definition of 'f'"),
        ("from pkg.a import f\ndef f(): ...\n", "duplicate definition of 'f'"),
        ("from pkg.a import f\nfrom sdk import f\n", "duplicate definition of 'f'"),
        ("from pkg.a import h\n", "cannot import name 'h' from 'pkg.a'"),
        ("def late():\n  from .a import h\n", "cannot import name 'h' from '.a'"),
        ("from . import c\n", "cannot import name 'c' from '.'"),
        ("import pkg.c.d\n", "no module named 'pkg.c.d'"),
        ("from pkg.c import (\n  x,\n  y,\n)\n", "no module named 'pkg.c'"),
        ("from .a import *\nf(), h()\n", "undefined name 'h'"),
        ("try:\n  import pkg.c\nexcept KeyError:\n  pass\n", "no module named 'pkg.c'"),
        ("try:\n  import x\nexcept ImportError:\n  import pkg.c\n", "no module named 'pkg.c'"),
        ("__all__ = ['h']\n", "undefined name 'h' in __all__"),
        ("h()  # noqa: E501\n", "undefined name 'h'"),
    ],
)
def test_faults_in_a_changed_file(check, source, message):
    [said] = check("names", PACKAGE, {"pkg/b.py": source})["messages"]
    assert said.startswith(message)


@pytest.mark.parametrize(
    ("upstream", "source"),
    [
        ({}, "import torch.nn\nfrom numpy import anything\n"),
        ({}, "from torch import *\nzeros()\n"),
        ({}, "from pkg.a import f\nfrom .a import f\nimport os.path\nimport os\n"),
        ({}, "from pkg import a, __path__\nimport os\nimport os\n"),
        ({}, "try:\n  from pkg.c import x\nexcept (OSError, ImportError):\n  x = None\n"),
        ({}, "import contextlib\nwith contextlib.suppress(ImportError):\n  import pkg.c\n"),
        ({}, "import sys\nif sys.argv:\n  def f(): ...\nelse:\n  def f(): ...\n"),
        ({}, "class A:\n  @property\n  def p(s): ...\n  @p.setter\n  def p(s, v): ...\n"),
        ({}, "from typing import overload\n@overload\ndef f(): ...\ndef f(): ...\n"),
        ({}, "globals().update(h=1)\nprint(h)\n"),
        ({}, "print(ExceptionGroup, __file__, 'é')\n"),
        ({}, "get_ipython()  # noqa: F821\n"),
        ({}, "from pkg._C import op\nfrom pkg import _version, wire_pb2\n"),
        ({"pkg/c.py": "from .a import *\n"}, "from pkg.c import f\n"),
        ({"pkg/c.py": "from torch import *\n"}, "from pkg.c import zeros\n"),
        ({"pkg/c.py": "def __getattr__(name): ...\n"}, "from pkg.c import x\n"),
        ({"pkg/c.py": "for n in 'xy':\n  globals()[n] = 1\n"}, "from pkg.c import x\n"),
        ({"pkg/c.py": "def f():\n  global x\n  x = 1\n"}, "from pkg.c import x\n"),
        ({"pkg/c.py": "with open('') as (x, *y): (z := 1)\n"}, "from pkg.c import x, y, z\n"),
        ({"pkg/c.py": "print 'python 2'\n"}, "from pkg.c import x\n"),
        ({"pkg/c.pyx": ""}, "from pkg.c import x\n"),
        ({"pkg/c.pyi": ""}, "from pkg import c\n"),
        ({"pkg/c/d.py": "x = 1\n"}, "from pkg.c.d import x\nfrom pkg.c import d\n"),
        ({".gitignore": "/pkg/c.py\n"}, "from pkg.c import x\n"),
        ({"setup.py": "Extension('pkg.c', [])\n"}, "from pkg.c import x\n"),
        ({"pkg/d.py": "import pkg.c\n"}, "from pkg.c import x\n"),
        ({"pkg/__init__.py": "__path__.append('x')\n"}, "from pkg.c import x\n"),
        ({"docker/Dockerfile": ""}, "from docker.errors import APIError\n"),
    ],
)
def test_working_code_raises_no_alarm(check, upstream, source):
    found = check("names", PACKAGE | upstream, {"pkg/b.py": source})
    assert (found["result"], found["messages"]) == ("passed", [])


@pytest.mark.parametrize(
    ("importers", "change", "broken"),
    [
        ({"use.py": "from pkg.a import (\n  g,  # (x)\n  f as h,\n)\n"}, WITHOUT_F, ["use.py"]),
        ({"pkg/x/y.py": "from ..a import g, \\\n  f\n"}, WITHOUT_F, ["pkg/x/y.py"]),
        ({"use.py": "from pkg.a import *\nf()\n"}, WITHOUT_F, ["use.py"]),
        (
            {"pkg/__init__.py": "from .a import *\n", "use.py": "from pkg import f\n"},
            WITHOUT_F,
            ["use.py"],
        ),
        (
            {"use.py": "from pkg.a import *\nf()\n"},
            {"pkg/a.py": PACKAGE["pkg/a.py"] + "__all__ = ['g']\n"},
            ["use.py"],
        ),
        (
            {
                "u.py": "import pkg.a\n",
                "v.py": "from pkg import a\n",
                "w.py": "import pkg\na = 1\n",
            },
            {"pkg/a.py": None},
            ["u.py", "v.py"],
        ),
        (
            {"pkg/c.py": "from .a import *\n", "use.py": "from pkg.c import f\n"},
            {"pkg/c.py": "x = 1\n"},
            ["use.py"],
        ),
        ({"t/run.py": "import aid\n", "t/aid.py": "x = 1\n"}, {"t/aid.py": None}, ["t/run.py"]),
        (
            {"t/run.py": "from t import aid\n", "t/aid.py": "x = 1\n"},
            {"t/aid.py": None},
            ["t/run.py"],
        ),
        ({"use.py": "from pkg.a import g, never\n", "v.py": "from os import f\n"}, WITHOUT_F, []),
    ],
)
def test_unchanged_importers(check, importers, change, broken):
    found = check("names", PACKAGE | importers, {"x.txt": "1"}, change, {"x.txt": "2"})
    assert [(path, step) for path, _, step in found["places"]] == [(path, 2) for path in broken]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import x\ndef f():\n  return x\n", "def f():\n  return x\n"),
        ("x = 1\ndef f():\n  return x\n", "x: int\ndef f():\n  return x\n"),
        ("from os import *\ndef f():\n  return x\n", "def f():\n  return x\n"),
        ("def f():\n  g = lambda: x\n\n  x = 1\n", "def f():\n  g = lambda: x\n\n"),
        ("x = 1\ndef f(a=x):\n  pass\n", "def f(a=x):\n  pass\nx = 1\n"),
        ("def x():\n  pass\nx()\n", "x()\ndef x():\n  pass\n"),
        (
            "def f():\n  x = [\n1]\n  def g():\n    x\n",
            "def f():\n  y = [\n1]\n  def g():\n    x\n",
        ),
        ("class A:\n  def f(s, x):\n    x\n", "class A:\n  def f(s):\n    x\n"),
    ],
)
def test_an_edit_that_breaks_lines_it_did_not_touch(check, before, after):
    assert check("names", {"a.py": before}, {"a.py": after})["messages"] == ["undefined name 'x'"]


def test_a_src_layout(check):
    files = {f"src/{path}": text for path, text in PACKAGE.items()}
    found = check("names", files, {"tests/test_a.py": "from pkg.a import f, h\n"})
    assert found["messages"] == ["cannot import name 'h' from 'pkg.a'"]


def test_code_quoted_in_a_string_defines_nothing(check):
    quoted = {"pkg/a.py": '"""\ndef f(): ...\n"""\n'}
    assert check("names", quoted, {"pkg/b.py": "from .a import f\n"})["result"] == "failed"


def test_a_port_is_told_where_upstream_moved_a_name_and_a_module(git):
    git.commit("Start", PACKAGE | {"pkg/old.py": "VALUE = 'a value'\n"})
    git.switch("vendor", "main")
    git.commit("Use both", {"pkg/xpu.py": "from pkg.a import f\nfrom pkg.old import VALUE\n"})
    git.switch("main")
    moves = {"pkg/b.py": "def f(): ...\n", "pkg/old.py": None, "pkg/new.py": "VALUE = 'a value'\n"}
    git.commit("Move both", WITHOUT_F | moves)
    done = git.portkit("port", "--from", "vendor", "--onto", "main", "--branch", "out", "--json")
    assert (done.code, done.json["status"]) == (1, "checks-failed")
    findings = done.json["checks"][2]["findings"]
    assert [finding["message"] for finding in findings] == [
        "cannot import name 'f' from 'pkg.a'; it is defined in pkg.b (pkg/b.py)",
        "no module named 'pkg.old' in the repository; it moved to pkg.new (pkg/new.py)",
    ]
    assert {finding["commit"] for finding in findings} == {git.rev("out")}


def test_the_culprit_is_found_in_a_long_range(check):
    steps = [{"a.py": f"n = {n}\n" + "gone()\n" * (n >= 4)} for n in range(1, 21)]
    assert check("names", {}, *steps)["places"] == [("a.py", 2, 4)]


def test_a_waived_finding_is_listed_and_does_not_fail(check):
    waiver = '[[waivers]]\npath = "pkg/*"\nmessage = "\'sdk\'"\nreason = "the loader injects it"'
    found = check("names", PACKAGE, {"pkg/b.py": "sdk()\n"}, settings=waiver)
    assert (found["result"], len(found["waived"])) == ("passed", 1)
    assert "the loader injects it" in found["reason"]
    assert check("names", {}, {"pkg/c.py": "other()\n", "d.py": "sdk()\n"})["places"] == [
        ("d.py", 1, 1),
        ("pkg/c.py", 1, 1),
    ]


@pytest.mark.parametrize(
    "source", ["def (\n", "x = 1" + " + 1" * 600, "#" * (5 << 20)], ids=["invalid", "deep", "large"]
)
def test_a_file_that_cannot_be_analysed_is_not_a_pass(check, source):
    found = check("names", {}, {"a.py": source})
    assert found["result"] == "unavailable"
    assert "a.py" in found["reason"]


def test_a_comment_hides_no_import_of_an_unchanged_file(check):
    user = "# from old import (a,\n#   b)\nfrom lib import gone\n"
    found = check("names", {"lib.py": "gone = 1\n", "user.py": user}, {"lib.py": "other = 1\n"})
    assert found["places"] == [("user.py", 3, 1)]


def test_an_unchanged_importer_that_cannot_be_read_is_not_a_pass(check):
    before = {"lib.py": "gone = 1\n", "user.py": "from lib import gone\nprint 'old'\n"}
    found = check("names", before, {"lib.py": "other = 1\n"})
    assert found["result"] == "unavailable"
    assert "user.py" in found["reason"]


def test_checked_code_is_never_run(check, tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\nx = 1\n"
    assert (
        check("names", {"a.py": trap}, {"b.py": "from a import x\n" + trap})["result"] == "passed"
    )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("glob", ["pkg/**/*.py", "pkg", "pkg/", "pkg/*.py", "pkg/[ab].py"])
def test_a_waivers_path_is_a_glob_as_in_a_group(check, glob):
    waiver = f'[[waivers]]\npath = "{glob}"\nreason = "injected"'
    found = check("names", PACKAGE, {"pkg/b.py": "sdk()\n", "c.py": "sdk()\n"}, settings=waiver)
    assert found["places"] == [("c.py", 1, 1)]


def test_a_waiver_with_an_empty_path_waives_nothing(check):
    found = check("names", {}, {"a.py": "sdk()\n"}, settings='[[waivers]]\npath = ""\nreason = "r"')
    assert found["result"] == "failed"


def test_a_range_large_enough_for_ruff_has_the_same_findings(check):
    padding = "# A comment.\n" * 20_000
    found = check(
        "names",
        PACKAGE | {"pkg/old.py": "upstreams_fault\n"},
        {
            "pkg/large.py": padding + "def late():\n  from pkg.a import h\n",
            "pkg/old.py": "x = 1\nupstreams_fault\n",
            "pkg/b.py": "def late():\n  return missing\n",
            "pkg/guarded.py": "def f():\n  try:\n    import pkg.no\n  except ImportError: ...\n",
            "pkg/unread.py": "x = 1 +\n",
        },
    )
    assert found["places"] == [("pkg/b.py", 2, 1), ("pkg/large.py", 20_002, 1)]
    assert "not checked: pkg/unread.py" in found["reason"]


def test_many_lost_names_are_each_found_with_their_new_home(check):
    numbers = range(12)
    functions = "".join(f"def f{n}(): ...\n" for n in numbers)
    users = {f"user{n:02}.py": f"from pkg.a import f{n}\n" for n in numbers}
    found = check(
        "names",
        PACKAGE | users | {"pkg/a.py": functions, "other.py": "from pkg.a import f1x\n"},
        {"pkg/a.py": "", "pkg/b.py": functions},
    )
    assert found["places"] == [(path, 1, 1) for path in users]
    assert all(said.endswith("pkg.b (pkg/b.py)") for said in found["messages"])


def test_star_imports_that_fork_and_join_are_followed_once(check):
    stars = {
        f"s{n}{side}.py": f"from s{n + 1}a import *\nfrom s{n + 1}b import *\n"
        for n in range(19)
        for side in "ab"
    }
    ends = {"s19a.py": "a = 1\n", "s19b.py": "b = 1\n"}
    found = check("names", stars | ends, {"user.py": "from s0a import *\na, b, c\n"})
    assert found["messages"] == ["undefined name 'c'"]
