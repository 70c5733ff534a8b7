"""A `hooks.py` or a probe may import its plugin, even where the plugin is what imports upstream."""

import pytest

from tests.runtime.lab import write

ONE = "def f(): return 1\n"
PACKAGE = 'package = "up"\n'
USE_TWO = 'replace("up.core:f")(lambda: TWO)\n'
SHOW = "import up.core; print(up.core.f())"


@pytest.fixture
def plugin(lab):
    """Upstream's `__init__` loads the plugin's platform, so `plugin.chip` cannot be first."""
    lab.install(ONE, init="import plugin.platform")
    files = {
        "__init__": "import up",
        "platform": "from plugin.chip import TWO",
        "chip": "import up.core\nTWO = 2\ndef yes(): return True",
    }
    write(lab.site, {f"plugin/{name}.py": text for name, text in files.items()})
    return lab


@pytest.mark.parametrize("first", ["up", "plugin"])
@pytest.mark.parametrize("when", ["", '[when]\nimportable = ["plugin"]'])
def test_hooks_that_import_a_plugin_which_upstream_loads(plugin, first, when):
    plugin.module("fix", "from plugin.chip import TWO\n" + USE_TWO, PACKAGE + when)

    assert plugin.output(f"import {first}; {SHOW}", patches="fix") == ["2"]


@pytest.mark.parametrize("first", ["up", "plugin"])
@pytest.mark.parametrize("probe", ["plugin.chip:yes", ".ask:yes"])
def test_a_probe_that_imports_a_plugin_which_upstream_loads(plugin, first, probe):
    ask = "def yes():\n    from plugin.chip import TWO\n    return TWO"
    plugin.module(
        "fix", "TWO = 2\n" + USE_TWO, f'{PACKAGE}[when]\nprobe = "{probe}"', {"ask.py": ask}
    )

    assert plugin.output(f"import {first}; {SHOW}", patches="fix") == ["2"]


@pytest.mark.parametrize("through", ["ops", "exports"])
def test_hooks_that_need_the_file_which_is_importing_upstream(lab, through):
    lab.install(ONE)
    ops = "import portkit_runtime, up.core\nportkit_runtime.status()\nTWO = 2"
    write(lab.site, {"ops.py": ops, "exports.py": "from ops import TWO"})
    lab.module("base", f"from {through} import TWO\n{USE_TWO}", PACKAGE)
    hooks = 'from portkit_patches.base.hooks import TWO\nwrap("up.core:f")(lambda f: f() + TWO)'
    lab.module("fix", hooks, f'{PACKAGE}requires = ["base"]')

    assert lab.output(f"import ops; {SHOW}", patches="fix") == ["4"]


def test_hooks_do_not_wait_for_another_file_of_their_plugin(lab):
    lab.install(ONE)
    write(lab.site, {"plugin/ops.py": "TWO = 2", "plugin/serve.py": SHOW})
    lab.module("fix", "from plugin.ops import TWO\n" + USE_TWO, PACKAGE)

    assert lab.output("import plugin.serve", patches="fix") == ["2"]


@pytest.mark.parametrize("before", ["", "import up.core"])
def test_activate_does_not_wait_for_the_plugin_that_calls_it(lab, before):
    lab.install(ONE)
    activate = "import portkit_runtime\nportkit_runtime.activate('fix')"
    write(lab.site, {"plugin.py": f"{before}\nTWO = 2\n{activate}\n{SHOW}"})
    lab.module("fix", "from plugin import TWO\n" + USE_TWO, PACKAGE)

    assert lab.output("import plugin", patches="fix") == ["2"]


def test_a_stand_in_is_not_kept_from_the_plugin(lab):
    lab.install("import sdk\n" + ONE)
    write(lab.site, {"plugin.py": "import up.core\nprint(up.core.sdk.N)"})
    lab.module("fix", 'stand_in("sdk", ".facade")\nimport plugin', PACKAGE, {"facade.py": "N = 8"})

    assert lab.output("import plugin", patches="fix") == ["8"]


def test_hooks_that_have_declared_something_are_not_run_twice(lab):
    lab.install(ONE)
    write(lab.site, {"ops.py": "import up.core\nTWO = 2", "exports.py": "from ops import TWO"})
    lab.module("fix", USE_TWO + "from exports import TWO", PACKAGE)

    done = lab.python(f"import ops; {SHOW}", patches="fix")

    assert (done.stdout, done.returncode) == ("", 2)


def test_another_thread_waits_with_the_hooks(lab):
    lab.install(ONE)
    ops = "import __main__, time, up\n__main__.begun.set()\ntime.sleep(0.1)\nTWO = 2"
    write(lab.site, {"ops.py": ops})
    lab.module("fix", "from ops import TWO\n" + USE_TWO, PACKAGE)
    script = f"""
        import threading
        begun = threading.Event()
        threading.Thread(target=__import__, args=["ops"]).start()
        begun.wait()
        {SHOW}
    """

    assert lab.output(script, patches="fix") == ["2"]
