"""Stand-ins for Kunlun's flash_attn and for the device. The rest is cosmos-framework's own code."""

import sys
from itertools import pairwise
from types import ModuleType
from unittest import mock

import pytest


class Kernel:
    """Attention by the book, returning its log-sum-exp in the layout that `pack` gives it."""

    def __init__(self, torch):
        self.torch = torch
        self.pack = self.padded

    def attend(self, q, k, v, scale):
        scores = self.torch.einsum("...qhd,...khd->...hqk", q.float(), k.float()) * scale
        out = self.torch.einsum("...hqk,...khd->...qhd", scores.softmax(-1), v.float())
        return out.to(q.dtype), scores.logsumexp(-1)

    def padded(self, pieces, width):
        pad = self.torch.nn.functional.pad
        return self.torch.stack(
            [pad(piece, (0, width - piece.shape[1]), value=self.torch.nan) for piece in pieces]
        )

    def dense(self, q, k, v, softmax_scale, **_):
        return *self.attend(q, k, v, softmax_scale), None

    def varlen(self, q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, softmax_scale, **_):
        out, pieces = self.torch.zeros_like(q), []
        spans = zip(pairwise(cu_seqlens_q.tolist()), pairwise(cu_seqlens_k.tolist()), strict=True)
        for (a, b), (c, d) in spans:
            out[a:b], lse = self.attend(q[a:b], k[c:d], v[c:d], softmax_scale)
            pieces.append(lse)
        return out, self.pack(pieces, max_seqlen_q), None


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="session")
def flash_attn(torch):
    kernel = Kernel(torch)
    package, interface = ModuleType("flash_attn"), ModuleType("flash_attn.flash_attn_interface")
    package.__version__ = "2.7.4"
    interface.flash_attn_func, interface.flash_attn_varlen_func = kernel.dense, kernel.varlen
    sys.modules.update({package.__name__: package, interface.__name__: interface})
    return kernel


@pytest.fixture
def kernel(flash_attn):
    yield flash_attn
    flash_attn.pack = flash_attn.padded


@pytest.fixture(scope="session")
def attention(torch, flash_attn):
    """cosmos-framework's `attention`, believing that it runs on a device of architecture 80."""
    with mock.patch.object(torch.cuda, "is_available", return_value=True):
        try:
            from cosmos_framework.model.attention import attention, backends
            from cosmos_framework.model.attention.flash2 import checks
        except ModuleNotFoundError as error:
            if error.name.startswith("cosmos_framework"):
                raise
            pytest.skip(f"cosmos-framework needs {error.name}: see test-requirements.txt")
    backends.get_arch_tag = checks.get_arch_tag = lambda device=None: 80
    return attention
