import math
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention as sdpa

from portkit_runtime._format.selection import bundled_folder

SOURCE = Path(bundled_folder(), "gaudi-long-context/sliced.py")
sliced = SimpleNamespace(**runpy.run_path(str(SOURCE)))


def partial(*values):
    return sliced.Partial(*torch.tensor(values))


def inputs(queries, prefix, kv_heads=2, hidden=0.0, seed=0):
    """A causal problem in which a share of the remaining scores is masked at random."""
    generator = torch.Generator().manual_seed(seed)
    query = torch.randn(2, 4, queries, 8, generator=generator)
    key, value = torch.randn(2, 2, kv_heads, prefix + queries, 8, generator=generator)
    seen = (torch.rand(2, 1, queries, prefix + queries, generator=generator) >= hidden).tril(prefix)
    return query, key, value, torch.where(seen, 0.0, -math.inf)


def test_the_merge_weighs_each_side_by_its_sum():
    merged = sliced.merge(partial(1.0, 0.0, 1.0), partial(5.0, math.log(3), 1.0))
    assert [float(value) for value in merged] == pytest.approx([4, math.log(3), 1 / 0.75])


def test_a_side_that_saw_nothing_has_no_weight():
    nothing, something = partial(0.0, -math.inf, 0.0), partial(5.0, -900.0, 2.0)
    assert sliced.merge(nothing, something) == something
    assert sliced.merge(something, nothing) == something
    assert sliced.merge(nothing, nothing) == nothing


def test_chunks_count_from_the_end_and_do_not_straddle_the_prefix():
    visits = []

    def kernel(query, key, *rest):
        visits.append((query[0, 0, :, 0].tolist(), key[0, 0, :, 0].tolist()))
        return sliced.torch_kernel(query, key, *rest)

    query, key = (torch.arange(length).view(1, 1, -1, 1) for length in (10, 17))
    sliced.sliced_attention(query, key, key, torch.zeros(10, 17), chunk_size=4, kernel=kernel)
    spans = [(keys[0], keys[-1] + 1) for rows, keys in visits if rows == [6, 7, 8, 9]]
    assert spans == [(13, 17), (9, 13), (7, 9), (3, 7), (0, 3)]
    assert visits[-1][0] == [0, 1]


@settings(max_examples=80)
@given(
    queries=st.integers(1, 9),
    prefix=st.integers(0, 12),
    chunk_size=st.integers(1, 10),
    kv_heads=st.sampled_from([1, 2, 4]),
    hidden=st.sampled_from([0, 0.5, 0.9, 1]),
    scale=st.sampled_from([None, 0.1, 30.0]),
    seed=st.integers(0, 9),
)
def test_equal_to_sdpa_under_any_causal_mask(
    queries, prefix, chunk_size, kv_heads, hidden, scale, seed
):
    problem = inputs(queries, prefix, kv_heads, hidden, seed)
    found = sliced.sliced_attention(*problem, chunk_size=chunk_size, scale=scale)
    expected = sdpa(*problem, scale=scale, enable_gqa=True)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("masked", [-math.inf, torch.finfo(torch.bfloat16).min])
def test_bfloat16_is_merged_in_float32(masked):
    query, key, value, mask = inputs(8, 200)
    mask[..., 100:200] = -math.inf
    problem = [x.bfloat16() for x in (query, key, value, mask.clamp(min=masked))]
    expected = sdpa(*(x.float() for x in problem), enable_gqa=True).bfloat16()
    torch.testing.assert_close(sliced.sliced_attention(*problem, chunk_size=4), expected)
