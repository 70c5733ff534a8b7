"""What the pull requests promise. These pass on their result too."""

import pytest

torch = pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("strategy", "contiguous", "length", "expected"),
    [
        ("exp", False, 262144, [1, 32, 65536, 17]),
        ("exp", True, 262144, [1, 32, 3000, 13]),
        ("exp", False, 1000, [1, 32, 256, 9]),
        ("exp", True, 1000, [1, 32, 256, 9]),
        ("lin", False, 262144, [1, 128, 65536]),
        ("lin", True, 262144, [1, 128, 3000]),
    ],
)
def test_decode_buckets_follow_the_model_length(configure, strategy, contiguous, length, expected):
    manager = configure(VLLM_BUCKETING_STRATEGY=strategy, VLLM_CONTIGUOUS_PA=contiguous)
    assert (
        manager.get_bucketing_strategy().get_decode_cfgs(32, 128, 2048, length, 3000)[2] == expected
    )


def test_a_smallest_bucket_above_the_largest_is_lowered(configure):
    manager = configure(
        VLLM_BUCKETING_STRATEGY="lin", VLLM_CONTIGUOUS_PA=False, VLLM_DECODE_BLOCK_BUCKET_MIN=999
    )
    strategy = manager.get_bucketing_strategy()
    assert strategy.get_decode_cfgs(32, 128, 2048, 1024, 3000)[2] == [128, 128, 256]


def test_warm_up_stays_within_the_cache(runner):
    assert runner._generate_seq_lengths(2, 4096, 128) == [639, 639]
    assert runner._generate_seq_lengths(2, 4, 128) == [255, 255]


def test_context_counts_against_the_capture_size(runner, uses_graphs):
    assert uses_graphs(1, 4096, 32)
    assert not uses_graphs(1, 4096, 33)
    assert not uses_graphs(2, 4096, 1)
    assert runner.max_cudagraph_capture_size == 8192


def test_decoding_always_uses_graphs_unless_eager(runner, uses_graphs):
    runner.max_cudagraph_capture_size = 8
    assert uses_graphs(32, 1, 65536, is_prompt=False)
    runner.model_config.enforce_eager = True
    assert not uses_graphs(1, 1, 1, is_prompt=False)


def test_a_long_prompt_is_sliced_and_equals_sdpa(hpu, attend, prompt):
    arguments, expected = prompt()
    torch.testing.assert_close(attend(arguments), expected)
    assert hpu.CALLS.count("chunk") == 7
    assert set(hpu.CALLS) == {"chunk", "break"}


@pytest.mark.parametrize(
    ("shape", "options", "variables"),
    [
        ({"batch": 2}, {}, {}),
        ({"queries": 847}, {}, {}),
        ({"queries": 2048, "prefix": 0, "padding": 0}, {}, {}),
        ({}, {"is_causal": False}, {}),
        ({}, {"window_size": (4096, 0)}, {}),
        ({}, {"sinks": torch.zeros(2)}, {}),
        ({}, {}, {"VLLM_HPU_FSDPA_SLICE_ENABLED": 0}),
        ({}, {}, {"VLLM_HPU_FSDPA_SLICE_SEQ_LEN_THLD": 4096}),
        ({}, {}, {"VLLM_HPU_FSDPA_SLICE_ENABLED": 1, "VLLM_BUCKETING_STRATEGY": "exp"}),
        ({}, {}, {"VLLM_MERGED_PREFILL": 1}),
    ],
)
def test_anything_else_goes_to_the_whole_kernel(hpu, attend, prompt, shape, options, variables):
    arguments, expected = prompt(**shape)
    torch.testing.assert_close(attend(arguments | options, **variables), expected)
    assert [call for call in hpu.CALLS if call != "break"] == ["whole"]
