"""At start-up, `hooks.py` waits for the programs that it is for."""

import sys
from pathlib import Path

import pytest

from portkit_runtime._activation.foresight import foresee
from portkit_runtime._format.manifest import load_module
from portkit_runtime._format.selection import bundled_folder
from portkit_runtime._format.series import load_folder
from tests.runtime.lab import write

RUNTIME = Path(__file__).parents[2] / "runtime"
ONE = "def f(): return 1\n"
TWO = 'replace("up.core:f")(lambda: 2)\n'
PACKAGE = 'package = "up"'
SHOW = "import up.core; print(up.core.f())"


@pytest.mark.parametrize(
    ("hooks", "targets"),
    [
        (TWO + "'a'.replace('a', 'b')  # replace", ["up.core:f"]),
        (
            'CORE = "up.core"\nassign(f"{CORE}:N", 1)\nassign(target=CORE + ":M", value=1)',
            ["up.core:N", "up.core:M"],
        ),
        ('for n in "ab": wrap(f"other.{n}:f")(print)', ["other"]),
        ('import portkit_runtime as r\nr.stand_in("pynvml", ".x")', ["pynvml"]),
        ('from portkit_runtime import wrap as w\nw("other:f")(print)', ["other:f"]),
        ('@after_import("up.core")\ndef go(m): assign(m.name, 1)', ["up.core"]),
        ("from . import more", ["other:f"]),
        ('@wrap("other:f")\ndef f(: pass', ["other:f"]),
        ('for n in ("up", "other"): wrap(f"{n}:f")(print)', None),
        ('T = "up:f"\nT = "other:f"\nwrap(T)(print)', None),
        ('declare = wrap\ndeclare("other:f")(print)', None),
        ("exec(text)", None),
        ('import portkit_runtime as r\ngetattr(r, "wrap")("other:f")(print)', None),
        ('import portkit_runtime as r\nr.activate("another")', None),
        ("import more", ["other:f"]),
        ('import os\nfrom other import A\nA.m = os.environ["N"] = "1"', ["other"]),
    ],
)
def test_the_targets_that_can_be_told_from_the_source(lab, hooks, targets):
    lab.module("fix", hooks, PACKAGE, {"more.py": 'wrap("other:f")(print)'})

    found = foresee(load_module(lab.patches / "fix"))

    assert (found and [target for _, target in found]) == targets


@pytest.mark.parametrize("hooks", ["", "import vendor_hooks\n" + TWO])
def test_with_no_package_the_source_must_say_all(lab, hooks):
    lab.module("fix", hooks)

    assert foresee(load_module(lab.patches / "fix")) is None


def test_every_bundled_module_can_wait(lab):
    hooked = [module for module in load_folder(bundled_folder()) if module.hooks]

    assert [module.name for module in hooked if not foresee(module)] == []


@pytest.mark.parametrize(
    ("typo", "manifest"),
    [("PAD", PACKAGE), ("def (", PACKAGE), ("PAD", ""), ("raise SystemExit", PACKAGE)],
)
def test_a_typo_stops_only_the_programs_that_import_the_package(lab, typo, manifest):
    lab.install(ONE)
    lab.module("fix", TWO + typo, manifest)
    script = """
        import importlib.util, portkit_runtime
        importlib.util.find_spec("up")
        print(portkit_runtime.status()["fix"]["state"], flush=True)
        import up
        print("unpatched")
    """

    done = lab.python(script, patches="fix")

    assert (done.stdout, done.returncode) == ("waiting\n", 2)


@pytest.mark.parametrize(
    "hooks",
    [
        'replace("other:f")(lambda: 2)',
        'for name in ["other"]: replace(name + ":f")(lambda: 2)',
        'stand_in("other", ".two")',
        'import other\nreplace("other:f")(lambda: 2)',
        "import other\nother.f = lambda: 2",
        'import other as o\nsetattr(o, "f", lambda: 2)',
    ],
)
def test_a_target_outside_the_package_is_patched_without_it(lab, hooks):
    write(lab.site, {"other.py": ONE})
    lab.module("fix", hooks, PACKAGE, {"two.py": "def f(): return 2"})

    assert lab.output("import other; print(other.f())", patches="fix") == ["2"]


def test_a_target_loaded_from_its_file_fails_hooks_that_never_ran(lab):
    lab.install(ONE)
    lab.module("fix", TWO, PACKAGE)
    script = f"""
        import sys, importlib.util as u
        spec = u.spec_from_file_location("up.core", {str(lab.site / "up/core.py")!r})
        spec.loader.exec_module(sys.modules.setdefault("up.core", u.module_from_spec(spec)))
    """

    assert lab.python(script, patches="fix").returncode == 2


def test_start_up_does_without_the_slow_imports(lab):
    lab.module("fix", TWO, f'{PACKAGE}\nbase = "0123abcd"')
    script = f"""
        import sys
        sys.path += {sys.path!r}
        import portkit_runtime.startup as startup
        startup.from_environment()
        print(*sys.modules)
    """
    lab.output(script, "-S", patches="fix")  # This fills the cache.

    assert {"typing", "re", "ast"}.isdisjoint(
        " ".join(lab.output(script, "-S", patches="fix")).split()
    )


def test_a_stand_in_below_a_package_that_is_not_installed_is_waited_for(lab):
    lab.module("fix", 'stand_in("sdk.io", ".facade")', PACKAGE, {"facade.py": "N = 8"})

    assert lab.output("import sdk.io; print(sdk.io.N)", patches="fix") == ["8"]


def test_a_requirement_runs_first_and_may_import_the_target(lab):
    lab.install(ONE)
    lab.module("base", "import up.core\nBY = 10", 'package = "other"')
    hooks = 'from portkit_patches.base.hooks import BY\nreplace("up.core:f")(lambda: BY)'
    lab.module("fix", hooks, f'{PACKAGE}\nrequires = ["base"]')

    assert lab.output(SHOW, patches="fix") == ["10"]


def test_a_thread_waits_for_the_hooks_that_another_is_running(lab):
    lab.install(ONE)
    write(lab.site, {"other.py": ONE})
    hooks = "import __main__, time\n__main__.begun.set()\ntime.sleep(0.1)\n"
    lab.module("fix", hooks + TWO + 'replace("other:f")(lambda: 2)', PACKAGE)
    script = """
        import threading
        begun = threading.Event()
        threading.Thread(target=__import__, args=["up"]).start()
        begun.wait()
        import other
        print(other.f())
    """

    assert lab.output(script, patches="fix") == ["2"]


@pytest.mark.parametrize("call", ["load()", "threading.Thread(target=load).start()"])
def test_a_child_forked_amid_another_threads_hooks_stops_and_does_not_hang(lab, call):
    """A new thread in the child is often given the lost thread's id, and so its import locks."""
    lab.install(ONE)
    write(lab.site, {"other.py": ONE})
    hooks = "import __main__\n__main__.begun.set()\n__main__.forked.wait()\n"
    lab.module("fix", hooks + TWO + 'replace("other:f")(lambda: 2)', PACKAGE)
    script = f"""
        import os, signal, threading
        def load():
            import other
            print(other.f())
        begun, forked = threading.Event(), threading.Event()
        threading.Thread(target=__import__, args=["up"]).start()
        begun.wait()
        if os.fork():
            print(os.waitstatus_to_exitcode(os.wait()[1]))
            forked.set()
        else:
            signal.alarm(20)
        {call}
    """

    done = lab.python(script, patches="fix")

    assert done.stdout.split() == ["2", "2"]
    assert "fix: this process was forked while another thread" in done.stderr


def test_hooks_that_fork_go_on_in_both_processes(lab):
    lab.install(ONE)
    lab.module("fix", "import os\nif os.fork(): os.wait()\n" + TWO, PACKAGE)

    assert lab.output(SHOW, patches="fix") == ["2", "2"]


@pytest.mark.parametrize(("patches", "loaded"), [(None, False), ("fix", True)])
def test_the_start_file_imports_the_run_time_only_when_it_is_wanted(lab, patches, loaded):
    lab.module("fix", TWO)
    name, _, function = (RUNTIME / "portkit.start").read_text().strip().partition(":")
    script = f"""
        import sys
        sys.path += {sys.path!r}
        __import__({name!r}).{function}()
        print("portkit_runtime" in sys.modules)
    """

    assert lab.output(script, "-S", patches=patches) == [str(loaded)]
