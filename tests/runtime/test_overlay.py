"""Overlays, each in a process of its own, since one that has been imported cannot be undone."""

import os
import subprocess
import sys

import pytest

from portkit_runtime import PatchError
from tests.runtime.lab import diff, state, up

OLD = "class Thing:\n    size = 1\n\ndef f():\n    return 1\n"
NEW = """# Vendor.
class Thing:
    size = 2

def f(fail=False):
    assert not fail
    return 2
"""
SHOW = "import up.core, portkit_runtime as r; print(up.core.f(), r.status()['fix']['state'])"
RULE = '[[rules]]\npaths = {}\npattern = "return 1"\nrewrite = "return 3"\ncount = {}\n'


@pytest.fixture
def overlay(lab):
    lab.install(OLD)
    lab.module("fix", files={"1.patch": diff("src/up/core.py", OLD, NEW)})
    return lab


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_installed_files_and_their_bytecode_are_untouched(overlay):
    script = "import up.core; print(up.core.f(), up.core.__file__)"
    file = str(overlay.site / "up/core.py")
    assert overlay.output(script, PYTHONDONTWRITEBYTECODE="") == ["1", file]
    before = contents(overlay.site)
    assert overlay.output(script, patches="fix", PYTHONDONTWRITEBYTECODE="") == ["2", file]
    assert contents(overlay.site) == before
    assert any(path.suffix == ".pyc" for path in before)


def test_the_installed_files_show_a_patchs_strip_level(lab):
    lab.install(OLD)
    names = "--- up-1.0/up/core.py.orig\n+++ up-1.0/up/core.py\n"
    hunk = "@@ -4,2 +4,2 @@\n def f():\n-    return 1\n+    return 2\n"
    lab.module("fix", files={"1.patch": names + hunk})
    assert lab.output(SHOW, patches="fix") == ["2", "applied"]


def test_tracebacks_and_getsource_show_the_patched_text(overlay):
    script = f"""
        import inspect, linecache, threading, up.core
        linecache.clearcache()
        assert inspect.getsource(up.core) == {NEW!r}
        assert "size = 2" in inspect.getsource(up.core.Thing)
        thread = threading.Thread(target=up.core.f, args=[True])
        thread.start()
        thread.join()
        up.core.f(True)
    """
    error = overlay.python(script, patches="fix").stderr
    assert error.count('core.py", line 6, in f\n    assert not fail') == 2


def test_rules_added_files_and_stacked_modules(lab):
    lab.install(OLD, sub__deep="def g():\n    return 1\n", old="X = 1\n")
    rule = RULE.format('"up/**/*.py"', 2) + RULE.format('"tests/*.py"', 5)
    lab.module(
        "fix", manifest=rule, files={"files/up/new/added.py": "N = 4", "files/solo.py": "N = 5"}
    )
    patch = diff(
        "up/core.py", OLD.replace("return 1", "return 3"), OLD.replace("return 1", "return 6")
    )
    patch += diff("up/old.py", "X = 1\n", None) + diff("up/made.py", None, "N = 7\n")
    lab.module("above", manifest='requires = ["fix"]', files={"1.patch": patch})
    script = """
        import solo, up.core, up.made, up.new.added, up.sub.deep
        print(up.sub.deep.g(), up.new.added.N, solo.N, up.core.f(), up.made.N)
        try:
            import up.old
        except ModuleNotFoundError:
            print("removed")
    """
    assert lab.output(script, patches="above") == ["3", "4", "5", "6", "7", "removed"]


def test_a_packages_init_hooks_on_top_and_python_dash_m(lab):
    lab.install(OLD, init="N = 1\n", tool="print(1)\n")
    patch = diff("up/__init__.py", "N = 1\n", "N = 2\n") + diff("up/core.py", OLD, NEW)
    patch += diff("up/tool.py", "print(1)\n", "print(2)\n")
    hook = 'wrap("up.core:f")(lambda original: original() * 10)'
    lab.module("fix", hook, 'runtime = "both"', {"1.patch": patch})
    script = """
        import portkit_runtime, up.core
        print(up.N, up.core.f())
        portkit_runtime.deactivate("fix")
        print(up.core.f(), portkit_runtime.status()["fix"]["state"])
    """
    assert lab.output(script, patches="fix") == ["2", "20", "2", "applied"]
    assert lab.output("", "-m", "up.tool", patches="fix") == ["2"]


def test_an_earlier_modules_hooks_may_import_an_overlays_target(lab):
    lab.install(OLD)
    lab.module("first", "import up.core")
    lab.module("fix", files={"1.patch": diff("up/core.py", OLD, NEW)})
    assert lab.output(SHOW, patches="first,fix") == ["2", "applied"]


def test_a_hunk_that_does_not_fit_stops_the_import_of_the_package(overlay):
    overlay.install("def f():\n    return 'rewritten'\n")
    done = overlay.python("try:\n    import up\nfinally:\n    print('went on')", patches="fix")
    assert (done.returncode, done.stdout) == (2, "")
    assert "fix: src/up/core.py" in done.stderr
    assert overlay.output(SHOW, patches="fix", PORTKIT_ON_ERROR="warn") == ["rewritten", "failed"]


def test_a_change_that_upstream_has_stands_down(overlay):
    overlay.install(NEW)
    overlay.activate("fix")
    assert (up().f(), state()) == (2, "already upstream")


def test_a_target_that_is_already_imported_says_so(overlay):
    up()
    with pytest.raises(PatchError, match=r"fix: up\.core is already imported"):
        overlay.activate("fix")


def test_the_package_may_be_imported_if_the_file_is_not(overlay):
    start = (
        "import os, up, portkit_runtime as r; r.activate('fix', path=os.environ['LAB_PATCHES'])\n"
    )
    assert overlay.output(start + SHOW) == ["2", "applied"]


def test_a_file_is_reached_without_running_its_packages_init(overlay):
    overlay.install(OLD, init="import vendor_sdk")
    bare = f"""import sys, types
sys.modules["up"] = types.ModuleType("up")
sys.modules["up"].__path__ = [{str(overlay.site / "up")!r}]
"""
    assert overlay.output(bare + SHOW, patches="fix") == ["2", "applied"]


@pytest.mark.parametrize("path", ["csrc/op.cpp", "up/table.json", "setup.py", "tools/make.py"])
def test_what_cannot_be_delivered_is_named(lab, path):
    lab.module("fix", manifest='package = "up"', files={"1.patch": diff(path, "a\n", "b\n")})
    with pytest.raises(PatchError, match=f"cannot deliver {path}"):
        lab.activate("fix")


def test_tests_and_docs_are_no_error(overlay):
    paths = ["tests/test_a.py", "docs/a.png", "README.md", "conftest.py", "src/up/core_test.py"]
    patch = b"".join(diff(path, "a\n", "b\n") for path in paths)
    overlay.module("fix", files={"2.patch": patch})
    overlay.module("notes", files={"1.patch": diff("docs/a.md", "a\n", "b\n")})
    script = SHOW + "; print(r.status()['notes']['state'])"
    assert overlay.output(script, patches="fix,notes") == ["2", "applied", "not", "applicable"]


def test_results_are_cached_by_content_and_damage_is_survived(lab):
    lab.install(OLD)
    lab.module("fix", manifest=RULE.format('"up/core.py"', 1))
    script = "import sys, up.core; print(up.core.f(), 'ast_grep_py' in sys.modules)"
    assert lab.output(script, patches="fix") == ["3", "True"]
    assert lab.output(script, patches="fix") == ["3", "False"]
    for path, data in contents(lab.root / "cache").items():
        path.write_bytes(data[:-3])
    assert lab.output(script, patches="fix") == ["3", "True"]
    lab.install(OLD.replace("def f():", "def f():\n    return 4\ndef g():"))
    assert lab.output(script, patches="fix") == ["4", "True"]


def test_no_cache_is_needed_and_one_that_others_can_write_is_not_used(overlay):
    assert overlay.output(SHOW, patches="fix", PORTKIT_CACHE=os.devnull) == ["2", "applied"]
    shared = overlay.root / "cache/overlay-1"
    shared.mkdir(parents=True)
    shared.chmod(0o777)
    assert overlay.output(SHOW, patches="fix") == ["2", "applied"]
    assert contents(shared) == {}


def test_many_ranks_fill_the_cache_at_once(overlay):
    env = overlay.environment(PORTKIT_PATCHES="fix", PORTKIT_PATH=str(overlay.patches))
    command = [sys.executable, "-c", SHOW]
    ranks = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE) for _ in range(6)]
    assert {rank.communicate()[0] for rank in ranks} == {b"2 applied\n"}
    # The manifest, the patched text and its bytecode, once each.
    assert len(contents(overlay.root / "cache")) == 3
