import pytest

from tests.runtime.lab import diff
from tests.support import portkit


@pytest.fixture
def verify(lab, monkeypatch):
    lab.install(
        "def f(): return 1",
        other="N = 1\n",
        kept="K = 1\n",
        broken="import vendor_sdk",
        fatal="import os; os._exit(0)",
    )
    lab.module("hook", 'replace("up.core:f")(lambda: 2)')
    lab.module("overlay", files={"1.patch": diff("up/other.py", "N = 1\n", "N = 2\n")})
    lab.module("taken", files={"1.patch": diff("up/kept.py", None, "K = 1\n")})
    monkeypatch.setenv("PYTHONPATH", str(lab.site))
    return lambda *words: portkit("verify", *words, cwd=lab.root)


def states(done):
    return {module["name"]: module["state"] for module in done.json["modules"]}


def test_everything_patched_or_upstream_passes(verify):
    done = verify("--all", "--json")
    assert done.code == 0
    assert states(done) == {"hook": "applied", "overlay": "applied", "taken": "already upstream"}


def test_every_failure_is_listed(lab, verify):
    lab.module("renamed", 'wrap("up.core:gone")(print)')
    lab.module("absent", 'wrap("nowhere:f")(print)')
    lab.module("unimportable", 'wrap("up.broken:f")(print)')
    done = verify("--all")
    assert done.code == 1
    for text in ("hook: applied", "no attribute 'gone'", "named 'nowhere'", "named 'vendor_sdk'"):
        assert text in done.out


def test_a_module_by_tag_for_an_absent_package_is_not_applicable(lab, verify):
    lab.module("other", 'wrap("nowhere:f")(print)', 'package = "nowhere"\ntags = ["npu"]')
    done = verify("hook", "--tag", "npu", "--json")
    assert (done.code, states(done)) == (0, {"hook": "applied", "other": "not applicable"})
    assert verify("--tag", "npu").code == verify("hook", "other").code == 1


def test_a_change_to_docs_alone_passes_without_being_called_applied(lab, verify):
    lab.module("notes", files={"1.patch": diff("docs/a.md", "a\n", "b\n")})
    done = verify("notes", "--json")
    assert (done.code, states(done)) == (0, {"notes": "not applicable"})


def test_versions_are_checked_though_no_target_is_in_the_package(lab, verify):
    lab.module("fix", 'wrap("colorsys:hls_to_rgb")(print)', 'package = "up"\nversions = "<2"')
    done = verify("fix")
    assert done.code == 0
    assert "version cannot be found" in done.err
    lab.install(version="2.0")
    done = verify("fix")
    assert done.code == 1
    assert "2.0 is installed" in done.out


@pytest.mark.parametrize(
    "hook",
    ['replace("up.core:f")(lambda b, a, c: 0)', 'wrap("up.core:f")(lambda original, b, a, c: 0)'],
)
def test_a_hook_that_cannot_take_its_targets_calls_fails(lab, verify, hook):
    lab.install("def f(a, b): return 1")
    lab.module("fix", hook)
    done = verify("fix")
    assert done.code == 1
    assert "takes b where upstream takes a" in done.out


def test_a_failure_is_not_repeated_as_a_warning(lab, verify):
    lab.module("renamed", 'wrap("up.core:gone")(print)')
    lab.module("empty")
    warnings = verify("renamed", "empty", "--json").json["warnings"]
    assert warnings == ["empty has no hooks.py, patches, rules or files/"]


def test_a_crash_is_not_a_pass(lab, verify):
    lab.module("crash", 'wrap("up.fatal:f")(print)')
    done = verify("crash", "--json")
    assert (done.code, states(done)) == (1, {"crash": "failed"})


def test_with_no_selection_the_environments_is_checked(lab, verify, monkeypatch):
    assert verify().code == 2
    monkeypatch.setenv("PORTKIT_PATCHES", "hook")
    monkeypatch.setenv("PORTKIT_PATH", str(lab.patches))
    assert states(verify("--json")) == {"hook": "applied"}
