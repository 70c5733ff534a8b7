import os
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portkit_runtime._format.selection import bundled_folder

MODULE = Path(bundled_folder(), "kunlun-xpuml")


def run(path):
    return SimpleNamespace(**runpy.run_path(str(MODULE / path)))


@pytest.fixture
def nvml():
    return run("files/cosmos_framework/utils/xpuml.py")


@pytest.fixture
def library(monkeypatch):
    library = run("conftest.py").Xpuml("torch_xmlir._XMLIRC")
    monkeypatch.setitem(sys.modules, library.__name__, library)
    return library


@pytest.mark.parametrize(
    ("cpus", "devices", "shares"),
    [
        (10, 4, [[0, 1], [2, 3], [4, 5], [6, 7, 8, 9]]),
        (4, 8, [[0, 1, 2, 3]] * 8),
        (2, 2, [[0, 1]] * 2),
        (3, 0, [[0, 1, 2]]),
    ],
)
def test_worked_splits(nvml, cpus, devices, shares):
    found = [nvml.even_share(list(range(cpus)), n, devices) for n in range(len(shares))]

    assert found == shares


@given(st.sets(st.integers(0, 300), min_size=9).map(sorted), st.integers(1, 8))
def test_shares_cover_the_cpus_once(nvml, cpus, devices):
    shares = [nvml.even_share(cpus, device, devices) for device in range(devices)]

    assert all(shares)
    assert [cpu for share in shares for cpu in share] == cpus


def test_affinity_words_reach_the_highest_cpu(nvml, library, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {2, 3, 64})
    handle = nvml.nvmlDeviceGetHandleByIndex(0)

    assert nvml.nvmlDeviceGetCpuAffinity(handle, 1) == [0b1100, 1]
    assert nvml.nvmlDeviceGetCpuAffinity(handle, 3) == [0b1100, 1, 0]


def test_a_pinned_process_keeps_its_whole_share(nvml, library, monkeypatch):
    handle = nvml.nvmlDeviceGetHandleByIndex(1)

    for allowed in (range(32), range(8, 16), range(8, 16)):
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid, cpus=allowed: set(cpus))
        assert nvml.nvmlDeviceGetCpuAffinity(handle, 1) == [0xFF00]


def test_only_the_last_shutdown_reaches_the_library(nvml, library):
    nvml.nvmlInit()
    nvml.nvmlInit()

    nvml.nvmlShutdown()
    assert library.session
    nvml.nvmlShutdown()
    assert library.session is None


def test_a_handle_outlives_a_shutdown(nvml, library):
    nvml.nvmlInit()
    handle = nvml.nvmlDeviceGetHandleByIndex(3)
    nvml.nvmlShutdown()

    assert nvml.nvmlDeviceGetName(handle) == "XPU 3"


def test_a_name_in_bytes_becomes_text(nvml, library):
    library.xpumlDeviceGetName = lambda handle: b"XPU"

    assert nvml.nvmlDeviceGetName(nvml.nvmlDeviceGetHandleByIndex(0)) == "XPU"


@pytest.mark.parametrize("index", [-1, 4])
def test_a_missing_device_is_an_nvml_error(nvml, library, index):
    with pytest.raises(nvml.NVMLError, match="XPUML reports 4"):
        nvml.nvmlDeviceGetHandleByIndex(index)


def test_a_missing_library_is_an_nvml_error_and_needs_no_shutdown(nvml, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_xmlir", None)

    with pytest.raises(nvml.NVMLError, match=r"xpumlInit failed.*torch_xmlir"):
        nvml.nvmlInit()
    nvml.nvmlShutdown()


@pytest.mark.parametrize("suffix", ["", "GlobalMemory"])
def test_both_spellings_of_the_memory_fields(nvml, library, suffix):
    sizes = {f"total{suffix}": 8, f"used{suffix}": 3, f"free{suffix}": 5}
    library.xpumlDeviceGetMemoryInfo = lambda handle: SimpleNamespace(**sizes)

    memory = nvml.nvmlDeviceGetMemoryInfo(nvml.nvmlDeviceGetHandleByIndex(0))

    assert (memory.total, memory.used, memory.free) == (8, 3, 5)


def test_unknown_memory_fields_are_an_nvml_error(nvml, library):
    library.xpumlDeviceGetMemoryInfo = lambda handle: SimpleNamespace(size=8)

    with pytest.raises(nvml.NVMLError, match="gave no sizes"):
        nvml.nvmlDeviceGetMemoryInfo(nvml.nvmlDeviceGetHandleByIndex(0))


@pytest.mark.parametrize("code", [9, SimpleNamespace(value=9)])
def test_a_failed_inits_code_is_an_nvml_error_and_needs_no_shutdown(nvml, library, code):
    library.xpumlInit = lambda: code

    with pytest.raises(nvml.NVMLError, match="xpumlInit failed with code"):
        nvml.nvmlInit()
    nvml.nvmlShutdown()


@pytest.mark.parametrize("code", [0, SimpleNamespace(value=0)])
def test_an_init_that_returns_zero_has_worked(nvml, library, code):
    start = library.xpumlInit
    library.xpumlInit = lambda: start() or code

    assert nvml.nvmlDeviceGetCount() == 4
