import runpy
from itertools import accumulate
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from portkit_runtime._selection import bundled_folder

SOURCE = "kunlun-flash2-varlen/files/cosmos_framework/model/attention/flash2/lse.py"


@pytest.fixture(scope="module")
def unpad_lse():
    return runpy.run_path(str(Path(bundled_folder(), SOURCE)))["unpad_lse"]


def padded(lengths, heads=2, spare=0, filler=0):
    """The arguments for a batch padded with NaN, and the right answer."""
    packed = torch.arange(1.0, heads * sum(lengths) + 1).view(heads, -1)
    lse = torch.full((len(lengths), heads, max(lengths) + spare), torch.nan)
    for sample, piece in enumerate(packed.split(lengths, dim=1)):
        lse[sample, :, : piece.shape[1]] = piece
    q = torch.empty(sum(lengths) + filler, heads, 1)
    offsets = torch.tensor([0, *accumulate(lengths)], dtype=torch.int32)
    return (lse, q, offsets, max(lengths)), torch.nn.functional.pad(packed, (0, filler))


def test_worked_example(unpad_lse):
    lse = torch.tensor([[[1, 2, -1], [6, 7, -1]], [[3, 4, 5], [8, 9, 10]]])

    result = unpad_lse(lse, torch.empty(5, 2, 8), torch.tensor([0, 2, 5]), 3)

    assert result.tolist() == [[1, 2, 3, 4, 5], [6, 7, 8, 9, 10]]


@settings(max_examples=60)
@given(
    st.lists(st.integers(0, 5), min_size=1, max_size=5).filter(any),
    st.integers(1, 4),
    st.integers(0, 3),
    st.integers(0, 3),
)
def test_any_batch_gives_its_samples_joined(unpad_lse, lengths, heads, spare, filler):
    arguments, expected = padded(lengths, heads, spare, filler)

    assert torch.equal(unpad_lse(*arguments), expected)


def test_nvidia_layout_is_the_same_object(unpad_lse):
    (_, *rest), packed = padded([2, 3])

    assert unpad_lse(packed, *rest) is packed


@pytest.mark.parametrize("shape", [(5,), (5, 2), (1, 2, 5), (2, 3, 3), (2, 2, 2), (2, 2, 3, 1)])
def test_inconsistent_shape_is_an_error(unpad_lse, shape):
    (_, *rest), _ = padded([2, 3])

    with pytest.raises(ValueError, match=r"expected \[2, 5\], or \[2, 2, 3 or more\]"):
        unpad_lse(torch.zeros(shape), *rest)


@pytest.mark.parametrize("offsets", [[0, 4, 5], [0, 3, 6]])
def test_offsets_that_overrun_the_result_are_an_error(unpad_lse, offsets):
    (lse, q, _, longest), _ = padded([2, 3])

    with pytest.raises(RuntimeError, match="more tokens than flash2 returned"):
        unpad_lse(lse, q, torch.tensor(offsets), longest)


def test_no_value_is_read_on_the_host(unpad_lse):
    """A tensor on the meta device has no values, so any read raises."""
    (*tensors, longest), _ = padded([2, 3])

    assert unpad_lse(*(tensor.to("meta") for tensor in tensors), longest).shape == (2, 5)


def test_gradients_reach_real_tokens_only(unpad_lse):
    (lse, *rest), _ = padded([2, 3], filler=1)

    unpad_lse(lse.requires_grad_(), *rest).sum().backward()

    assert torch.equal(lse.grad, lse.isfinite().float())


def test_one_whole_graph_serves_every_batch(unpad_lse):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph.forward

    compiled = torch.compile(unpad_lse, backend=backend, fullgraph=True, dynamic=True)
    for lengths in ([2, 0, 7, 5], [6, 1, 3], [9, 9, 2, 4, 1]):
        arguments, expected = padded(lengths, heads=8)
        assert torch.equal(compiled(*arguments), expected)

    assert len(graphs) == 1
