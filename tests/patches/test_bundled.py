"""What holds for all seven bundled modules."""

import zipfile

import pytest

from portkit_runtime._format.selection import bundled_folder
from portkit_runtime._format.series import load_folder
from tests.trial.test_installs import PROJECT, build

TAGS = {
    "kunlun-flash2-varlen": ("kunlun", "attention"),
    "kunlun-xpuml": ("kunlun", "device"),
    "hpu-block-sizes": ("gaudi", "kv-cache"),
    "hf3fs-cpu-mock": ("gaudi", "vllm", "testing"),
    "qaic-ccl-enabled": ("qaic",),
    "ascend-kv-nz": ("ascend", "kv-cache"),
    "gaudi-long-context": ("gaudi", "attention"),
}


@pytest.mark.parametrize("field", ["reason", "links", "status", "drop_when", "tested_on"])
def test_every_manifest_accounts_for_itself(field):
    modules = load_folder(bundled_folder())

    assert [module.name for module in modules if not getattr(module, field)] == []


@pytest.mark.parametrize("name", TAGS)
def test_each_has_a_page_that_says_what_ran(name):
    page = f"patches/{name}/README.md"

    assert page in (PROJECT / "docs/adaptations.md").read_text()
    assert "## What has been run" in (PROJECT / page).read_text()


def test_the_wheel_carries_all_seven_whole(tmp_path):
    with zipfile.ZipFile(build(PROJECT, tmp_path, "build_wheel")) as wheel:
        wheel.extractall(tmp_path)

    shipped = load_folder(str(tmp_path / "portkit_runtime/bundled"))

    assert [(module.name, module.tags) for module in shipped] == list(TAGS.items())
    assert [m.files for m in shipped] == [m.files for m in load_folder(bundled_folder())]
    assert len(list(tmp_path.glob("portkit_runtime/bundled/*/README.md"))) == len(TAGS)
