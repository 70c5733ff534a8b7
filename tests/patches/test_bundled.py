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


def test_the_docs_say_what_ran_for_each():
    page = (PROJECT / "docs/adaptations.md").read_text()

    assert [name for name in TAGS if f"\n| `{name}` |" not in page] == []


def test_the_wheel_carries_all_seven_whole(tmp_path):
    with zipfile.ZipFile(build(PROJECT, tmp_path, "build_wheel")) as wheel:
        wheel.extractall(tmp_path)

    shipped = load_folder(str(tmp_path / "portkit_runtime/bundled"))

    assert [(module.name, module.tags) for module in shipped] == list(TAGS.items())
    assert [m.files for m in shipped] == [m.files for m in load_folder(bundled_folder())]
