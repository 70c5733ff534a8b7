"""The tests that the hook-only modules carry, on small upstreams and on the real ones."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from portkit_runtime._format.manifest import load_module
from portkit_runtime._format.selection import bundled_folder

SHAPED = Path(__file__).parent / "shaped"


class Upstream(NamedTuple):
    repository: str
    landed: str
    promises: str
    imports: str


UPSTREAMS = {
    "qaic-ccl-enabled": Upstream(
        "efficient-transformers", "06f9f0830850", "test_ccl.py", "import QEfficient"
    ),
    "ascend-kv-nz": Upstream(
        "vllm-ascend",
        "e46dc142bf11",
        "test_nz.py",
        "import npu_stand_in; npu_stand_in.install(); import vllm_ascend.attention.mla_v1",
    ),
    "gaudi-long-context": Upstream(
        "vllm-gaudi",
        "f24f3f9df8c1",
        "test_long_context.py",
        "import hpu_stand_in; hpu_stand_in.install(); import vllm_gaudi.extension.ops, "
        "vllm_gaudi.extension.bucketing.common, vllm_gaudi.v1.worker.hpu_model_runner",
    ),
}


def python(name, path, *arguments, patched=True):
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, path)),
        "PORTKIT_PATCHES": name if patched else "",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    folder = Path(bundled_folder(), name)
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )


def run_tests(name, path, *files, patched=True):
    options = ["-q", "-rs", "--tb=short", "-c", os.devnull, "--rootdir=.", "-p", "no:cacheprovider"]
    done = python(name, path, "-m", "pytest", *options, *files, patched=patched)
    assert "skipped" not in done.stdout, done.stdout
    return done


def assert_passes(name, path, *files):
    done = run_tests(name, path, *files)
    assert done.returncode == 0, done.stdout + done.stderr


def report(name, path):
    show = "import json, portkit_runtime; print(json.dumps(portkit_runtime.status()))"
    done = python(name, path, "-c", f"{UPSTREAMS[name].imports}; {show}")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])[name]


def edited(tmp_path, package, edits):
    shutil.copytree(SHAPED / package, tmp_path / package)
    for path, (old, new) in edits.items():
        file = tmp_path / package / path
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))
    return [tmp_path]


@pytest.mark.parametrize("name", ["ascend-kv-nz", "gaudi-long-context"])
def test_the_module_passes_its_tests_on_a_small_upstream(name):
    assert_passes(name, [SHAPED])


def test_nz_stands_down_whichever_backend_obeys_upstreams_switch(tmp_path):
    edits = {"ascend_config.py": ("self.enabled =", "self.enable_kv_nz = self.enabled =")}
    path = edited(tmp_path, "vllm_ascend", edits)
    assert report("ascend-kv-nz", path)["state"] == "already upstream"


def test_the_parts_of_long_context_stand_down_one_by_one(tmp_path):
    edits = {
        "v1/worker/hpu_model_runner.py": ("graphs(self)", "graphs(self, attn_metadata)"),
        "extension/bucketing/exponential.py": ("most = max_blocks", "most = max_model_len"),
    }
    found = report("gaudi-long-context", edited(tmp_path, "vllm_gaudi", edits))
    applied = {one["target"] for one in found["targets"] if one["state"] == "applied"}
    assert found["state"] == "applied"
    assert applied == {
        "vllm_gaudi.extension.utils:ModuleFusedSDPA.__init__",
        "vllm_gaudi.extension.ops:_fsdpa_prompt_attention",
    }


def test_buckets_that_the_length_only_lowers_are_not_taken_for_upstreams_fix(tmp_path):
    older = "most = min(max_model_len // block_size, max_blocks)"
    edits = {"extension/bucketing/exponential.py": ("most = max_blocks", older)}
    found = report("gaudi-long-context", edited(tmp_path, "vllm_gaudi", edits))
    assert {one["state"] for one in found["targets"]} == {"applied"}


@pytest.fixture
def real(clone, dependencies, tmp_path):
    """`real(name, revision)` gives the import path for upstream there, or at the module's base."""

    def real(name, revision=None):
        deps = dependencies(name)
        module = load_module(os.path.join(bundled_folder(), name))
        archive = tmp_path / "upstream.tar"
        repo = clone(UPSTREAMS[name].repository)
        repo("archive", "-o", archive, revision or module.base, module.package)
        (tmp_path / "tree").mkdir()
        subprocess.run(["tar", "-xf", archive, "-C", tmp_path / "tree"], check=True)
        return [tmp_path / "tree", deps]

    return real


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "revision"),
    [*((name, None) for name in UPSTREAMS), ("ascend-kv-nz", "4153a5091b69")],
)
def test_before_it_landed_the_module_is_what_makes_its_tests_pass(real, name, revision):
    path = real(name, revision)
    assert run_tests(name, path, "-x", UPSTREAMS[name].promises, patched=False).returncode == 1
    assert_passes(name, path)


@pytest.mark.real
@pytest.mark.parametrize("name", UPSTREAMS)
def test_where_it_landed_it_stands_down_and_upstream_keeps_its_promises(real, name):
    path = real(name, UPSTREAMS[name].landed)
    assert report(name, path)["state"] == "already upstream"
    if name == "ascend-kv-nz":
        # Upstream stores a prompt twice, and the second write, in ND order, spoils the first.
        backend = path[0] / "vllm_ascend/attention/mla_v1.py"
        source = backend.read_text(encoding="utf-8")
        backend.write_text(source.replace("torch_npu._npu_reshape_and_cache(", "dict("), "utf-8")
    assert_passes(name, path, UPSTREAMS[name].promises)


@pytest.mark.real
@pytest.mark.parametrize(
    ("revision", "most"), [("v0.16.0", 65536), ("v0.19.0", 32000), ("091bbadda10b", 9000)]
)
def test_decode_buckets_on_other_releases(real, revision, most):
    """The last two follow the length already, under caps that the hooks must leave in place."""
    path = real("gaudi-long-context", revision)
    script = f"""if True:
        import hpu_stand_in, os, sys, types
        hpu_stand_in.install()
        os.environ["VLLM_CONTIGUOUS_PA"] = "0"
        # The package's own __init__ needs the vLLM of its day.
        sys.modules["vllm_gaudi"] = package = types.ModuleType("vllm_gaudi")
        package.__path__ = [{str(path[0] / "vllm_gaudi")!r}]
        from vllm_gaudi.extension.bucketing.exponential import ExponentialBucketingStrategy
        print(ExponentialBucketingStrategy().get_decode_cfgs(32, 128, 2048, 262144, 3000)[2][2])
        """
    done = python("gaudi-long-context", path, "-c", script)
    assert done.stdout.splitlines()[-1:] == [str(most)], done.stderr


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "pulls", "result"),
    [
        ("qaic-ccl-enabled", [623], "06f9f0830850"),
        ("ascend-kv-nz", [1054], "07d57f6f7279"),
        ("gaudi-long-context", [1346, 1155, 1122], "f24f3f9df8c1"),
    ],
)
def test_the_source_form_rebuilds_the_pull_requests(clone, tmp_path, name, pulls, result):
    repo = clone(UPSTREAMS[name].repository)
    base = load_module(os.path.join(bundled_folder(), name)).base
    where = ["--onto", base, "--patches", tmp_path / "patches"]

    repo.portkit("extract", *(f"--pr={number}" for number in pulls), *where)
    repo.portkit("apply", "--all", *where, "--branch", "source", "--no-check")

    assert repo("rev-parse", "source^{tree}") == repo("rev-parse", f"{result}^{{tree}}")
