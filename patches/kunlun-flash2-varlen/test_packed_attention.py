from itertools import accumulate

import pytest

HEADS, DIM = 2, 8


@pytest.fixture
def tensors(torch):
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(*shape, HEADS, DIM, generator=generator).bfloat16()


@pytest.fixture
def run(torch, attention):
    def offsets(lengths):
        return torch.tensor([0, *accumulate(lengths)], dtype=torch.int32)

    return lambda q, k, v, q_lengths, k_lengths: attention(
        q,
        k,
        v,
        cumulative_seqlen_Q=offsets(q_lengths),
        cumulative_seqlen_KV=offsets(k_lengths),
        max_seqlen_Q=max(q_lengths),
        max_seqlen_KV=max(k_lengths),
        return_lse=True,
    )


@pytest.mark.parametrize(
    ("q_lengths", "k_lengths"),
    [([2, 3], [2, 3]), ([5], [5]), ([3, 0, 1], [2, 4, 6]), ([0, 2], [1, 7])],
)
def test_packed_attention_equals_each_sample_alone(torch, tensors, run, q_lengths, k_lengths):
    q, k, v = tensors(1, sum(q_lengths)), tensors(1, sum(k_lengths)), tensors(1, sum(k_lengths))

    out, lse = run(q, k, v, q_lengths, k_lengths)

    def samples(tensor, lengths):
        return tensor.float().transpose(1, 2).split(lengths, dim=2)

    outs, lses = [], []
    parts = samples(q, q_lengths), samples(k, k_lengths), samples(v, k_lengths)
    for query, key, value in zip(*parts, strict=True):
        outs.append(torch.nn.functional.scaled_dot_product_attention(query, key, value))
        lses.append((query @ key.mT * DIM**-0.5).logsumexp(-1))
    torch.testing.assert_close(out, torch.cat(outs, dim=2).transpose(1, 2).bfloat16())
    torch.testing.assert_close(lse, torch.cat(lses, dim=2).transpose(1, 2))


def test_filler_after_the_last_sample_gets_no_padding_value(tensors, run):
    q = tensors(1, 8)

    _, lse = run(q, q, q, [2, 3], [2, 3])

    assert lse.shape == (1, 8, HEADS)
    assert lse.isfinite().all()


def test_what_a_merge_writes_reaches_the_kernels_backward_pass(torch, tensors, run, kernel):
    q, padded, seen = tensors(1, 5).requires_grad_(), torch.zeros(2, HEADS, 3), []
    kernel.pack = lambda pieces, width: padded
    q.register_hook(lambda _: seen.append(padded[:, 0].tolist()))
    out, lse = run(q, q, q, [2, 3], [2, 3])

    lse.data[0, :, 0] = torch.arange(1, 6)
    out.sum().backward()

    assert seen == [[[1, 2, 0], [3, 4, 5]]]


def test_nvidia_layout_keeps_its_storage(torch, tensors, run, kernel):
    q, packed = tensors(1, 5), torch.ones(HEADS, 5)
    kernel.pack = lambda pieces, width: packed

    _, lse = run(q, q, q, [2, 3], [2, 3])

    assert lse.data_ptr() == packed.data_ptr()


@pytest.mark.parametrize("shape", [(1, HEADS, 5), (2, HEADS, 2), (2, HEADS + 1, 3), (5, HEADS)])
def test_inconsistent_shape_is_an_error(torch, tensors, run, kernel, shape):
    q = tensors(1, 5)
    kernel.pack = lambda pieces, width: torch.zeros(shape)

    with pytest.raises(ValueError, match="log-sum-exp of shape"):
        run(q, q, q, [2, 3], [2, 3])


def test_other_refusals_still_hold(tensors, run):
    q = tensors(1, 5).float()

    with pytest.raises(ValueError, match="compatible"):
        run(q, q, q, [2, 3], [2, 3])


def test_dense_attention_is_left_alone(tensors, attention):
    q = tensors(3, 4)

    _, lse = attention(q, q, q, return_lse=True)

    assert lse.shape == (3, 4, HEADS)


def test_other_users_of_the_kernel_keep_the_padded_layout(torch, tensors, attention):
    from flash_attn.flash_attn_interface import flash_attn_varlen_func

    q, offsets = tensors(5), torch.tensor([0, 2, 5])

    _, lse, _ = flash_attn_varlen_func(q, q, q, offsets, offsets, 3, 1.0)

    assert lse.shape == (2, HEADS, 3)
