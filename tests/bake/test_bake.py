"""What `bake` writes and refuses, and what installers and the run time make of it."""

import csv
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support import Git, portkit
from tests.wheel_support import (
    build_wheel,
    patch_of,
    record_hash,
    unpack,
    write_files,
    write_module,
)

ONE, TWO, THREE = (f"def size():\n    return {n}\n" for n in (1, 2, 3))
FILES = {
    "engine/__init__.py": "",
    "engine/core.py": ONE,
    "engine/old.py": ONE,
    "engine/fast.py": ONE,
    "engine/fast.abi3.so": b"\x7fELF\0",
    "engine/tuning/gpu.json": '{"block": 1}\n',
    "engine-1.0.data/data/share/engine.txt": "shared\n",
}
WRAP = """\
from portkit_runtime import wrap

@wrap("engine.core:size")
def tenfold(original):
    return 10 * original()
"""
INFO = "engine-1.0+patched.dist-info"
DIGEST = "6b9e543d554b04b961ee83911cb277ae3ea55b483c112be6bc591fea3c4a4ba7"
"""What installed wheels hold for the module `kept`, so it must never change."""


@pytest.fixture
def home(tmp_path):
    """A wheel, and two modules of which the second rewrites the first one's line."""
    build_wheel(tmp_path, FILES)
    tuning = patch_of("src/engine/tuning/gpu.json", '{"block": 1}\n', '{"block": 2}\n')
    first = {
        "1.patch": patch_of("src/engine/core.py", ONE, TWO) + tuning,
        "files/src/engine/tuning/npu, 910.json": "{}\n",
        "files/tests/test_npu.py": "",
    }
    write_module(tmp_path, "first", first)
    write_module(tmp_path, "second", {"1.patch": patch_of("src/engine/core.py", TWO, THREE)})
    return tmp_path


def bake(home, *words, onto="engine-1.0-py3-none-any.whl", code=0):
    outcome = portkit("bake", *words, "--onto", onto, "--out", "dist", "--json", cwd=home)
    assert outcome.code == code, outcome.text
    return outcome.json


def contents(baked):
    with zipfile.ZipFile(baked["wheel"]) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def install(baked, site, installer=(sys.executable, "-m", "pip")):
    command = [*installer, "install", "--no-index", "--target", site, baked["wheel"]]
    subprocess.run(command, check=True, capture_output=True)


def run(home, patches, site="site", **env):
    """The value of `size()`, and each module's state, with these modules active."""
    code = (
        "import json, engine.core, portkit_runtime as rt;"
        "print(json.dumps({'size': engine.core.size(), **rt.status()}))"
    )
    env |= {"PORTKIT_PATH": str(home / "patches"), "PORTKIT_PATCHES": patches}
    env |= {"PYTHONPATH": str(home / site)}
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | env, capture_output=True, text=True, cwd=home
    )


def test_the_wheel_holds_the_changes_under_a_local_version(home):
    baked = bake(home, "--all")
    files = contents(baked)

    assert Path(baked["wheel"]) == home / "dist" / "engine-1.0+patched-py3-none-any.whl"
    assert files["engine/core.py"].decode() == THREE
    assert files["engine/tuning/gpu.json"] == b'{"block": 2}\n'
    assert files["engine/fast.abi3.so"] == FILES["engine/fast.abi3.so"]
    assert files["engine-1.0+patched.data/data/share/engine.txt"] == b"shared\n"
    assert b"\nVersion: 1.0+patched\n" in files[f"{INFO}/METADATA"]
    assert baked["modules"][0]["left_out"] == ["tests/test_npu.py"]
    assert "tests/test_npu.py" not in files


def test_the_record_lists_every_file_truly(home):
    files = contents(bake(home, "--all"))
    rows = list(csv.reader(files.pop(f"{INFO}/RECORD").decode().splitlines()))

    assert rows.pop() == [f"{INFO}/RECORD", "", ""]
    assert rows == [[name, record_hash(data), str(len(data))] for name, data in files.items()]


def test_the_note_names_the_baked_modules_and_hooks_are_listed(home):
    write_module(home, "wraps", {"hooks.py": WRAP})

    baked = bake(home, "--all")
    note = json.loads(contents(baked)[f"{INFO}/portkit-baked.json"])

    assert [module["state"] for module in baked["modules"]] == ["baked", "baked", "not baked"]
    assert "only hooks" in baked["modules"][2]["reason"]
    assert note["upstream"] == "engine==1.0"
    assert [module["name"] for module in note["modules"]] == ["first", "second"]


def test_the_bytes_do_not_depend_on_time_or_place(home, tmp_path_factory):
    elsewhere = shutil.copytree(home, tmp_path_factory.mktemp("copy") / "home")
    for path in elsewhere.rglob("*"):
        os.utime(path, (1e9, 1e9))

    wheels = [Path(bake(folder, "--all")["wheel"]).read_bytes() for folder in (home, elsewhere)]

    assert wheels[0] == wheels[1]


def test_a_folder_and_a_ref_of_the_unpacked_wheel_give_its_files(home):
    expected = contents(bake(home, "--all"))
    git = Git.init(unpack(home / "engine-1.0-py3-none-any.whl", home / "unpacked"))
    git("add", "--all")
    git.commit("Unpack")

    assert contents(bake(home, "--all", onto="unpacked")) == expected
    assert contents(bake(git.path, "--all", "--patches", "../patches", onto="main")) == expected


@pytest.mark.parametrize("onto", ["installed", "site"])
def test_an_install_is_baked_without_what_its_installer_added(home, monkeypatch, onto):
    install({"wheel": home / "engine-1.0-py3-none-any.whl"}, home / "site")
    monkeypatch.setenv("PYTHONPATH", str(home / "site"))

    baked = bake(home, "--all", onto=onto)

    metadata = {name.rpartition("/")[2] for name in contents(baked) if name.startswith(INFO)}
    assert metadata == {"METADATA", "WHEEL", "RECORD", "portkit-baked.json"}
    assert not [name for name in contents(baked) if name.endswith(".pyc")]
    assert "share/engine.txt" in baked["warnings"][0]


def test_deleted_files_and_stale_bytecode_go(home):
    build_wheel(home, FILES | {"engine/__pycache__/old.cpython-311.pyc": b"\0"})
    deletion = patch_of("engine/old.py", ONE, "").replace("b/engine/old.py", "/dev/null")
    write_module(home, "drops", {"1.patch": deletion})

    assert not [name for name in contents(bake(home, "drops")) if "old" in name]


def test_the_label_follows_upstreams_own_and_the_files_tags_stay(home):
    wheel = build_wheel(home, FILES, "2.1+cpu", tag="cp38-abi3-linux_x86_64")
    wheel = wheel.rename(str(wheel).replace("linux", "manylinux_2_28"))

    baked = bake(home, "--all", "--label", "Acme-01", onto=wheel)

    assert baked["wheel"].endswith("engine-2.1+cpu.acme.1-cp38-abi3-manylinux_2_28_x86_64.whl")


@pytest.mark.parametrize(
    ("files", "manifest", "said"),
    [
        ({"1.patch": patch_of("csrc/kernel.cu", ONE, TWO)}, "", "compiled code"),
        ({"files/engine/new.so": b"\0"}, "", "compiled code"),
        ({"1.patch": patch_of("engine/fast.py", ONE, TWO)}, "", "compiled code"),
        ({"1.patch": patch_of("setup.py", ONE, TWO)}, "", "not installed with the package"),
        ({"files/engine/new.py": ""}, 'versions = ">=2"\n', "and this is 1.0"),
    ],
)
def test_what_a_wheel_would_get_wrong_is_refused(home, files, manifest, said):
    write_module(home, "bad", files, manifest)

    assert said in str(bake(home, "bad", code=2))
    assert not (home / "dist").exists()


def test_two_variants_of_one_file_are_refused(home):
    for chip in "ab":
        patch = {"1.patch": patch_of("engine/core.py", ONE, f"{ONE}{chip} = 1\n")}
        write_module(home, chip, patch, f'[when]\nenv = {{ CHIP = "{chip}" }}\n')

    assert "one variant" in str(bake(home, "a", "b", code=2))
    assert "always applies" in bake(home, "a")["warnings"][0]


def test_bad_arguments_are_refused(home):
    write_files(home / "source", {"pyproject.toml": "", "src/engine/core.py": ONE})
    baked = bake(home, "first")["wheel"]

    assert "is baked already" in str(bake(home, "second", onto=baked, code=2))
    assert "pip wheel" in str(bake(home, "first", onto="source", code=2))
    assert "is inside" in str(bake(home, "first", onto=".", code=2))
    assert "part of a version" in str(bake(home, "first", "--label", "../x", code=2))


def test_a_conflict_or_a_broken_name_writes_nothing(home):
    write_module(home, "uses", {"files/engine/new.py": "from engine.core import gone\n"})

    assert bake(home, "second", code=3)["modules"][0]["files"] == ["engine/core.py"]
    assert "gone" in bake(home, "uses", code=1)["modules"][0]["reason"]
    assert not (home / "dist").exists()


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_once_installed_its_modules_are_already_there_and_hooks_still_run(home, installer):
    if installer == "uv":
        pytest.importorskip("uv")
    uv = sys.executable, "-m", "uv", "--no-cache", "--offline", "pip"
    write_module(home, "wraps", {"hooks.py": WRAP})
    install(bake(home, "--all"), home / "site", *([uv] if installer == "uv" else []))

    seen = json.loads(run(home, "first,second,wraps").stdout)

    assert seen["size"] == 30
    assert seen["first"]["state"] == "already upstream"
    assert seen["first"]["reason"] == "baked into engine 1.0+patched"


def test_verify_passes_on_the_baked_install(home, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(unpack(bake(home, "--all")["wheel"], home / "site")))

    assert portkit("verify", "--all", cwd=home).code == 0


@pytest.mark.parametrize(("runtime", "size"), [("hooks", 2), ("both", 20)])
def test_hooks_stand_down_only_if_the_baked_source_is_their_equivalent(home, runtime, size):
    write_module(home, "first", {"hooks.py": WRAP}, f'runtime = "{runtime}"\n')
    unpack(bake(home, "first")["wheel"], home / "site")

    assert json.loads(run(home, "first").stdout)["size"] == size


def test_a_module_that_changed_after_baking_fails(home):
    unpack(bake(home, "first")["wheel"], home / "site")
    write_module(home, "first", {"1.patch": patch_of("src/engine/core.py", ONE, THREE)})

    assert "has changed since it was baked into engine 1.0+patched" in run(home, "first").stderr


def test_a_copy_that_hides_the_baked_one_is_still_patched(home):
    write_module(home, "plain", {"1.patch": patch_of("engine/core.py", ONE, TWO)})
    unpack(bake(home, "plain")["wheel"], home / "site")
    write_files(home, {"engine/__init__.py": "", "engine/core.py": ONE})

    assert json.loads(run(home, "plain").stdout)["size"] == 2


def test_disabling_a_baked_module_warns(home):
    write_module(home, "first", manifest='[when]\nenv = { CHIP = "a" }\n')
    unpack(bake(home, "first")["wheel"], home / "site")

    assert "first is baked in, and applies although" in run(home, "first").stderr
    assert "first is baked in" in run(home, "first", CHIP="a", PORTKIT_DISABLE="first").stderr


def test_a_note_of_format_1_is_read_and_a_newer_one_is_refused(home):
    rule = '[[rules]]\npaths = "engine/core.py"\npattern = "return 1"\nrewrite = "return 2"\n'
    write_module(home, "kept", {"files/engine/npu.json": "{}\n"}, rule)
    entry = {"name": "kept", "package": "engine", "digest": DIGEST}
    write_files(home / "site", {"engine/__init__.py": "", "engine/core.py": TWO})
    seen = []
    for number in (1, 2):
        note = json.dumps({"format": number, "modules": [entry]})
        write_files(home / "site", {f"{INFO}/portkit-baked.json": note})
        seen.append(run(home, "kept"))

    assert json.loads(seen[0].stdout)["kept"]["state"] == "already upstream"
    assert "format 2 is newer" in seen[1].stderr
