import importlib
import importlib.util
import sys
from unittest import mock

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("numpy")

PACKAGE = "vllm.distributed.kv_transfer.kv_connector.v1.hf3fs.utils"
PAGE = 16
DEVICES = [torch.cuda, getattr(torch, "accelerator", torch.cuda)]


@pytest.fixture(scope="module")
def module():
    """The client needs only torch, so its packages are entered without running their `__init__`."""
    parts = PACKAGE.split(".")
    for depth in range(1, len(parts) + 1):
        spec = importlib.util.find_spec(".".join(parts[:depth]))
        sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
    return importlib.import_module(f"{PACKAGE}.hf3fs_mock_client")


@pytest.fixture
def client(module, tmp_path, monkeypatch):
    for device in DEVICES:
        monkeypatch.setattr(device, "is_available", lambda: False)
    return module.Hf3fsClient(str(tmp_path / "pages"), 4 * PAGE, PAGE, 4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_pages_are_written_and_read_back(client, dtype):
    pages = torch.arange(2 * PAGE // dtype.itemsize, dtype=dtype).view(2, -1)
    read = torch.zeros_like(pages)

    assert client.batch_write([0, 32], list(pages), None) == [PAGE, PAGE]
    assert client.batch_read([0, 32], list(read)) == [PAGE, PAGE]
    assert torch.equal(read, pages)


def test_upstreams_write_rules_hold(client):
    page = torch.ones(4)

    assert client.batch_write([-1, 48, 56], [page] * 3, None) == [-1, PAGE, -1]
    assert client.batch_write([0], [page[:2]], None) == [-1]
    assert client.batch_write([0, 16], [page], None) == [PAGE]
    assert client.batch_write([0, 16], [page, page.clone().requires_grad_()], None) == [-1, -1]


def test_with_cuda_the_write_waits_for_the_event(client, monkeypatch):
    stream, event = mock.Mock(), object()
    for device in DEVICES:
        monkeypatch.setattr(device, "is_available", lambda: True)
        monkeypatch.setattr(device, "current_stream", lambda: stream)

    assert client.batch_write([0], [torch.ones(4)], event) == [PAGE]
    stream.wait_event.assert_called_once_with(event)


def test_torch_cuda_is_untouched_even_during_a_write(client, monkeypatch):
    before, during = dict(vars(torch.cuda)), {}

    def serialise(tensor):
        during.update(vars(torch.cuda))
        return bytes(PAGE)

    monkeypatch.setattr(client, "_tensor_to_bytes", serialise)

    assert client.batch_write([0], [torch.ones(4)], None) == [PAGE]
    assert during == before
    assert torch.cuda.current_stream.__module__ == "torch.cuda"
