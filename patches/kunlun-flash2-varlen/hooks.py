"""The rules' effect as hooks, so that it can be switched on after cosmos-framework is imported."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

from portkit_runtime import after_import, wrap

_IS_VARLEN = 8  # its position among the check's arguments


@wrap("cosmos_framework.model.attention.flash2.checks:flash2_attention_check")
def lift_ban(original: Callable[..., bool], *args: Any, **kwargs: Any) -> bool:
    """The ban is the check's only use of `is_varlen`."""
    if len(args) > _IS_VARLEN:
        return original(*args[:_IS_VARLEN], False, *args[_IS_VARLEN + 1 :], **kwargs)
    return original(*args, **{**kwargs, "is_varlen": False})


@after_import("cosmos_framework.model.attention.backends")
def forget_earlier_choices(backends: ModuleType) -> Callable[[], None]:
    forget: Callable[[], None] = backends.choose_backend.cache_clear
    forget()
    return forget


@after_import("cosmos_framework.model.attention.flash2.functions")
def unpad_kernel_result(functions: ModuleType) -> Callable[[], None]:
    """Rebinds upstream's name for the kernel: flash_attn's other users keep the padded layout."""
    from cosmos_framework.model.attention.flash2.lse import unpad_lse

    kernel = functions.flash_attn_varlen_func

    def unpadded(**given: Any) -> tuple[Any, Any, Any]:
        out, lse, probs = kernel(**given)
        return *unpad_lse(out, lse, given["cu_seqlens_q"], given["max_seqlen_q"]), probs

    vars(functions).update(flash_attn_varlen_func=unpadded)
    return lambda: vars(functions).update(flash_attn_varlen_func=kernel)
