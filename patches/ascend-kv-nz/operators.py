"""The three operators through which the MLA backend touches its cache, adapted to NZ.

The calls sit in the middle of long methods. Rather than replace those, the backend's own `torch`
and `torch_npu` names are pointed at views that differ in these operators alone. Each adapter takes
and returns what the ND call does, and no other module sees it. The views hold no per-call state,
because TorchAir traces decoding as one graph.
"""

import ast
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from portkit_runtime import PatchError

from . import layout

ADAPTED = {
    "torch_npu._npu_reshape_and_cache",
    "torch_npu.npu_kv_rmsnorm_rope_cache",
    "torch.ops.npu.npu_fused_infer_attention_score",
}
# These never see the cache in graph mode, the only mode that NZ is allowed in.
UNAFFECTED = {
    "torch_npu._npu_flash_attention",
    "torch_npu._npu_paged_attention_mla",
    "torch_npu._npu_reshape_and_cache_siso",
    "torch_npu.npu_format_cast",
    "torch_npu.npu_interleave_rope",
}


class View:
    """`target`, with a few attributes overridden."""

    def __init__(self, target: Any, **overrides: Any) -> None:
        self._target = target
        vars(self).update(overrides)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)


class Adapters:
    """Both writers and the reader, behind one switch."""

    def __init__(self, torch_npu: Any, enabled: Callable[[], bool]) -> None:
        self.torch_npu = torch_npu
        self.enabled = enabled

    def write_prompt(self, **arguments: Any) -> None:
        if not self.enabled():
            self.torch_npu._npu_reshape_and_cache(**arguments)
            return
        for part in ("key", "value"):
            cache = arguments[f"{part}_cache"]
            cache = layout.view_as_nz(cache, heads=cache.shape[2], block_size=cache.shape[1])
            layout.write_slots(cache, arguments["slot_indices"], arguments[part])

    def write_token(self, *args: Any, cache_mode: str, **options: Any) -> Any:
        mode = "PA_NZ" if self.enabled() else cache_mode
        return self.torch_npu.npu_kv_rmsnorm_rope_cache(*args, cache_mode=mode, **options)

    def attend(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, **options: Any
    ) -> Any:
        operator = torch.ops.npu.npu_fused_infer_attention_score
        if not self.enabled():
            return operator(query, key, value, **options)
        shape = {"heads": options["num_key_value_heads"], "block_size": options["block_size"]}
        options["input_layout"] = "BSND"
        options["query_rope"] = _swap_heads_and_tokens(options["query_rope"])
        options["key_rope"] = layout.view_as_nz(options["key_rope"], **shape)
        key, value = layout.view_as_nz(key, **shape), layout.view_as_nz(value, **shape)
        output, lse = operator(_swap_heads_and_tokens(query), key, value, **options)
        return _swap_heads_and_tokens(output), lse


def intercept(backend: ModuleType, enabled: Callable[[], bool]) -> None:
    """Route all of the backend's cache operators through the adapters, or none."""
    if isinstance(backend.torch_npu, View):
        return
    _require_known_operators(backend)
    adapters = Adapters(backend.torch_npu, enabled)
    npu = View(torch.ops.npu, npu_fused_infer_attention_score=adapters.attend)
    vars(backend).update(
        torch=View(torch, ops=View(torch.ops, npu=npu)),
        torch_npu=View(
            backend.torch_npu,
            _npu_reshape_and_cache=adapters.write_prompt,
            npu_kv_rmsnorm_rope_cache=adapters.write_token,
        ),
    )


def _require_known_operators(backend: ModuleType) -> None:
    """One access in the wrong layout has the right shape and wrong values, so nothing fails."""
    nodes = ast.walk(ast.parse(inspect.getsource(backend)))
    names = {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)}
    used = {name for name in names if name.startswith(("torch_npu.", "torch.ops.npu."))}
    differences = [f"does not call {name}" for name in sorted(ADAPTED - used)]
    differences += [f"also calls {name}" for name in sorted(used - ADAPTED - UNAFFECTED)]
    if differences:
        raise PatchError(
            "ascend-kv-nz cannot switch the cache's writers and reader together: "
            f"{backend.__name__} {', '.join(differences)}",
            "Turn enable_kv_nz off, or use a vllm-ascend that the module was tested on.",
        )


def _swap_heads_and_tokens(tensor: torch.Tensor) -> torch.Tensor:
    """BNSD to BSND, or back. With one token per request nothing is copied."""
    return tensor.transpose(1, 2).contiguous()
