"""The `enable_kv_nz` switch of vllm-ascend's V1 MLA backend."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from portkit_runtime import wrap

VARIABLE = "VLLM_ENABLE_KV_NZ"


def _has_switch(_: ModuleType) -> bool:
    # Only the configuration can say: the code that obeys the switch has moved between backends.
    return "enable_kv_nz" in inspect.getsource(importlib.import_module("vllm_ascend.ascend_config"))


@wrap("vllm_ascend.ascend_config:TorchairGraphConfig.__init__", unless=_has_switch)
def read_switch(original: Callable[..., None], self: Any, torchair_graph_config: Any) -> None:
    original(self, torchair_graph_config)
    self.enable_kv_nz = _switch(torchair_graph_config)
    if self.enable_kv_nz and not self.enabled:
        raise ValueError(
            "The NZ cache needs TorchAir graph mode: set torchair_graph_config.enabled, "
            f"or turn enable_kv_nz and {VARIABLE} off."
        )


@wrap("vllm_ascend.attention.mla_v1:AscendMLAImpl.__init__", unless=_has_switch)
def switch_operators(original: Callable[..., None], self: Any, *args: Any, **kwargs: Any) -> None:
    original(self, *args, **kwargs)
    backend = sys.modules["vllm_ascend.attention.mla_v1"]
    get_config = backend.get_ascend_config

    def enabled() -> bool:
        # A configuration that was made before activation has no switch.
        return getattr(get_config().torchair_graph_config, "enable_kv_nz", False)

    if enabled():
        from . import layout, operators

        layout.tiles(self.kv_lora_rank)
        layout.tiles(self.qk_rope_head_dim)
        # Not a hook, so that deactivating cannot leave a live NZ cache with an ND reader.
        operators.intercept(backend, enabled)


def _switch(settings: dict[str, Any]) -> bool:
    if "enable_kv_nz" in settings:
        if settings["enable_kv_nz"] not in (True, False):
            raise ValueError(f"enable_kv_nz must be true or false: {settings['enable_kv_nz']!r}")
        return bool(settings["enable_kv_nz"])
    value = os.environ.get(VARIABLE, "0")
    try:
        return bool(int(value))
    except ValueError:
        raise ValueError(f"{VARIABLE} must be 0 or 1: {value!r}") from None
