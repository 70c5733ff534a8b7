"""Ascend's operators in plain torch. They find each element by its offset in memory."""

import importlib.machinery
import importlib.util
import sys
from unittest.mock import MagicMock

import torch

MODULES = [
    "torch_npu",
    "torch_npu.npu.streams",
    "torchair",
    "torchair.ops",
    "torchair.scope",
    "torchair._contrib.custom_torch_ops",
]


def offsets(slots, block_size, dim, nz):
    """Where each slot's `dim` values lie in a cache with one head."""
    block, row, column = (
        slots[:, None] // block_size,
        slots[:, None] % block_size,
        torch.arange(dim),
    )
    if nz:
        return block * block_size * dim + (column // 16 * block_size + row) * 16 + column % 16
    return (block * block_size + row) * dim + column


def store(cache, slots, rows, nz):
    _, block_size, _, dim = cache.shape
    cache.view(-1)[offsets(slots.long(), block_size, dim, nz)] = rows.reshape(-1, dim)


def rope(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def reshape_and_cache(key, value, key_cache, value_cache, slot_indices):
    store(key_cache, slot_indices, key, nz=False)
    store(value_cache, slot_indices, value, nz=False)


def kv_rmsnorm_rope_cache(
    kv, weight, cos, sin, slots, rope_cache, cache, *, epsilon, cache_mode, is_output_kv=False
):
    latent, positional = kv.split([cache.shape[-1], rope_cache.shape[-1]], -1)
    latent = torch.rms_norm(latent, weight.shape, weight, epsilon)
    positional = rope(positional, cos, sin)
    store(cache, slots, latent, nz=cache_mode.endswith("_NZ"))
    store(rope_cache, slots, positional, nz=cache_mode.endswith("_NZ"))
    return rope_cache, cache, positional, latent


def flash_attention(query, key, value, scale_value, out, **_):
    heads_first = [tensor.transpose(0, 1) for tensor in (query, key, value)]
    attend = torch.nn.functional.scaled_dot_product_attention
    out.copy_(attend(*heads_first, is_causal=True, scale=scale_value).transpose(0, 1))


def fused_infer_attention_score(query, key, value, *, query_rope, key_rope, **options):
    nz = key.dim() == 5
    block_size = options["block_size"]
    assert options["input_layout"] == ("BSND" if nz else "BNSD")
    assert query.shape[2 if nz else 1] == options["num_heads"]
    assert query.shape[:3] == query_rope.shape[:3]
    assert key.shape[-2] == key_rope.shape[-2] == block_size

    def load(cache, slots, dim):
        return cache.reshape(-1)[offsets(slots, block_size, dim, nz)]

    outputs = []
    for request, length in enumerate(options["actual_seq_lengths_kv"]):
        tokens = torch.arange(length)
        blocks = options["block_table"][request][tokens // block_size]
        slots = blocks * block_size + tokens % block_size
        scores = query[request] @ load(key, slots, query.shape[-1]).T
        scores = scores + query_rope[request] @ load(key_rope, slots, query_rope.shape[-1]).T
        weights = (scores * options["scale"]).softmax(-1)
        outputs.append(weights @ load(value, slots, query.shape[-1]))
    return torch.stack(outputs), None


def install():
    """Everything but these operators only has to exist for upstream to import."""
    for name in MODULES:
        sys.modules[name] = MagicMock(__spec__=importlib.machinery.ModuleSpec(name, None))
    sys.modules["torch_npu"] = importlib.util.module_from_spec(sys.modules["torch_npu"].__spec__)
    torch.npu = MagicMock(is_available=lambda: False)
    torch.ops.npu.npu_fused_infer_attention_score = fused_infer_attention_score
    vars(sys.modules["torch_npu"]).update(
        _npu_flash_attention=flash_attention,
        _npu_reshape_and_cache=reshape_and_cache,
        npu_format_cast=lambda tensor, _: tensor,
        npu_fused_infer_attention_score=fused_infer_attention_score,
        npu_interleave_rope=rope,
        npu_kv_rmsnorm_rope_cache=kv_rmsnorm_rope_cache,
    )
