"""The tool in a vendor's image, where the modules are installed and active by default."""

import os
import sys
import venv

import pytest

import portkit_runtime
from portkit.modules.changers import modules_changing
from portkit_runtime._format.series import load_folder
from tests.runtime.lab import diff, write
from tests.support import portkit

CORE = "def f(): return 1\n\n\nclass A:\n    def m(self): return 1\n"


@pytest.fixture
def image(lab, monkeypatch):
    """Another environment, activated, with upstream and a vendor's default selection in it."""
    venv.create(lab.root / "env", symlinks=True)
    [site] = lab.root.glob("env/lib/*/site-packages")
    lab.site, lab.patches = site, site / "acme"
    lab.install(CORE, user="from up.core import f")
    lab.module("fix", 'replace("up.core:f")(lambda: 2)', 'tags = ["npu"]')
    (site / "portkit_runtime").symlink_to(os.path.dirname(portkit_runtime.__file__))
    start = "import portkit_runtime.startup as s; s.use_by_default('tag:npu')\n"
    points = "[portkit.patches]\nacme = acme\n"
    write(site, {"acme.pth": start, "acme-1.dist-info/entry_points.txt": points})
    monkeypatch.setenv("VIRTUAL_ENV", str(lab.root / "env"))
    monkeypatch.chdir(lab.root / "env")
    return lab


def states(done):
    return {module["name"]: module["state"] for module in done.json["modules"]}


@pytest.mark.parametrize("selection", [[], ["fix"]])
def test_verify_uses_the_active_environment(image, selection):
    assert states(portkit("verify", *selection, "--json")) == {"fix": "applied"}


def test_a_tool_install_verifies_the_python_on_the_path(image, monkeypatch):
    write(image.root, {"tool/uv-receipt.toml": ""})
    monkeypatch.delenv("VIRTUAL_ENV")
    monkeypatch.setenv("PATH", str(image.root / "env/bin"), prepend=os.pathsep)
    monkeypatch.setattr(sys, "prefix", str(image.root / "tool"))

    assert states(portkit("verify", "--json")) == {"fix": "applied"}


def test_list_and_show_see_installed_modules(image):
    assert "fix  [npu]  installed; hooks" in portkit("list").out
    assert portkit("show", "fix", "--json").json["module"]["path"] == str(image.patches / "fix")


@pytest.mark.parametrize("word", ["fix", "npu"])
def test_run_without_reaches_the_default_selection(image, capfd, word):
    command = [image.root / "env/bin/python", "-c", "import up.core; print(up.core.f())"]
    done = portkit("run", "--patches", image.patches, "--without", word, "--", *command)

    assert (done.code, capfd.readouterr().out) == (0, "1\n")


@pytest.mark.parametrize("command", [["verify"], ["run", "fix", "--", "true"]])
@pytest.mark.parametrize(("off", "is_said"), [("fxi", True), ("npu", True), ("tag:npu", False)])
def test_a_misspelt_disable_is_said(image, monkeypatch, command, off, is_said):
    monkeypatch.setenv("PORTKIT_PATH", str(image.patches))
    monkeypatch.setenv("PORTKIT_DISABLE", off)

    assert (f"PORTKIT_DISABLE has {off!r}" in portkit(*command).err) is is_said


@pytest.mark.parametrize(
    ("hooks", "said"),
    [
        ('replace("up.core:f")(lambda: 2)', "has changed"),
        ('replace("up.core:f", unless=lambda m: False)(lambda: 2)', "has changed"),
        ('replace("up.core:f", unless=lambda m: True)(lambda: 2)', ""),
        ('@wrap("up.core:f")\ndef f(original): return 2', ""),
        ('@wrap("up.core:f")\ndef f(original):\n    from up.core import gone', "cannot import"),
    ],
)
def test_verify_in_a_clone_warns_of_drift_from_a_commit(image, git, monkeypatch, hooks, said):
    base = git.commit("Base", {"up/__init__.py": "", "up/core.py": "def f(): return 0\n"})
    image.module("fix", hooks, f'tags = ["npu"]\npackage = "up"\nbase = "{base}"')
    monkeypatch.chdir(git.path)
    warnings = portkit("verify", "--json").json["warnings"]

    assert [said in text for text in warnings] == ([True] if said else [])


def test_verify_passes_a_variant_that_does_not_apply_unless_none_does(image):
    manifest = 'package = "up"\ntags = ["npu"]\n[when]\nimportable = "no_such_sdk"'
    image.module("other", 'replace("up.core:f")(lambda: 3)', manifest)
    done = portkit("verify", "--json")

    assert (done.code, states(done)) == (0, {"fix": "applied", "other": "not applicable"})
    assert portkit("verify", "--without", "fix").code == 1


@pytest.mark.parametrize(
    ("hooks", "said"),
    [
        ('assign("up.user:f", lambda: 2)', "every user of it will change"),
        ('assign("up.user:f", lambda: 2, only_here=True)', ""),
        ('@replace("up.core:f")\ndef f() -> "torch.Tensor": return 2', ""),
        ('after_import("up.core")(lambda m: replace("up.core:f")(lambda: 2) and None)', ""),
        ('after_import("up.core")(lambda m: setattr(m, "gone", print))', "had no gone"),
    ],
)
def test_verify_warns_of_a_patch_that_does_not_do_what_it_seems_to(image, hooks, said):
    image.module("fix", hooks, 'tags = ["npu"]')
    done = portkit("verify", "--json")

    assert done.code == 0
    assert [said in text for text in done.json["warnings"]] == ([True] if said else [])


@pytest.mark.parametrize(
    ("hooks", "files", "way_out"),
    [
        ('from up.core import f\nreplace("up.core:f")(lambda: f())', {}, "use wrap()"),
        ('assign("up.core:A.m", lambda: 2)', {}, "Take the original's parameters"),
        ('replace("up.core:f")(lambda: torch.ones(1))', {}, "undefined name 'torch'"),
        ('wrap("up:Alias.m")(lambda original, self: 2)', {}, "Name up.core:A.m"),
        ('wrap("up:Absent.m")(lambda original, self: 2)', {}, "was imported, but not patched"),
        ('assign("up.core:f", int)\nimport theirs', {}, "Declare it in hooks.py"),
        ('assign("up.core:f", int)', {"files/up/configs/npu.json": "{}"}, "portkit bake"),
    ],
)
def test_verify_fails_what_may_run_wrongly_in_some_programs(image, hooks, files, way_out):
    lazy = """
        def __getattr__(name):
            if name != "Alias": raise AttributeError(name)
            return __import__("up.core").core.A
    """
    theirs = 'import portkit_runtime\nportkit_runtime.assign("other:N", 2)'
    write(image.site, {"up/__init__.py": lazy, "theirs.py": theirs, "other.py": "N = 1"})
    image.module("fix", hooks, 'tags = ["npu"]\npackage = "up"\nruntime = "hooks"', files)

    done = portkit("verify", "--json")

    assert done.code == 1
    assert way_out in done.json["modules"][0]["reason"]


@pytest.mark.parametrize(
    ("target", "names"),
    [("up.core:f", ["hook"]), ("up.core:A.m", ["swap", "overlay"]), ("up.user:f", [])],
)
def test_the_modules_that_change_a_name(lab, target, names):
    lab.install(CORE)
    lab.module("hook", 'wrap("up.core:f", "vendor:f")')
    lab.module("swap", 'replace("up.core:A", "vendor:A")')
    patch = diff("up/core.py", CORE, CORE.replace("self): return 1", "self): return 2"))
    lab.module("overlay", files={"1.patch": patch})

    found = modules_changing(target, load_folder(lab.patches), [lab.site])

    assert [module.name for module in found] == names
