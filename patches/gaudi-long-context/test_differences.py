"""Where the hooks differ from the pull requests."""

import functools

import pytest

torch = pytest.importorskip("torch")


def test_one_sequence_of_full_length_keeps_its_bucket(configure):
    manager = configure(VLLM_CONTIGUOUS_PA=False)
    manager.num_hpu_blocks = 3000
    manager.generate_decode_buckets()
    assert {(1, 1, 2048), (32, 1, 65536)} <= set(manager.decode_buckets)


def test_the_default_capture_size_needs_no_constructor(runner, uses_graphs):
    runner.max_cudagraph_capture_size = None
    assert uses_graphs(1, 1024, 8)
    assert not uses_graphs(1, 1024, 9)


@pytest.mark.parametrize("operator", [True, False])
def test_fully_masked_chunks_and_any_padding(hpu, attend, prompt, monkeypatch, operator):
    if not operator:
        monkeypatch.delattr(torch.ops.hpu, "sdpa_recomp_fwd")
    arguments, expected = prompt(queries=64, prefix=4096, padding=3500, kv_heads=1)
    torch.testing.assert_close(attend(arguments), expected)
    assert (["chunk", "break"] if operator else ["break"]) * 5 == hpu.CALLS


def test_slicing_traces_as_one_graph(hpu, attend, prompt):
    arguments, expected = prompt(queries=8, prefix=2040)
    compile = functools.partial(torch.compile, fullgraph=True, backend="eager")
    found = attend(arguments, compile, VLLM_HPU_FSDPA_SLICE_WITH_GRAPH_BREAKS=0)
    torch.testing.assert_close(found, expected)
    assert hpu.CALLS == ["chunk"] * 3


def test_neural_compressor_keeps_its_own_attention(hpu, attend, prompt):
    attend(prompt()[0], QUANT_CONFIG="quant.json")
    assert hpu.CALLS == ["whole"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("SEQ_LEN_THLD", 1000), ("SEQ_LEN_THLD", "8k"), ("CHUNK_SIZE", 0), ("CHUNK_SIZE", 2049)],
)
def test_a_bad_variable_is_named(attend, prompt, name, value):
    with pytest.raises(ValueError, match=name):
        attend(prompt()[0], **{f"VLLM_HPU_FSDPA_SLICE_{name}": value})
