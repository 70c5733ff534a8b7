import os
import runpy
from types import SimpleNamespace
from unittest import mock

import pytest

GIB = 2**30


@pytest.fixture
def allowed(monkeypatch):
    """The process's CPUs: ten, in two runs, as a container might be given."""
    cpus = {*range(4, 10), *range(66, 70)}

    def pin(pid, chosen):
        cpus.clear()
        cpus.update(chosen)

    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(cpus))
    monkeypatch.setattr(os, "sched_setaffinity", pin)
    return cpus


@pytest.fixture
def cuda(monkeypatch):
    """What upstream asks of torch.cuda on the way, which needs a device."""
    cuda = pytest.importorskip("torch").cuda
    for name in (
        *("set_device", "reset_peak_memory_stats", "max_memory_allocated", "max_memory_reserved"),
        *("temperature", "power_draw", "utilization", "clock_rate"),
    ):
        monkeypatch.setattr(cuda, name, lambda *_: 0)


def test_conftest_counts_the_devices(load):
    load("utils.device")
    conftest = runpy.run_path("conftest.py")

    assert conftest["_get_available_gpus"]() == 4


def test_device_queries(load, capsys):
    device = load("utils.device")

    assert device.get_gpu_architecture() == "Other"
    assert "XPU 3" in capsys.readouterr().out
    assert device.gpu0_has_80gb_or_less() is False
    assert device.Device(2).get_name() == "XPU 2"


def test_vendor_errors_reach_upstreams_handlers(load, xpuml, monkeypatch):
    device = load("utils.device")
    monkeypatch.setattr(xpuml, "broken", True)

    assert device.get_gpu_architecture() == "Other"
    assert device.gpu0_has_80gb_or_less() is None


def test_affinity_is_an_even_split_of_the_allowed_cpus(load, allowed):
    device = load("utils.device")

    shares = [device.Device(index).get_cpu_affinity() for index in range(4)]

    assert shares == [[4, 5], [6, 7], [8, 9], [66, 67, 68, 69]]


def test_distributed_init_pins_the_rank(load, allowed, cuda, monkeypatch):
    distributed = load("utils.distributed")
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setattr(distributed.dist, "init_process_group", lambda *_, **__: None)

    distributed.init()

    assert allowed == {6, 7}


def test_inference_reads_the_device_memory(load):
    assert load("inference.args")._get_device_memory_bytes() == 96 * GIB


def test_monitor_reports_its_ranks_memory(load, cuda, monkeypatch, tmp_path):
    module = load("callbacks.device_monitor")
    monkeypatch.setenv("LOCAL_RANK", "2")
    monitor = module.DeviceMonitor(log_memory_detail=False)
    monitor.config = SimpleNamespace(job=SimpleNamespace(path_local=tmp_path))

    with mock.patch.object(module, "log_prof_data", wraps=module.log_prof_data) as log:
        monitor.on_train_start(None)
        monitor.every_n_impl(None, None, {}, {}, None, 1)

    (row,), _ = log.call_args.args
    assert (row["nvml_used_gpu_mem_gb"], row["nvml_free_gpu_mem_gb"]) == (3, 93)


def test_upstreams_own_nvml_tests_import_and_pass(load):
    tests = vars(load("inference.args_test"))
    names = [name for name in tests if name.startswith("test_get_nvml")]

    for name in names:
        with pytest.MonkeyPatch.context() as monkeypatch:
            tests[name](monkeypatch)

    assert names
