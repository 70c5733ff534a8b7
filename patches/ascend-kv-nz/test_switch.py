"""What the hooks add: the writers and the reader switch together or not at all."""

import inspect
import sys

import pytest

import portkit_runtime

torch = pytest.importorskip("torch")


def is_nz(layer):
    """With one token stored, NZ leaves a gap after its first 16 values."""
    layer.prefill(1)
    return not layer.cache[0][3].flatten()[16:32].any()


def test_the_variable_is_the_default_for_the_setting(layer, monkeypatch):
    assert not is_nz(layer())
    monkeypatch.setenv("VLLM_ENABLE_KV_NZ", "1")
    assert is_nz(layer())
    assert not is_nz(layer(enable_kv_nz=False))
    monkeypatch.setenv("VLLM_ENABLE_KV_NZ", "true")
    with pytest.raises(ValueError, match="VLLM_ENABLE_KV_NZ must be 0 or 1"):
        layer()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"enable_kv_nz": True, "enabled": False}, "needs TorchAir graph mode"),
        ({"enable_kv_nz": True, "rope": 24}, "multiple of 16, not 24"),
        ({"enable_kv_nz": "false"}, "must be true or false"),
    ],
)
def test_what_cannot_work_is_refused_at_start_up(layer, settings, message):
    with pytest.raises(ValueError, match=message):
        layer(**settings)


@pytest.mark.parametrize("operator", ["_npu_reshape_and_cache(", "npu_interleave_rope("])
def test_a_backend_with_other_operators_is_left_alone(layer, backend, monkeypatch, operator):
    source = inspect.getsource(backend).replace(operator, "npu_paged_cache_load(")
    monkeypatch.setattr(inspect, "getsource", lambda _: source)
    monkeypatch.setattr(backend, "torch", torch)
    monkeypatch.setattr(backend, "torch_npu", sys.modules["torch_npu"])
    with pytest.raises(portkit_runtime.PatchError, match="npu_paged_cache_load"):
        layer(enable_kv_nz=True)
    assert (backend.torch, backend.torch_npu) == (torch, sys.modules["torch_npu"])


def test_other_users_of_the_operators_keep_nd(layer):
    assert is_nz(layer(enable_kv_nz=True))
    key, rows = torch.zeros(1, 4, 1, 32), torch.ones(1, 1, 32)
    sys.modules["torch_npu"]._npu_reshape_and_cache(rows, rows, key, key, torch.tensor([0]))
    assert key[0, 0].all()


def test_decoding_traces_as_one_graph(layer):
    expected = layer().prefill(7)[6:]
    switched = layer(enable_kv_nz=True)
    switched.prefill(6)
    forward = torch.compile(switched.impl.forward, fullgraph=True, backend="eager")
    torch.testing.assert_close(switched.decode(6, forward), expected)


def test_a_live_nz_cache_survives_deactivation(layer):
    expected = layer().prefill(7)[6:]
    switched = layer(enable_kv_nz=True)
    switched.prefill(6)
    assert portkit_runtime.status()["ascend-kv-nz"]["state"] == "applied"
    portkit_runtime.deactivate("ascend-kv-nz")
    try:
        torch.testing.assert_close(switched.decode(6), expected)
        assert not is_nz(layer(enable_kv_nz=True))
    finally:
        portkit_runtime.activate("ascend-kv-nz")
