"""When hooks apply, and what happens when they cannot."""

import importlib
import importlib.util
import os
import sys
import threading

import pytest

from portkit_runtime import PatchError, activate, activated, deactivate, status, wrap
from tests.runtime.lab import state, up, write

ONE = "def f(): return 1\n"
PLUS_ONE = '@wrap("up.core:f")\ndef f(original): return original() + 1\n'
MISSING = 'wrap("up.core:gone")(print)\n'


def test_activation_imports_nothing_and_is_idempotent(lab):
    lab.install(ONE)
    lab.hook(PLUS_ONE, manifest='tags = ["npu"]')
    assert "up" not in sys.modules
    assert state() == "waiting"
    lab.activate("fix", "tag:npu")
    assert (up().f(), state()) == (2, "applied")
    assert type(up().__loader__).__name__ == "SourceFileLoader"
    assert status()["fix"]["targets"] == [
        {"target": "up.core:f", "by": "wrap", "state": "applied", "reason": None}
    ]
    deactivate("tag:npu")
    deactivate("fix")
    assert up().f() == 1


def test_the_context_manager_takes_back_only_what_it_added(lab):
    lab.install(ONE)
    for name in ("kept", "base"):
        lab.module(name, PLUS_ONE)
    lab.module("fix", PLUS_ONE, 'requires = ["base"]')
    before = dict(os.environ), list(sys.meta_path)
    with activated("kept", path=lab.patches):
        with activated("fix", "kept", path=[lab.patches]):
            assert up().f() == 4
            with pytest.raises(PatchError, match="fix requires base"):
                deactivate("base")
        assert up().f() == 2
    assert (up().f(), dict(os.environ), sys.meta_path) == (1, *before)


@pytest.mark.parametrize("bad", [MISSING, "raise ValueError('typo')", "def ("])
def test_activation_is_all_or_nothing(lab, bad):
    lab.install(ONE)
    lab.module("good", PLUS_ONE)
    lab.module("fix", PLUS_ONE + bad)
    f = up().f
    with pytest.raises(PatchError, match=r"^fix: "):
        lab.activate("good", "fix")
    assert (f(), list(status()), state()) == (1, ["fix"], "failed")
    assert "PORTKIT_PATCHES" not in os.environ
    lab.hook(PLUS_ONE)
    assert f() == 2


def test_threads_that_activate_and_import_at_once_wrap_once(lab):
    lab.install("import time\ntime.sleep(0.02)\n" + ONE)
    lab.module("fix", PLUS_ONE)
    barrier, seen = threading.Barrier(8), []

    def work(number):
        barrier.wait()
        if number % 2:
            up()
        lab.activate("fix")
        seen.append(up().f())

    threads = [threading.Thread(target=work, args=(number,)) for number in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == [2] * 8


@pytest.mark.parametrize("first", ["core", "user"])
def test_circular_imports(lab, first):
    lab.install(ONE + "LIMIT = 1\nimport up.user", user="from up.core import f as g, LIMIT")
    lab.hook(PLUS_ONE + 'assign("up.core:LIMIT", 9)')
    up(first)
    assert (up("user").g(), up("user").LIMIT) == (2, 9)


def test_activation_from_inside_the_targets_own_import(lab):
    start = f"import portkit_runtime\nportkit_runtime.activate('fix', path={str(lab.patches)!r})\n"
    lab.install(ONE, init=f"def early(): return 1\n{start}SEEN = early()\ndef late(): return 1")
    hooks = [PLUS_ONE.replace("up.core:f", target) for target in ("up:early", "up:late")]
    lab.module("fix", PLUS_ONE + "".join(hooks))
    package = importlib.import_module("up")
    assert (package.SEEN, package.early(), package.late(), up().f()) == (2, 2, 2, 2)
    assert type(package.__spec__) is importlib.machinery.ModuleSpec


def test_a_hooks_file_may_import_its_target_between_hooks(lab):
    lab.install(ONE)
    lab.hook(PLUS_ONE + "import up.core\n" + PLUS_ONE)
    assert up().f() == 3


def test_a_reloaded_or_reimported_target_is_patched_once(lab):
    lab.install(ONE)
    lab.hook(PLUS_ONE)
    old = importlib.reload(up())
    del sys.modules["up.core"]
    assert (old.f(), up().f()) == (2, 2)


def test_a_namespace_package_and_a_module_that_replaces_itself(lab):
    swap = "import sys, types\nsys.modules[__name__] = types.SimpleNamespace(f=lambda: 1)"
    write(lab.site, {"up/core.py": swap})
    lab.hook(PLUS_ONE)
    assert up().f() == 2


def test_a_missing_target_fails_every_import_of_it(lab, capsys):
    lab.install(ONE)
    lab.hook(MISSING)
    for _ in range(2):
        with pytest.raises(PatchError, match=r"fix: up\.core:gone: .* no attribute 'gone'"):
            up()
    assert state() == "failed"
    assert "up.core:gone" in capsys.readouterr().err


@pytest.mark.parametrize("imported_first", [True, False])
def test_a_file_that_upstream_moved_fails_when_its_package_is_imported(lab, imported_first):
    lab.install(ONE, sub__new=ONE)
    if imported_first:
        up()
    with pytest.raises(PatchError, match=r"has no module up\.sub\.old"):  # noqa: PT012
        lab.hook('wrap("up.sub.old:f")(print)')
        up()


def test_the_setting_turns_failures_into_warnings(lab, monkeypatch, capsys):
    monkeypatch.setenv("PORTKIT_ON_ERROR", "warn")
    lab.install(ONE)
    lab.module("fix", PLUS_ONE + MISSING)
    lab.module("above", PLUS_ONE, 'requires = ["fix"]')
    lab.module("good", PLUS_ONE)
    lab.activate("above", "good", "unknown")
    assert up().f() == 2
    states = [state(name) for name in ("fix", "above", "unknown", "good")]
    assert states == ["failed", "failed", "failed", "applied"]
    assert capsys.readouterr().err.count("portkit: warning:") == 3


def test_bad_requests(lab, monkeypatch):
    lab.module("fix", "", 'conflicts = ["other"]')
    lab.module("other", "")
    with pytest.raises(PatchError, match="unknown module 'fxi'"):
        lab.activate("fxi")
    with pytest.raises(PatchError, match="never-seen"):
        deactivate("never-seen")
    with pytest.raises(PatchError, match="not a selector"):
        activate(["fix"])
    lab.activate("fix")
    with pytest.raises(PatchError, match="conflicts with fix"):
        lab.activate("other")
    monkeypatch.setenv("PORTKIT_ON_ERROR", "ignore")
    with pytest.raises(PatchError, match="PORTKIT_ON_ERROR"):
        lab.activate("fix")


@pytest.mark.parametrize(("size", "result"), [(16, "already upstream"), (8, "applied")])
def test_a_module_stands_down_when_upstream_has_the_change(lab, size, result):
    lab.install(ONE, sizes=f"def sizes(): return [{size}]")
    lab.hook(PLUS_ONE + 'already_upstream("up.sizes:sizes")(lambda sizes: 16 in sizes())')
    up()
    up("sizes")
    assert (state(), up().f()) == (result, 1 if size == 16 else 2)


def test_a_target_that_went_with_upstreams_fix_is_no_failure(lab):
    lab.install(ONE, fixed="DONE = True")
    lab.hook(MISSING + 'already_upstream("up.fixed:DONE")(bool)')
    assert (up().f(), state()) == (1, "already upstream")


def test_one_hook_stands_down(lab):
    lab.install(ONE)
    lab.hook(PLUS_ONE + 'wrap("up.core:gone", unless=lambda core: hasattr(core, "f"))(print)')
    assert up().f() == 2
    assert [t["state"] for t in status()["fix"]["targets"]] == ["applied", "already upstream"]


def test_versions(lab, capsys):
    lab.module("fix", PLUS_ONE, 'package = "up"\nversions = ">=1.2,<2"')
    lab.install(ONE)
    with activated("fix", path=lab.patches):
        assert up().f() == 2
    assert capsys.readouterr().err.count("version cannot be found") == 1
    lab.install(ONE, version="2.0")
    with pytest.raises(PatchError, match=r"fix: is for up >=1.2,<2, but 2.0 is installed"):
        lab.activate("fix")
    lab.install(ONE, version="1.10+npu")
    lab.activate("fix")
    assert (up().f(), capsys.readouterr().err) == (2, "")


def test_a_target_loaded_behind_the_importers_back_is_reported(lab):
    lab.install(ONE)
    lab.hook(PLUS_ONE)
    spec = importlib.util.spec_from_file_location("up.core", lab.site / "up/core.py")
    spec.loader.exec_module(
        sys.modules.setdefault("up.core", importlib.util.module_from_spec(spec))
    )
    assert "ran unpatched" in status()["fix"]["reason"]


def test_a_program_can_declare_hooks_of_its_own(lab):
    lab.install(ONE, other=ONE)
    up()
    for target in ("up.core:f", "up.core:f", "up.other:f"):
        wrap(target)(lambda original: original() + 1)
    assert (up().f(), up("other").f(), state(__name__)) == (3, 2, "applied")
