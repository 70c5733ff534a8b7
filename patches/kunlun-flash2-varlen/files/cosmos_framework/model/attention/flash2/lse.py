"""Brings the log-sum-exp of a packed flash2 call into one layout, whichever kernel made it."""

import torch
from torch import Tensor


def unpad_lse(lse: Tensor, q: Tensor, cu_seqlens_q: Tensor, max_seqlen_q: int) -> Tensor:
    """Return `lse` as `[heads, total]`. The other arguments are those the kernel was given.

    NVIDIA's kernel already gives that, and its tensor is returned as it is. Kunlun's gives
    `[batch, heads, max_seqlen]`, each sample padded on the right. Only the rank tells them apart,
    since the sizes can coincide.
    """
    total, heads = q.shape[0], q.shape[1]
    batch = cu_seqlens_q.shape[0] - 1
    if lse.shape == (heads, total):
        return lse
    if lse.dim() != 3 or lse.shape[:2] != (batch, heads) or lse.shape[2] < max_seqlen_q:
        raise ValueError(
            f"flash2 returned a log-sum-exp of shape {list(lse.shape)}; expected "
            f"[{heads}, {total}], or [{batch}, {heads}, {max_seqlen_q} or more] if it is padded."
        )
    return _gather_tokens(lse, cu_seqlens_q, total)


def _gather_tokens(lse: Tensor, offsets: Tensor, total: int) -> Tensor:
    """No shape or branch here depends on a tensor's values, so the host never waits for one."""
    _, heads, width = lse.shape
    fits = (offsets.diff() <= width).all() & (offsets[-1] <= total)
    torch._assert_async(fits, "cu_seqlens_q names more tokens than flash2 returned")
    token = torch.arange(total, device=offsets.device)
    sample = torch.searchsorted(offsets, token, right=True) - 1
    column = sample * width + token - offsets[sample]
    # A packed batch may end in filler tokens that belong to no sample. They get 0, which stays
    # finite when results are merged.
    filler = token >= offsets[-1]
    rows = lse.transpose(0, 1).flatten(1)
    return rows.gather(1, column.masked_fill(filler, 0).expand(heads, -1)).masked_fill_(filler, 0)
