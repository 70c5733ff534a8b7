"""`[when]`, PORTKIT_DISABLE and `on_error`: which modules apply, and what a failure does."""

import pytest

import portkit_runtime
from portkit_runtime import PatchError
from tests.runtime.lab import diff, state, up, write

CORE = "def f():\n    return 'up'\n"
SHOW = "import up.core; print(up.core.f())"


def variant(lab, name, when, more="", overlay=False):
    manifest = f'package = "up"\ntags = ["npu"]\n{more}\n[when]\n{when}'
    if overlay:
        files = {"1.patch": diff("up/core.py", CORE, CORE.replace("up", name))}
        lab.module(name, manifest=manifest, files=files)
    else:
        lab.module(name, f'replace("up.core:f")(lambda: "{name}")', manifest)


@pytest.mark.parametrize("overlay", [False, True])
@pytest.mark.parametrize(
    ("fails", "holds"),
    [
        ('versions = "<2"', 'versions = ">=2"'),
        ('env = { CHIP = "910" }', 'env = { CHIP = ["310", "310p"], UNSET = "" }'),
        ('importable = ["json", "no_such_sdk"]', 'importable = "os.path"'),
        ('probe = "user:no"', 'probe = "user:yes"'),
    ],
)
def test_the_variant_that_matches_applies(lab, fails, holds, overlay):
    lab.install(CORE, version="2.0")
    write(lab.site, {"user.py": "import up\nno, yes = bool, lambda: True\n"})
    variant(lab, "a", fails, 'conflicts = ["b"]', overlay)
    variant(lab, "b", holds, overlay=overlay)
    script = f"{SHOW}; import portkit_runtime as r; print(r.status()['a']['state'])"

    assert lab.output(script, patches="tag:npu", CHIP="310p") == ["b", "not", "applicable"]


@pytest.mark.parametrize("first", ["up", "user"])
def test_a_probe_waits_for_the_package_and_may_import_it(lab, first):
    lab.install(CORE, init="print('loading')\nCHIP = 1\n")
    write(lab.site, {"user.py": "from up import CHIP\ndef yes(): return CHIP\n"})
    variant(lab, "a", 'probe = "user:yes"')
    script = f"import sys; print('user' in sys.modules); import {first}; {SHOW}"

    assert lab.output(script, patches="a") == ["False", "loading", "a"]


def test_what_does_not_apply_is_not_run_and_nor_is_what_requires_it(lab):
    lab.install(CORE)
    lab.module("a", "import no_such_sdk", 'package = "up"\n[when]\nprobe = ".chip:no"')
    write(lab.patches, {"a/chip.py": "no = bool"})
    lab.module("b", "import no_such_sdk", 'requires = ["a"]')
    lab.activate("b")
    assert state("b") == "waiting"

    up()

    assert portkit_runtime.status()["b"]["reason"] == "it requires a, which is not applicable"


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ('versions = ">1"', "cannot be found here"),
        ('versions = "1"', "not a version range"),
        ('probe = "user:typo"', "No module named 'user'"),
        ('probe = "user.f"', "must read like"),
        ("env = { CHIP = 310 }", "must be a string"),
        ('tags = ["x"]', "unknown key 'tags' in"),
    ],
)
def test_a_condition_that_cannot_be_told_is_an_error(lab, when, said):
    lab.install(CORE)
    up()
    variant(lab, "a", when)

    with pytest.raises(PatchError, match=said) as caught:
        lab.activate("a")

    assert "PORTKIT_DISABLE=a" in caught.value.hint


def test_two_variants_that_both_match_still_conflict(lab):
    lab.install(CORE)
    variant(lab, "a", 'importable = "os"', 'conflicts = ["b"]')
    variant(lab, "b", 'importable = "sys"')

    with pytest.raises(PatchError, match="conflicts with a"):
        lab.activate("tag:npu")


@pytest.mark.parametrize(
    ("off", "manifest"), [("bad", 'tags = ["npu"]'), ("tag:x", 'tags = ["npu", "x"]'), ("bad", "?")]
)
def test_a_disabled_module_cannot_stop_the_rest(lab, monkeypatch, off, manifest):
    lab.install(CORE)
    lab.module("bad", "1 / 0", manifest)
    variant(lab, "good", "")
    monkeypatch.setenv("PORTKIT_DISABLE", f"gone, {off}")
    lab.activate("tag:npu", "bad", "gone")

    assert up().f() == "good"
    assert portkit_runtime.status()["bad"]["reason"] == "PORTKIT_DISABLE turns it off"


def test_deactivating_part_of_a_default_selection_reaches_children(lab):
    lab.install(CORE)
    variant(lab, "bad", "")
    lab.module("good", 'assign("up.core:X", 1, new=True)', 'tags = ["npu"]')
    start = "from portkit_runtime.startup import use_by_default; use_by_default('tag:npu')"
    child = f"{start}; {SHOW}; print(up.core.X)"
    script = (
        f"{start}; import portkit_runtime, subprocess, sys; portkit_runtime.deactivate('bad')\n"
        f"subprocess.run([sys.executable, '-c', {child!r}])"
    )

    assert lab.output(script, PORTKIT_PATH=str(lab.patches)) == ["up", "1"]


@pytest.mark.parametrize("name", ["fix", "misspelt"])
def test_on_error_exit_stops_a_host_that_swallows_exceptions(lab, name):
    lab.install("def renamed(): ...")
    lab.module("fix", 'replace("up.core:f")(lambda: 1)')
    done = lab.python(f"""
        import os, portkit_runtime
        try:
            portkit_runtime.activate({name!r}, path=os.environ["LAB_PATCHES"], on_error="exit")
            import up.core
        except BaseException:
            pass
        print("served")
    """)

    assert (done.returncode, done.stdout) == (2, "")
    assert name in done.stderr


def test_one_failure_at_the_import_does_not_leave_the_others_half_loaded(lab):
    lab.install(CORE)
    lab.module("bad", "1 / 0", 'package = "up"\n[when]\nprobe = "os:getpid"')
    variant(lab, "good", 'probe = "os:getpid"')
    lab.activate("bad", "good")
    with pytest.raises(PatchError, match="ZeroDivisionError"):
        up()

    portkit_runtime.deactivate("bad")

    assert up().f() == "good"
