import pytest

from portkit_runtime._format.errors import Misfit, PatchError
from portkit_runtime._format.rule_table import Rule
from portkit_runtime._format.rules import apply_rule, check_count, check_rule, covers

METHOD = {
    "kind": "function_definition",
    "has": {"field": "name", "regex": "^sizes$"},
    "stopBy": "end",
}


def rule(match, rewrite, **more):
    return Rule(("*.py",), {"pattern": match} if isinstance(match, str) else match, rewrite, **more)


def run(rule, text):
    check_rule(rule, "rule")
    result = apply_rule(rule, "a.py", text.encode(), "rule")
    check_count(rule, {"a.py": result}, "rule")
    return result.data.decode()


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        (rule("old($A)", "new($A, 1)"), "é = '漢'; old(é)\n", "é = '漢'; new(é, 1)\n"),
        (rule("old($A)", "new($A)", expected=2), "old(old(x))\n", "new(new(x))\n"),
        (rule("old($A)", "new($A)"), "new(old(x))\n", "new(new(x))\n"),
        (rule("f($A)", "g(f($A))"), "y = f(x)\n", "y = g(f(x))\n"),
        (
            rule("f($$$A)", "f($$$A, fast=True)", expected=3),
            "f()\nf(1, 2)\nf(3,)\n",
            "f(fast=True)\nf(1, 2, fast=True)\nf(3, fast=True)\n",
        ),
        (
            rule("if banned: $$$BODY", ""),
            "def f():\n    a\n\n    if banned:\n        raise E\n\n    b\n",
            "def f():\n    a\n\n    b\n",
        ),
        (rule("wait()", ""), "if x:\n    wait()\ny\n", "if x:\n    pass\ny\n"),
        (
            rule("import os", "import os\nimport sys"),
            "def f():\r\n    import os\r\n",
            "def f():\r\n    import os\r\n    import sys\r\n",
        ),
        (
            rule("use($A)", "$A = fix($A)\nuse($A)"),
            "def f():\n    use(x)\n",
            "def f():\n    x = fix(x)\n    use(x)\n",
        ),
        (
            rule({"pattern": "[$$$ALL]", "inside": METHOD}, "[16, $$$ALL]"),
            "a = [16, 1]\ndef sizes():\n    return [128, 528]\n",
            "a = [16, 1]\ndef sizes():\n    return [16, 128, 528]\n",
        ),
        (
            rule("import pynvml", "import shim as pynvml", expected=1, or_more=True),
            "\ufeffimport pynvml\ndef f():\n    import pynvml\n",
            "\ufeffimport shim as pynvml\ndef f():\n    import shim as pynvml\n",
        ),
        (
            rule("run($$$A)", "if ready:\n    run($$$A)"),
            'run(1,\n    """a\nb""")\n',
            'if ready:\n    run(1,\n        """a\nb""")\n',
        ),
        (
            rule({"kind": "keyword_argument", "regex": "^size=8$"}, "size=16"),
            "f(size=8)\n",
            "f(size=16)\n",
        ),
        (rule("home()", r'env("\$HOME")'), "home()\n", 'env("$HOME")\n'),
    ],
)
def test_a_rule_rewrites_once_and_then_finds_its_result(change, before, after):
    assert run(change, before) == after
    assert run(change, after) == after


def test_done_recognises_another_spelling():
    change = rule("import os", "import os\nimport sys", done={"pattern": "import sys"})
    assert run(change, "import sys\nimport os\n") == "import sys\nimport os\n"


def test_a_wrong_count_shows_the_matches():
    with pytest.raises(Misfit, match=r"expects 1 match and found 2: a.py:1, a.py:3"):
        run(rule("old()", "new()"), "old()\n\nold()\n")


def test_no_match_and_no_result_does_not_fit():
    with pytest.raises(Misfit, match="found none"):
        run(rule("old()", "new()"), "renamed()\n")


def test_a_deletion_whose_surroundings_are_gone_does_not_fit():
    with pytest.raises(Misfit):
        run(rule({"pattern": "wait()", "inside": METHOD}, ""), "def other():\n    wait()\n")


@pytest.mark.parametrize(
    "bad",
    [
        rule("f($A)", "g($B)"),
        rule({"kind": "no_such_kind"}, "x"),
        rule({"patern": "x"}, "x"),
        rule({"regex": "("}, "x"),
        rule("a\nb", "x"),
        rule("a", "b", language="cobol"),
        rule("a", "b")._replace(paths=("setup.cfg",)),
    ],
)
def test_a_malformed_rule_is_refused(bad):
    with pytest.raises(PatchError, match=r"^here: "):
        check_rule(bad, "here")


def test_globs():
    change = Rule(("pkg/**/*.py", "top.py", "!**/*_test.py"), {}, "")
    paths = ["pkg/a.py", "pkg/x/y/b.py", "top.py", "pkg/a_test.py", "other/top.py", "pkg/a.pyc"]
    assert [path for path in paths if covers(change, path)] == paths[:3]


@pytest.mark.parametrize(
    ("pattern", "reworded"),
    [
        ("assert ready()", "assert ready() or forced"),
        ("wait($A)", "wait(a, timeout=1)"),
        ("if banned: $$$BODY", "if banned and strict:\n    raise E"),
    ],
)
def test_a_deletion_is_not_upstream_where_the_code_was_only_reworded(pattern, reworded):
    with pytest.raises(Misfit, match=r"code like it is still at a.py:2"):
        run(rule(pattern, ""), f"x = 1\n{reworded}\n")
    assert run(rule(pattern, ""), "def wait(banned):\n    ready()\n")
