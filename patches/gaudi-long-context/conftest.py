"""Upstream's modules on a stand-in for the Habana bridge."""

import importlib.util
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest


@pytest.fixture(scope="session")
def hpu():
    pytest.importorskip("torch")
    if importlib.util.find_spec("habana_frameworks"):
        pytest.skip("these tests run on CPU, and would hide the installed Habana bridge")
    import hpu_stand_in

    hpu_stand_in.install()
    pytest.importorskip("vllm_gaudi.v1.worker.hpu_model_runner")
    return hpu_stand_in


@pytest.fixture
def configure(hpu, monkeypatch):
    """`configure(NAME=value)` sets variables and gives a bucketing manager for 256K tokens."""
    from vllm_gaudi.extension.bucketing.common import HPUBucketingManager
    from vllm_gaudi.extension.runtime import clear_config

    def configure(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        clear_config()
        hpu.CALLS.clear()
        manager = HPUBucketingManager()
        manager.initialize(32, 1, 128, 2048, 262144)
        return manager

    return configure


@pytest.fixture
def attend(hpu, configure):
    """`attend(prompt, **variables)` runs upstream's prompt attention under the `pad` strategy."""
    from vllm_gaudi.extension import ops, utils

    def attend(prompt, around=lambda function: function, **variables):
        configure(**{"VLLM_BUCKETING_STRATEGY": "pad", **variables})
        module = utils.ModuleFusedSDPA(hpu.FusedSDPA)
        return around(ops.prompt_attention)("fsdpa_impl", fsdpa_op=module, **prompt)

    return attend


@pytest.fixture
def prompt():
    """`prompt(...)` gives the arguments of a prompt with a padded prefix, and SDPA's answer."""
    torch = pytest.importorskip("torch")

    def prompt(queries=1100, prefix=1200, padding=100, batch=1, kv_heads=2):
        torch.manual_seed(0)
        query = torch.randn(batch, queries, 2, 4)
        key, value = torch.randn(2, batch, prefix + queries, kv_heads, 4)
        seen = torch.ones(queries, prefix + queries, dtype=torch.bool).tril(prefix)
        seen[:, prefix - padding : prefix] = False
        bias = torch.where(seen, 0.0, -torch.inf)[None, None]
        expected = torch.nn.functional.scaled_dot_product_attention(
            *(x.transpose(1, 2) for x in (query, key, value)), bias, scale=0.4, enable_gqa=True
        )
        arguments = {"query": query, "key": key, "value": value, "attn_bias": bias}
        return {**arguments, "scale": 0.4, "is_causal": True}, expected.transpose(1, 2)

    return prompt


@pytest.fixture
def runner(configure):
    """Upstream's runner without its constructor, which needs a device and a model."""
    from vllm_gaudi.v1.worker.hpu_model_runner import HPUModelRunner

    configure()
    runner = HPUModelRunner.__new__(HPUModelRunner)
    vars(runner).update(
        model=MagicMock(),
        profiler=MagicMock(),
        model_config=SimpleNamespace(enforce_eager=False),
        kv_cache_config=SimpleNamespace(num_blocks=10),
        max_cudagraph_capture_size=8192,
        max_num_batched_tokens=2048,
        max_model_len=262144,
        seen_configs=set(),
        speculative_config=None,
        debug_fwd=None,
        is_driver_worker=False,
        model_has_chunked_attention=False,
        use_aux_hidden_state_outputs=False,
    )
    return runner


@pytest.fixture
def uses_graphs(runner):
    """Execute one step, and say whether the model was told to use HPU graphs."""
    import torch
    from vllm_gaudi.v1.attention.backends.hpu_attn import HPUAttentionMetadataV1

    def uses_graphs(batch, queries, blocks, is_prompt=True):
        tokens = torch.zeros(batch, queries)
        metadata = HPUAttentionMetadataV1.make_prefill_metadata(
            None, torch.zeros(blocks), None, None, tokens, 128
        )
        metadata.is_prompt = is_prompt
        runner._execute_model_generic(tokens, None, metadata, *[None] * 4, warmup_mode=True)
        return not runner.model.forward.call_args.kwargs["bypass_hpu_graphs"]

    return uses_graphs
