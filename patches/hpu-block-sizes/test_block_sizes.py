"""Runs vllm-gaudi's backend with vLLM itself. Only habana_frameworks is a stand-in."""

import sys
from unittest import mock

import pytest


@pytest.fixture(scope="module")
def backend():
    for part in ("", ".torch", ".torch.core", ".torch.utils", ".torch.utils.experimental"):
        sys.modules[f"habana_frameworks{part}"] = mock.MagicMock()
    try:
        from vllm_gaudi.v1.attention.backends.hpu_attn import HPUAttentionBackendV1
    except ModuleNotFoundError as error:
        if error.name.startswith("vllm_gaudi"):
            raise
        pytest.skip(f"vllm-gaudi needs {error.name}: see test-requirements.txt")
    return HPUAttentionBackendV1


@pytest.fixture
def kernel_size(backend):
    utils = pytest.importorskip("vllm.v1.worker.utils")
    return lambda size: utils.select_common_block_size(size, [backend])


def test_16_joins_the_sizes_once(backend):
    assert backend.get_supported_kernel_block_sizes() == [16, 128, 528, 768]


@pytest.mark.parametrize("size", [16, 32, 144])
def test_vllm_finds_a_kernel_for_small_blocks(kernel_size, size):
    assert kernel_size(size) == 16


def test_other_sizes_are_served_as_before(backend, kernel_size):
    assert [kernel_size(size) for size in (128, 256, 1056, 1536)] == [128, 128, 528, 768]
    assert backend.get_preferred_block_size(16) == 128
    with pytest.raises(ValueError, match="24"):
        kernel_size(24)


def test_the_parent_backend_is_left_alone(backend):
    assert backend.__base__.get_supported_kernel_block_sizes() == [128]
