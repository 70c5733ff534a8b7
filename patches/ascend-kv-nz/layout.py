"""The two layouts of a paged KV cache.

ND is `[blocks, block_size, heads, dim]`. NZ is `[blocks, heads, dim / 16, block_size, 16]`, with
`NZ[b, h, d // 16, s, d % 16] == ND[b, s, h, d]`.
"""

import torch

TILE = 16


def tiles(dim: int) -> int:
    if dim % TILE:
        raise ValueError(f"The NZ layout needs a width that is a multiple of {TILE}, not {dim}.")
    return dim // TILE


def to_nz(cache: torch.Tensor) -> torch.Tensor:
    """Copy an ND cache into NZ order."""
    return torch.unflatten(cache, 3, (tiles(cache.shape[3]), TILE)).movedim(1, 3).contiguous()


def to_nd(cache: torch.Tensor) -> torch.Tensor:
    """Copy an NZ cache into ND order."""
    return cache.movedim(3, 1).flatten(3).contiguous()


def view_as_nz(cache: torch.Tensor, *, heads: int, block_size: int) -> torch.Tensor:
    """Give its true shape to memory that is already in NZ order. Nothing moves."""
    return cache.view(-1, heads, tiles(cache.shape[-1]), block_size, TILE)


def write_slots(cache: torch.Tensor, slots: torch.Tensor, rows: torch.Tensor) -> None:
    """Store `rows`, `[tokens, heads, dim]`, in an NZ cache. A negative slot is padding."""
    if slots.numel() == 0:
        return
    # Filtering the padding out would wait for the device. It repeats a real write instead, or,
    # when there is none, writes back what slot 0 holds.
    tokens = torch.arange(slots.numel(), device=slots.device)
    source = torch.where(slots >= 0, tokens, slots.argmax())
    slots = slots[source].long()
    rows = torch.unflatten(rows[source], 2, (-1, TILE))
    rows = torch.where(slots.view(-1, 1, 1, 1) >= 0, rows, cache[:1, :, :, 0])
    slots = slots.clamp(min=0)
    block_size = cache.shape[3]
    cache[slots // block_size, :, :, slots % block_size] = rows
