"""portkit and a vendor's package, really built and installed."""

import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from portkit.errors import PortkitError
from portkit.scaffold.wheel import scaffold_wheel
from portkit_runtime import PatchError
from tests.runtime.lab import Lab

PROJECT = Path(__file__).parents[2]
SHOW = "import up.core; print(up.core.f())"
BUNDLED = "import portkit_runtime._format.selection as s; print(s.bundled_folder())"


def pip(*words):
    options = [
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--disable-pip-version-check",
    ]
    subprocess.run([sys.executable, "-m", "pip", *map(str, words), *options], check=True)


def build(project, folder, hook):
    """With the hooks that pip calls."""
    script = f"import hatchling.build as b; print(b.{hook}({str(folder)!r}))"
    return (
        folder
        / subprocess.check_output([sys.executable, "-c", script], cwd=project, text=True).strip()
    )


@pytest.fixture(scope="module")
def vendor(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("vendor"))
    lab.install("def f(): return 1")
    lab.module("fix", 'replace("up.core:f")(lambda: 2)', 'tags = ["npu"]')
    lab.module("extra", 'wrap("up.core:f")(lambda original: original() * 10)')
    scaffold_wheel(str(lab.root), "patches", "acme-patches", ["tag:npu"])
    (lab.root / "acme-patches/.gitignore").write_text("*.toml\n")
    # By way of an sdist, as `python -m build` and `uv build` do it.
    sdist = build(lab.root / "acme-patches", lab.root, "build_sdist")
    subprocess.run(["tar", "xf", sdist], cwd=lab.root, check=True)
    lab.project = {
        "build_wheel": lab.root / "acme_patches-0.1.0",
        "build_editable": lab.root / "acme-patches",
    }
    return lab


@pytest.fixture(scope="module", params=["build_wheel", "build_editable"])
def installed(request, tmp_path_factory, vendor):
    """Runs a fresh environment's Python. It borrows our libraries, but not our .pth files."""
    folder = tmp_path_factory.mktemp("install")
    venv.create(folder / "env", symlinks=True)
    python = folder / "env/bin/python"
    wheel = build(PROJECT, folder, request.param)
    theirs = build(vendor.project[request.param], folder, request.param)
    pip("--python", python, "install", "--no-compile", wheel, theirs)
    (site,) = (folder / "env/lib").glob("*/site-packages")
    (site / "zz_libraries.pth").write_text(f"{sysconfig.get_path('purelib')}\n{vendor.site}\n")

    def run(*words, **variables):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.check_output(
            [python, *words], env=env | variables, cwd=folder, text=True
        ).strip()

    run.wheel, run.editable, run.site = wheel, request.param == "build_editable", site
    return run


def test_a_vendors_selection_is_active_with_no_variable(installed):
    assert installed("-c", SHOW) == "2"
    assert installed("-c", SHOW, PORTKIT_PATCHES="extra") == "20"
    assert installed("-c", SHOW, PORTKIT_DEFAULTS="off", PORTKIT_PATCHES="extra") == "10"
    assert "fix: applied" in installed("-m", "portkit", "verify")


def test_only_an_editable_install_sees_a_new_module(installed, vendor):
    name = f"later{installed.editable}"
    vendor.module(name, 'wrap("up.core:f")(lambda original: original() * 10)')
    shown = installed("-c", SHOW, PORTKIT_PATCHES=name, PORTKIT_ON_ERROR="warn")
    assert shown == ("20" if installed.editable else "2")


def test_with_nothing_active_the_runtime_is_not_imported(installed):
    script = "import sys; print(*(m for m in sys.modules if m.startswith('portkit')))"
    assert installed("-c", script, PORTKIT_DEFAULTS="off") == ""


def test_the_bundled_modules_are_found(installed):
    folder = (
        PROJECT / "patches" if installed.editable else installed.site / "portkit_runtime/bundled"
    )
    assert Path(installed("-c", BUNDLED)).samefile(folder)
    names = [path.parent.name for path in PROJECT.glob("patches/*/patch.toml")]
    script = "import portkit_runtime; print(*portkit_runtime.status())"
    active = installed("-c", script, PORTKIT_PATCHES=",".join(names)).split()
    assert sorted(active) == sorted([*names, "fix"])


def test_the_wheel_has_no_stray_top_level_folder(installed):
    with zipfile.ZipFile(installed.wheel) as wheel:
        tops = {name.partition("/")[0] for name in wheel.namelist()}
    assert {"portkit.pth", "portkit.start"} <= tops
    assert not tops & {"runtime", "patches", "tests"}


def test_the_run_time_alone_is_small_and_coexists_with_a_full_install(tmp_path):
    lab = Lab(tmp_path)
    lab.install("def f(): return 1")
    lab.module("fix", 'replace("up.core:f")(lambda: 2)')
    scaffold_wheel(str(tmp_path), "patches", "acme", ["fix"], runtime_only=True)
    projects = PROJECT / "runtime", tmp_path / "acme", PROJECT
    small, theirs, full = (build(project, tmp_path, "build_wheel") for project in projects)
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    (site,) = (tmp_path / "env/lib").glob("*/site-packages")

    def change(*words):
        subprocess.run([sys.executable, "-m", "pip", "-q", "--python", python, *words], check=True)
        script = f"{SHOW}; import portkit_runtime as r; print(r.__path__[0].split('/')[-2])"
        shown = subprocess.check_output([python, "-c", script], env=lab.environment(), text=True)
        return shown.split()

    alone = ["2", "portkit_runtime_only"]
    assert change("install", "--no-index", small, theirs) == alone
    assert sum(path.stat().st_size for path in site.rglob("*") if path.is_file()) < 2_000_000
    assert change("install", "--no-deps", "--no-compile", full) == ["2", "site-packages"]
    assert change("uninstall", "-y", "portkit") == alone
    assert small.name.split("-")[1] == full.name.split("-")[1]


def test_the_scaffold_refuses_before_it_writes(vendor):
    before = set(vendor.root.iterdir())
    for name in ("acme-patches", "../up", "portkit", "9lives", "import", "json"):
        with pytest.raises(PortkitError):
            scaffold_wheel(str(vendor.root), "patches", name)
    with pytest.raises(PatchError, match="unknown tag"):
        scaffold_wheel(str(vendor.root), "patches", "other", ["tag:gpu"])
    assert set(vendor.root.iterdir()) == before
