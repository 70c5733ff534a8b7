"""A stand-in for `torch_npu`, and one MLA layer to drive upstream's backend with."""

import importlib.util
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def backend():
    pytest.importorskip("torch")
    if importlib.util.find_spec("torch_npu"):
        pytest.skip("these tests run on CPU, and would hide the installed torch_npu")
    import npu_stand_in

    npu_stand_in.install()
    return pytest.importorskip("vllm_ascend.attention.mla_v1")


@pytest.fixture
def layer(backend, monkeypatch):
    """`layer(**torchair_graph_config)` builds a layer, with the same weights each time."""
    from mla_layer import Layer

    # Later versions ask for the engine's configuration, which cannot be made without a device.
    engine = SimpleNamespace(speculative_config=None)
    monkeypatch.setattr(backend, "get_current_vllm_config", lambda: engine, raising=False)
    return lambda rope=16, **settings: Layer(backend, rope, {"enabled": True, **settings})
