"""The bundled modules that work both as commits and at run time, on miniature upstreams."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from portkit_runtime._format.selection import bundled_folder
from tests.patches.miniatures import ATTENTION, COSMOS, GAUDI, HPU_BACKEND, MOCK_CLIENT, VLLM

UPSTREAMS = {
    "kunlun-flash2-varlen": COSMOS,
    "kunlun-xpuml": COSMOS,
    "hpu-block-sizes": GAUDI,
    "hf3fs-cpu-mock": VLLM,
}


def edited(files, path, old, new):
    assert old in files[path]
    return files | {path: files[path].replace(old, new)}


def apply(git, files, *selection):
    git.commit("Upstream", files)
    return git.portkit("apply", *selection, "--onto", "main", "--branch", "ported", "--json")


def python(git, files, script, **variables):
    git.write(files)
    command = [sys.executable, "-c", dedent(script)]
    env = os.environ | variables
    return subprocess.run(command, cwd=git.path, env=env, capture_output=True, text=True)


@pytest.fixture(autouse=True)
def _private_processes(monkeypatch, tmp_path):
    monkeypatch.setenv("PORTKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.mark.parametrize("name", UPSTREAMS)
def test_its_tests_fail_unpatched_and_pass_both_ways(git, name):
    git.commit("Upstream", UPSTREAMS[name])

    done = git.portkit("test", name, "--onto", "main", "--json")

    assert [way["result"] for way in done.json["modules"][0]["ways"]] == ["passed"] * 3, done.out


def test_the_kunlun_pair_is_two_checked_commits(git):
    done = apply(git, COSMOS, "--tag", "kunlun")

    assert {check["result"] for check in done.json["checks"]} == {"passed"}
    assert len(git.subjects("main..ported")) == 2
    assert git.run("grep", "-q", "import pynvml", "ported").returncode == 1


@pytest.mark.parametrize("name", UPSTREAMS)
def test_once_upstream_has_the_change_the_module_is_upstream(git, name):
    apply(git, UPSTREAMS[name], name, "--no-check")
    git("read-tree", "-u", "--reset", "ported")
    git.commit("Take the vendor's change")

    done = git.portkit("apply", name, "--onto", "main", "--dry-run", "--no-check", "--json")

    assert [commit["kind"] for commit in done.json["commits"]] == ["upstream"]


@pytest.mark.parametrize("sizes", ["[128, 16]", "[MultipleOf(16)]", "[MultipleOf(8), 128]"])
def test_a_backend_that_accepts_16_in_any_spelling_is_upstream(git, sizes):
    done = apply(git, edited(GAUDI, HPU_BACKEND, "[128, 528, 768]", sizes), "hpu-block-sizes")

    assert [commit["kind"] for commit in done.json["commits"]] == ["upstream"]


def test_16_joins_whatever_sizes_the_backend_has(git):
    files = edited(GAUDI, HPU_BACKEND, "[128, 528, 768]", "[MultipleOf(160), 128]")

    apply(git, files, "hpu-block-sizes")

    expected = files[HPU_BACKEND].replace("[MultipleOf", "[16, MultipleOf")
    assert git.read("ported", HPU_BACKEND).decode() == expected


@pytest.mark.parametrize(
    ("name", "path", "old", "new"),
    [
        (
            "kunlun-flash2-varlen",
            f"{ATTENTION}/flash2/checks.py",
            "if is_varlen",
            "if is_varlen > 0",
        ),
        ("hpu-block-sizes", HPU_BACKEND, "[128, 528, 768]", "SIZES"),
        ("hf3fs-cpu-mock", MOCK_CLIENT, "wait_event", "wait_stream"),
    ],
)
def test_a_rewritten_target_is_a_conflict(git, name, path, old, new):
    done = apply(git, edited(UPSTREAMS[name], path, old, new), name, "--dry-run")

    assert (done.code, done.json["conflict"]["files"]) == (3, [path])


def test_the_mock_clients_wait_is_guarded_through_torch_accelerator_too(git):
    apply(git, edited(VLLM, MOCK_CLIENT, "torch.cuda.", "torch.accelerator."), "hf3fs-cpu-mock")

    assert "if torch.accelerator.is_available():" in git("show", f"ported:{MOCK_CLIENT}")


def test_flash2_switches_on_and_off_after_a_refusal_was_cached(git):
    stand_ins = Path(bundled_folder(), "kunlun-flash2-varlen")
    script = f"""
        import runpy, sys, torch, portkit_runtime
        from types import SimpleNamespace

        kernel = runpy.run_path({str(stand_ins / "conftest.py")!r})["Kernel"](torch)
        sys.modules["flash_attn.flash_attn_interface"] = SimpleNamespace(
            flash_attn_func=kernel.dense, flash_attn_varlen_func=kernel.varlen
        )
        from cosmos_framework.model.attention import attention
        from cosmos_framework.model.attention.flash2 import functions

        def attend():
            q, offsets = torch.ones(1, 5, 2, 8).half(), torch.tensor([0, 2, 5])
            packed = dict(cumulative_seqlen_Q=offsets, cumulative_seqlen_KV=offsets, max_seqlen_Q=3)
            try:
                print(list(attention(q, q, q, **packed)[1].shape))
            except ValueError as error:
                print(error)

        attend()
        with portkit_runtime.activated("kunlun-flash2-varlen"):
            attend()
        attend()
        assert functions.flash_attn_varlen_func == kernel.varlen
        """

    done = python(git, COSMOS, script)

    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "no compatible backend",
        "[1, 5, 2]",
        "no compatible backend",
    ]


def test_a_launcher_can_import_pynvml_without_cosmos(git):
    done = python(git, {}, "import pynvml; print(pynvml.NVMLError)", PORTKIT_PATCHES="tag:kunlun")

    assert "xpuml.NVMLError" in done.stdout, done.stderr


def test_xpuml_stops_the_program_if_upstream_leaves_pynvml(git):
    files = COSMOS | {"cosmos_framework/utils/device.py": "import os\n"}

    done = python(git, files, "import cosmos_framework.utils.device", PORTKIT_PATCHES="tag:kunlun")

    assert done.returncode != 0
    assert "does not reach its devices through `import pynvml`" in done.stderr
