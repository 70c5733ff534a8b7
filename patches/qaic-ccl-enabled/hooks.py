"""`ccl_enabled` when a model is loaded, and the context-length lists when it is compiled."""

import inspect
import logging
from collections.abc import Callable
from types import MethodType, ModuleType
from typing import Any

from portkit_runtime import PatchError, after_import, wrap

from . import lengths, speculative

PREFILL = "comp_ctx_lengths_prefill"
DECODE = "comp_ctx_lengths_decode"


def _compile_takes_lists(auto: ModuleType) -> bool:
    return PREFILL in inspect.signature(auto.QEFFAutoModelForCausalLM.compile).parameters


def _target_takes_lengths(transforms: ModuleType) -> bool:
    return speculative.INPUT in inspect.signature(transforms.tlm_forward).parameters


@after_import("QEfficient.transformers.models.modeling_auto", unless=_compile_takes_lists)
def require_ccl(auto: ModuleType) -> None:
    """An older QEfficient would take the hooks below and never read the lists."""
    if not hasattr(auto, "process_ccl_specializations"):
        raise PatchError(
            "qaic-ccl-enabled: this QEfficient has no compute context lengths to enable",
            "Install a QEfficient that has utils/check_ccl_specializations.py.",
        )


@wrap(
    "QEfficient.transformers.models.modeling_auto:QEFFAutoModelForCausalLM.__init__",
    unless=_compile_takes_lists,
)
@wrap(
    "QEfficient.transformers.models.modeling_auto:_QEffAutoModelForImageTextToTextDualQPC.__init__",
    unless=_compile_takes_lists,
)
@wrap(
    "QEfficient.transformers.models.modeling_auto:"
    "_QEFFAutoModelForImageTextToTextSingleQPC.__init__",
    unless=_compile_takes_lists,
)
def record_flag(original: Callable[..., None], self: Any, *args: Any, **kwargs: Any) -> None:
    original(self, *args, **kwargs)
    config = _arguments(original, self, *args, **kwargs)["qaic_config"] or {}
    self.ccl_enabled = config.get("ccl_enabled", False)


@wrap(
    "QEfficient.transformers.models.modeling_auto:QEFFAutoModelForCausalLM.compile",
    unless=_compile_takes_lists,
)
@wrap(
    "QEfficient.transformers.models.modeling_auto:_QEffAutoModelForImageTextToTextDualQPC.compile",
    unless=_compile_takes_lists,
)
@wrap(
    "QEfficient.transformers.models.modeling_auto:"
    "_QEFFAutoModelForImageTextToTextSingleQPC.compile",
    unless=_compile_takes_lists,
)
def take_lists(original: Callable[..., Any], self: Any, *args: Any, **kwargs: Any) -> Any:
    prefill = lengths.parse(PREFILL, kwargs.pop(PREFILL, None))
    decode = lengths.parse(DECODE, kwargs.pop(DECODE, None))
    # A model that was loaded before activation has no flag.
    if getattr(self, "ccl_enabled", False) or prefill is not None or decode is not None:
        given = _arguments(original, self, *args, **kwargs)
        self.comp_ctx_lengths_prefill, self.comp_ctx_lengths_decode = lengths.normalise(
            prefill, decode, given["ctx_len"], given["prefill_seq_len"]
        )
        if prefill is None or decode is None:
            logging.getLogger("QEfficient").warning(
                "Compiling without CCL: compile() needs both %s and %s.", PREFILL, DECODE
            )
    return original(self, *args, **kwargs)


@wrap(
    "QEfficient.transformers.models.pytorch_transforms:SpDTransform.apply",
    unless=_target_takes_lengths,
)
def widen_target_model(
    original: Callable[..., tuple[Any, bool]], cls: type, *args: Any, **kwargs: Any
) -> tuple[Any, bool]:
    model, transformed = original(cls, *args, **kwargs)
    if transformed:
        model.forward = MethodType(speculative.with_lengths_input(model.forward.__func__), model)
    return model, transformed


def _arguments(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> dict[str, Any]:
    """A call's arguments by name; the three classes differ in order and in defaults."""
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.arguments
