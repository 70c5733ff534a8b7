"""The Habana bridge in lazy mode, with its two attention operators in plain torch."""

import importlib.machinery
import sys
from unittest.mock import MagicMock

import torch

CALLS = []
MODULES = [
    "",
    ".core",
    ".hpex.kernels",
    ".hpex.kernels.FusedSDPA",
    ".internal",
    ".internal.bridge_config",
    ".utils",
    ".utils.experimental",
]


class FusedSDPA:
    @staticmethod
    def apply(query, key, value, mask, dropout, is_causal, scale, *_):
        CALLS.append("whole")
        return torch.nn.functional.scaled_dot_product_attention(
            query, key, value, mask, dropout, is_causal, scale=scale, enable_gqa=True
        )


def sdpa_recomp_fwd(query, key, value, mask, dropout, scale, is_causal, statistics, *_):
    """Naive on purpose: a fully masked row comes out as NaN."""
    assert (dropout, is_causal, statistics) == (0, False, True)
    CALLS.append("chunk")
    scores = query @ key.mT * scale + (0 if mask is None else mask)
    peak = scores.amax(-1, keepdim=True)
    return scores.softmax(-1) @ value, peak, 1 / (scores - peak).exp().sum(-1, keepdim=True), None


def mark_step():
    CALLS.append("break")


def install():
    """The rest of the bridge only has to exist for upstream to import."""
    root = MagicMock(__spec__=importlib.machinery.ModuleSpec("habana_frameworks", None))
    sys.modules["habana_frameworks"] = root
    for suffix in MODULES:
        module = root.torch
        for part in suffix.split(".")[1:]:
            module = getattr(module, part)
        module.__spec__ = importlib.machinery.ModuleSpec(f"habana_frameworks.torch{suffix}", None)
        sys.modules[module.__spec__.name] = module
    root.torch.utils.internal.is_lazy = lambda: True
    root.torch.core.mark_step = mark_step
    root.torch.hpex.kernels.FusedSDPA.is_gqa = lambda query, key: False
    device = root.torch.utils.experimental
    device._get_device_type = lambda: device.synDeviceType.synDeviceGaudi2
    torch.hpu = MagicMock(is_available=lambda: False)
    torch.ops.hpu.sdpa_recomp_fwd = sdpa_recomp_fwd
