"""With no base, a hunk lands in its own place, and is called upstream only with proof."""

import difflib

import pytest

from portkit.modules.make_hunks import make_hunks
from portkit_runtime._format.errors import Misfit
from portkit_runtime._format.lines import split_lines
from portkit_runtime._format.mail import parse_patch
from portkit_runtime._format.placement import apply_hunks
from tests.modules.helpers import add_module, apply, extract, run, snapshot

BODY = "check cast pad run unpad norm log"
TUNED = BODY.replace("run", "tuned")


def function(name, steps=BODY, indent=""):
    lines = [f"def {name}(x):", *(f"    x = x.{step}()" for step in steps.split()), "    return x"]
    return "".join(f"{indent}{line}\n" for line in lines) + "\n"


def methods(**bodies):
    return "class K:\n" + "".join(function(name, body, "    ") for name, body in bodies.items())


def calls(*names):
    blocks = (f'add(\n    kind=1,\n    device=2,\n    name="{name}",\n)\n' for name in names)
    return "OPS = []\n" + "".join(blocks)


def diff(old, new, heading="", context=3):
    lines = difflib.unified_diff(split_lines(old), split_lines(new), "a/a.py", "b/a.py", n=context)
    return "".join(lines).replace(" @@\n", f" @@ {heading}\n")


def foreign(*args, **options):
    return parse_patch(diff(*args, **options).encode(), "x")[0].files[0].hunks


def own(old, new):
    return make_hunks(split_lines(old.encode()), split_lines(new.encode()))


def patched(text, hunks):
    warnings = []
    return apply_hunks(text.encode(), hunks, warn=warnings.append).decode(), warnings


def test_a_hunk_does_not_leave_the_function_that_its_heading_names():
    hunks = foreign(function("one"), function("one", TUNED), "def one(x):")
    edited = function("one", BODY.replace("cast", "recast"))
    for target in (edited, edited.replace("one(x)", "one(x, y)")):
        with pytest.raises(Misfit, match="but not in `def one"):
            patched(function("two") + target, hunks)


@pytest.mark.parametrize("name", ["one", "a_name_so_long_that_diff_cuts_its_heading_short"])
def test_the_heading_outranks_the_stated_line(name):
    hunks = foreign(function(name), function(name, TUNED), f"def {name}(x):"[:40])
    expected = function("two") + function(name, TUNED)
    assert patched(function("two") + function(name), hunks) == (expected, [])


def test_a_heading_from_gits_python_driver_names_a_method():
    hunks = foreign(methods(one=BODY), methods(one=TUNED), "def one(x):")
    assert patched(methods(two=BODY, one=BODY), hunks) == (methods(two=BODY, one=TUNED), [])


def test_a_new_neighbour_does_not_spoil_a_hunk_that_shows_its_own_definition():
    old, new = function("two"), function("two", BODY.replace("pad", "fast", 1))
    hunks = foreign(function("one") + old, function("one") + new, "def one(x):")
    above = function("one") + function("between")
    assert patched(above + old, hunks) == (above + new, [])


def test_an_extracted_hunk_follows_its_method():
    hunks = own(methods(one=BODY), methods(one=TUNED))
    assert hunks[0].heading == b"class K: [in K.one]"
    assert patched(methods(two=BODY, one=BODY), hunks) == (methods(two=BODY, one=TUNED), [])


def test_text_in_a_string_ends_no_definition():
    old = methods(one=BODY).replace("(x):\n", '(x):\n        """\ndef not_code():\n"""\n')
    assert own(old, old.replace("run", "tuned"))[0].heading.endswith(b"[in K.one]")


def test_an_extracted_hunk_outlives_a_rename_with_a_warning():
    hunks = own(methods(one=BODY), methods(one=TUNED))
    text, (warning,) = patched(methods(renamed=BODY), hunks)
    assert text == methods(renamed=TUNED)
    assert "no longer has `K.one`" in warning


@pytest.mark.parametrize("make", [own, foreign])
@pytest.mark.parametrize("left", [{"one": BODY.replace("run", "other")}, {}])
def test_a_twin_that_holds_the_result_proves_nothing(make, left):
    first = {"first": "a b c"}
    old, new = methods(one=BODY, **first, two=TUNED), methods(one=TUNED, **first, two=TUNED)
    with pytest.raises(Misfit):
        patched(methods(**left, **first, two=TUNED), make(old, new))


@pytest.mark.parametrize("make", [own, foreign])
def test_a_deletion_is_not_upstream_while_its_line_remains(make):
    synced = BODY.replace("run", "sync run")
    hunks = make(function("one", synced) + function("two"), function("one") + function("two"))
    with pytest.raises(Misfit):
        patched(function("one", synced.replace("cast", "recast")) + function("two"), hunks)


@pytest.mark.parametrize("make", [own, foreign])
def test_a_class_that_was_only_moved_and_edited_is_not_deleted(make):
    kept = function("one") + function("two", "a b c")
    hunks = make(function("one") + methods(go="d e") + function("two", "a b c"), kept)
    with pytest.raises(Misfit, match="still in the file"):
        patched(kept + methods(stop="f g h"), hunks)


@pytest.mark.parametrize("make", [own, foreign])
def test_a_block_that_starts_like_the_next_is_not_inserted_twice(make):
    hunks = make(calls("a", "b", "c"), calls("a", "vendor", "b", "c"))
    taken = calls("a", "vendor", "b", "c") + "END = 1\n"
    assert patched(taken, hunks) == (taken, [])


def test_among_twins_the_stated_line_decides_and_apply_warns(git):
    twins = methods(one=BODY, two=BODY)
    git.commit("Start", {"a.py": twins + "END = 1\n"})
    add_module(git, "m", files={"1.patch": diff(twins, methods(one=TUNED, two=BODY), "class K:")})
    (warning,) = apply(git, "--all", "--json").json["warnings"]
    assert warning == "m: a.py: the hunk for line 3 fits at lines 3, 13, and went to line 3"
    assert git("show", "out:a.py").startswith(methods(one=TUNED))
    assert "fits at lines 3, 13" in run(git, "forecast", "--all", "--onto", "main").err


def test_an_insertion_without_context_goes_by_its_number_once():
    hunks = foreign("a\nb\n", "a\nnew\nb\n", context=0)
    text, (warning,) = patched("a\nb\n", hunks)
    assert text == "a\nnew\nb\n"
    assert "no context" in warning
    assert patched(text, hunks) == (text, [])


def test_a_module_after_a_pure_rename_needs_no_base(git, tmp_path):
    start = {"old/core.py": function("one"), "README": "x\n"}
    git.commit("Start", start)
    git("switch", "-c", "vendor")
    git("mv", "old", "new")
    git("commit", "-m", "Move")
    git.commit("Keep a shim", {"old/__init__.py": "from new import *\n"})
    git.switch("main")
    extract(git)
    other = type(git).init(tmp_path / "tarball")
    other.commit("Unpacked", start)
    apply(other, "--all", "--patches", git.path / "patches")
    assert other("rev-parse", "out^{tree}") == git("rev-parse", "vendor^{tree}")


def test_a_patch_keeps_its_bytes_when_its_module_grows(git):
    git.commit("Start", {"a.py": methods(one=BODY)})
    git("switch", "-c", "vendor")
    git.commit("Tune", {"a.py": methods(one=TUNED)})
    git.switch("main")
    extract(git, "--name", "m")
    stored = git.path / "patches/m/0001-tune.patch"
    earlier = stored.read_bytes().replace(b" [in K.one]", b"")
    stored.write_bytes(earlier)
    git.switch("vendor")
    git.write({"b.py": "B = 1\n"})
    git("add", "b.py")
    git("commit", "-m", "More")
    git.switch("main")
    extract(git, "--name", "m")
    assert len(snapshot(stored.parent)) == 3
    assert stored.read_bytes() == earlier


@pytest.fixture
def doubled(git):
    """Modules `a` and `c` make one change, with `b` between them. Upstream has none of it."""
    git.commit("Start", {"a.py": function("one")})
    for name in "ac":
        text = diff(function("one"), function("one", TUNED), "def one(x):")
        add_module(git, name, files={"1.patch": text})
    add_module(git, "b", files={"files/b.py": "B = 1\n"})
    return git


def test_apply_names_the_module_that_made_the_change(doubled):
    text = apply(doubled).text
    assert "(a already makes this change)" in text
    assert "portkit drop" not in text


def test_forecast_names_the_module_that_made_the_change(doubled):
    forecast = run(doubled, "forecast", "--all", "--onto", "main", "--json").json
    assert [cell["verdict"] for cell in forecast["results"]] == ["clean"] * 3
    assert forecast["warnings"] == ["c: a already makes this change"]


def test_a_rule_that_would_lose_code_stops_in_that_file(git):
    git.commit("Start", {"a.py": "import nv, other\n", "b.py": "import nv\n"})
    add_module(
        git, "m", '[[rules]]\npaths = "*.py"\npattern = "import nv"\nrewrite = "import xp"\n'
    )
    assert "`other` at a.py:1" in apply(git, code=3).text


@pytest.mark.parametrize("context", [3, 1])
def test_a_twin_that_has_moved_to_the_stated_lines_proves_nothing(context):
    tuned = TUNED.replace("log", "relog") if context == 1 else TUNED  # Two hunks.
    old, new = methods(one=BODY, two=tuned), methods(one=tuned, two=tuned)
    with pytest.raises(Misfit, match=r"no heading shows that it was meant for `K\.two`"):
        patched(methods(two=tuned), foreign(old, new, context=context))


def test_the_next_definition_does_not_name_a_hunks_place():
    logged, last = BODY + " flush", function("last", "a b c")
    old, new = (function("two", logged) + function("one", it) + last for it in (BODY, logged))
    with pytest.raises(Misfit, match="meant for `two`"):
        patched(function("two", logged) + last, foreign(old, new))


def test_a_hunk_that_shows_its_definition_needs_no_heading():
    taken = function("two", "a b") + function("one", "fast run")
    hunks = foreign(function("one", "pad run"), function("one", "fast run"))
    assert patched(taken, hunks) == (taken, [])


@pytest.mark.parametrize("command", ["scan", "extract"])
def test_a_commit_that_repeats_another_is_not_called_upstream(git, command):
    git.commit("Start", {"a.py": function("one")})
    for branch in ("first", "second"):
        git.switch(branch, "main")
        git.commit(branch, {"a.py": function("one", TUNED)})
    git.switch("main")
    result = run(git, command, "--pick", "first", "--pick", "second", "--onto", "main", "--json")
    assert [commit["kind"] for commit in result.json["commits"]] == ["vendor", "empty"]
