import functools
import importlib.util
import sys
from itertools import accumulate, pairwise
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.checkpoint import checkpoint

from portkit_runtime._format.selection import bundled_folder

SOURCE = "kunlun-flash2-varlen/files/cosmos_framework/model/attention/flash2/lse.py"


@pytest.fixture(scope="module")
def unpad_lse():
    """As a module that can be imported, since torch.compile looks its functions up by name."""
    spec = importlib.util.spec_from_file_location("kunlun_lse", Path(bundled_folder(), SOURCE))
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    yield module.unpad_lse
    del sys.modules[spec.name]


def padded(lengths, heads=2, spare=0, filler=0):
    """The arguments for a batch padded with NaN, and the right answer."""
    packed = torch.arange(1.0, heads * sum(lengths) + 1).view(heads, -1)
    lse = torch.full((len(lengths), heads, max(lengths) + spare), torch.nan)
    for sample, piece in enumerate(packed.split(lengths, dim=1)):
        lse[sample, :, : piece.shape[1]] = piece
    out = torch.empty(sum(lengths) + filler, heads, 1)
    offsets = torch.tensor([0, *accumulate(lengths)], dtype=torch.int32)
    return (out, lse, offsets, max(lengths)), torch.nn.functional.pad(packed, (0, filler))


def test_worked_example(unpad_lse):
    lse = torch.tensor([[[1, 2, -1], [6, 7, -1]], [[3, 4, 5], [8, 9, 10]]])

    _, result = unpad_lse(torch.empty(5, 2, 8), lse, torch.tensor([0, 2, 5]), 3)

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

    assert torch.equal(unpad_lse(*arguments)[1], expected)


def test_nvidia_layout_is_the_same_object(unpad_lse):
    (out, _, *rest), packed = padded([2, 3])

    result = unpad_lse(out.requires_grad_(), packed, *rest)

    assert result[0] is out
    assert result[1] is packed


@pytest.mark.parametrize("shape", [(5,), (5, 2), (1, 2, 5), (2, 3, 3), (2, 2, 2), (2, 2, 3, 1)])
def test_inconsistent_shape_is_an_error(unpad_lse, shape):
    (out, _, *rest), _ = padded([2, 3])

    with pytest.raises(ValueError, match=r"expected \[2, 5\], or \[2, 2, 3 or more\]"):
        unpad_lse(out, torch.zeros(shape), *rest)


@pytest.mark.parametrize("offsets", [[0, 4, 5], [0, 3, 6]])
def test_offsets_that_overrun_the_result_are_an_error(unpad_lse, offsets):
    (out, lse, _, longest), _ = padded([2, 3])

    with pytest.raises(RuntimeError, match="more tokens than flash2 returned"):
        unpad_lse(out, lse, torch.tensor(offsets), longest)


def test_no_value_is_read_on_the_host(unpad_lse):
    """A tensor on the meta device has no values, so any read raises."""
    (*tensors, longest), _ = padded([2, 3])
    out, lse, offsets = (tensor.to("meta") for tensor in tensors)

    passed, packed = unpad_lse(out.requires_grad_(), lse, offsets, longest)
    passed.sum().backward()

    assert packed.shape == (2, 5)


def test_gradients_reach_real_tokens_only(unpad_lse):
    (out, lse, *rest), _ = padded([2, 3], filler=1)

    unpad_lse(out, lse.requires_grad_(), *rest)[1].sum().backward()

    assert torch.equal(lse.grad, lse.isfinite().float())


def test_one_whole_graph_serves_every_batch(unpad_lse):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph.forward

    traced = torch.compile(unpad_lse, backend=backend, fullgraph=True, dynamic=True)
    for lengths in ([2, 0, 7, 5], [6, 1, 3], [9, 9, 2, 4, 1]):
        arguments, expected = padded(lengths, heads=8)
        assert torch.equal(traced(*arguments)[1], expected)

    assert len(graphs) == 1


OFFSETS = [0, 2, 2, 6]
TOKENS = 7  # the last is filler


def scores(q, k):
    """`[heads, queries, keys]`, each token seeing its own sample."""
    sample = torch.tensor([0, 0, 2, 2, 2, 2, 3]).repeat(len(k) // TOKENS)
    hidden = sample[:TOKENS, None] != sample
    return torch.einsum("qhd,khd->hqk", q, k).masked_fill(hidden, -torch.inf)


def weigh(weights, v):
    return torch.einsum("hqk,khd->qhd", weights, v).contiguous()


class Flash(torch.autograd.Function):
    """Like flash attention, its backward pass rebuilds the weights from the saved log-sum-exp."""

    @staticmethod
    def forward(ctx, q, k, v):
        out, sums = weigh(scores(q, k).softmax(-1), v), scores(q, k).logsumexp(-1)
        lse = torch.full((3, 2, 4), torch.nan)
        for sample, (start, end) in enumerate(pairwise(OFFSETS)):
            lse[sample, :, : end - start] = sums[:, start:end]
        ctx.save_for_backward(q, k, v, out, lse)
        ctx.mark_non_differentiable(lse)
        return out, lse

    @staticmethod
    def backward(ctx, gradient, _):
        q, k, v, out, lse = ctx.saved_tensors
        sums = torch.cat([lse[0, :, :2], lse[2], torch.full((2, 1), torch.inf)], dim=1)
        weights = (scores(q, k) - sums[..., None]).exp()
        change = torch.einsum("qhd,khd->hqk", gradient, v) - (gradient * out).sum(-1).T[..., None]
        change = weights * change
        return weigh(change, k), weigh(change.mT, q), weigh(weights.mT, gradient)


class Merge(torch.autograd.Function):
    """What cosmos-framework documents of merge_attentions: it relies on the kernels' memory."""

    @staticmethod
    def forward(ctx, first, second, first_lse, second_lse):
        lse = torch.logaddexp(first_lse, second_lse)
        out = torch.lerp(first, second, (second_lse - lse).exp()[..., None])
        ctx.save_for_backward(out, lse, first, second, first_lse, second_lse)
        return out

    @staticmethod
    def backward(ctx, gradient):
        out, lse, *given = ctx.saved_tensors
        for tensor, merged in zip(given, (out, out, lse, lse), strict=True):
            tensor.data.copy_(merged)
        return gradient, gradient, None, None


def assert_gradients_are_exact(unpad_lse, merge, around):
    def merged(q, k, v, offsets):
        halves = zip(k.chunk(2), v.chunk(2), strict=True)
        parts = [unpad_lse(*Flash.apply(q, *half), offsets, 4) for half in halves]
        return merge([out[None] for out, _ in parts], [lse.T[None] for _, lse in parts])[0]

    torch.manual_seed(0)
    q, k, v = inputs = [torch.randn(n * TOKENS, 2, 4, requires_grad=True) for n in (1, 2, 2)]
    gradient = torch.randn(TOKENS - 1, 2, 4)

    found = around(merged)(*inputs, torch.tensor(OFFSETS, dtype=torch.int32))

    expected = weigh(scores(q, k).softmax(-1), v)
    torch.testing.assert_close(
        *(torch.autograd.grad(out[:-1], inputs, gradient) for out in (found, expected))
    )


def eager(function):
    return function


def checkpointed(function):
    return functools.partial(checkpoint, function, use_reentrant=False)


def compiled(function):
    return torch.compile(function, fullgraph=True, backend="aot_eager")


@pytest.mark.parametrize("around", [eager, checkpointed])
def test_gradients_through_a_merge_are_exact(unpad_lse, around):
    assert_gradients_are_exact(unpad_lse, lambda outs, lses: Merge.apply(*outs, *lses), around)


@pytest.mark.real
@pytest.mark.parametrize("around", [eager, compiled])
def test_gradients_through_nattens_merge_are_exact(unpad_lse, dependencies, monkeypatch, around):
    monkeypatch.syspath_prepend(dependencies("natten"))
    from natten.functional import merge_attentions

    def merge(outs, lses):
        return merge_attentions(outs, lses, torch_compile=False, use_autograd_fix=True)[0]

    assert_gradients_are_exact(unpad_lse, merge, around)
