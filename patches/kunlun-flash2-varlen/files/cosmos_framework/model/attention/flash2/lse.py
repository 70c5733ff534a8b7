"""Brings the log-sum-exp of a packed flash2 call into one layout, whichever kernel made it."""

from typing import Any

import torch
from torch import Tensor


def unpad_lse(
    out: Tensor, lse: Tensor, cu_seqlens_q: Tensor, max_seqlen_q: int
) -> tuple[Tensor, Tensor]:
    """Return the kernel's `out` and `lse`, the latter as `[heads, total]`.

    NVIDIA's kernel already gives that, and its tensors are returned as they are. Kunlun's gives
    `[batch, heads, max_seqlen]`, each sample padded on the right. Only the rank tells them apart,
    since the sizes can coincide.
    """
    total, heads = out.shape[0], out.shape[1]
    batch = cu_seqlens_q.shape[0] - 1
    if lse.shape == (heads, total):
        return out, lse
    if lse.dim() != 3 or lse.shape[:2] != (batch, heads) or lse.shape[2] < max_seqlen_q:
        raise ValueError(
            f"flash2 returned a log-sum-exp of shape {list(lse.shape)}; expected "
            f"[{heads}, {total}], or [{batch}, {heads}, {max_seqlen_q} or more] if it is padded."
        )
    columns = _columns(cu_seqlens_q, lse.shape[2], total)
    packed = _rows(lse).flatten(1).index_select(1, columns)
    if out.requires_grad:
        out = _WriteBack.apply(out, lse, packed, columns)  # type: ignore[no-untyped-call]
    return out, packed


def _rows(lse: Tensor) -> Tensor:
    """A copy as `[heads, batch, width + 1]`, whose extra column holds 0."""
    return torch.nn.functional.pad(lse.transpose(0, 1), (0, 1))


def _columns(offsets: Tensor, width: int, total: int) -> Tensor:
    """Each token's place in a head's flattened rows.

    No shape or branch here depends on a tensor's values, so the host never waits for one.
    """
    padding = width - offsets.diff()
    fits = (padding >= 0).all() & (offsets[-1] <= total)
    torch._assert_async(fits, "cu_seqlens_q names more tokens than flash2 returned")
    # A token is one place after the last, plus the padding of any sample that ends between them.
    steps = offsets.new_ones(total + 1).index_add_(0, offsets[1:], padding + 1)
    columns = steps[:total].cumsum(0, dtype=offsets.dtype) - 1
    # Filler tokens after the last sample get the final 0, which stays finite in a merge.
    return columns.clamp(max=padding.shape[0] * (width + 1) - 1)


class _WriteBack(torch.autograd.Function):
    """Passes `out` through, and pads the log-sum-exp again before the kernel's backward pass.

    The backward pass of `merge_attentions` overwrites the log-sum-exp that it was given with the
    merged one, and relies on the kernel having saved that very memory. It was given a copy.
    """

    @staticmethod
    def forward(ctx: Any, out: Tensor, padded: Tensor, packed: Tensor, columns: Tensor) -> Tensor:
        ctx.save_for_backward(padded, packed, columns)
        return out.view_as(out)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        padded, packed, columns = ctx.saved_tensors
        rows = _rows(padded.data).contiguous()
        rows.flatten(1)[:, columns] = packed.data
        # Through `.data`, as in the merge: autograd would refuse a saved tensor that has changed.
        padded.data.copy_(rows[..., :-1].transpose(0, 1))
        return gradient, None, None, None
