"""Decode buckets, graph capture and prompt attention for contexts of 256K tokens.

The three parts landed upstream one by one, so each stands down by itself.
"""

import ast
import importlib
import inspect
import math
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from portkit_runtime import wrap

Configs = tuple[list[int], list[int], list[int]]


def _extension(name: str) -> ModuleType:
    return importlib.import_module(f"vllm_gaudi.extension.{name}")


def _buckets_follow_model_length(_: ModuleType) -> bool:
    # Calling the strategy to find out would freeze vllm-gaudi's configuration too early.
    tree = ast.parse(inspect.getsource(_extension("bucketing.exponential")))
    body = "".join(
        ast.unparse(statement)
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef) and function.name == "get_decode_cfgs"
        for statement in function.body
    )
    # Up to v0.16 the length, rounded down to blocks, only lowered a limit set by the cache.
    return "max_model_len" in body and "max_model_len //" not in body


def _graphs_follow_context(runner: ModuleType) -> bool:
    return "attn_metadata" in inspect.signature(runner.HPUModelRunner._use_graphs).parameters


def _slices_attention(_: ModuleType) -> bool:
    return hasattr(_extension("utils"), "SlicedFusedSDPA")


@wrap(
    "vllm_gaudi.extension.bucketing.exponential:ExponentialBucketingStrategy.get_decode_cfgs",
    unless=_buckets_follow_model_length,
)
def exponential_buckets(
    original: Callable[..., Configs],
    self: Any,
    max_num_seqs: int,
    block_size: int,
    max_num_batched_tokens: int,
    max_model_len: int,
    max_blocks: int,
    *args: Any,
    **kwargs: Any,
) -> Configs:
    sizes = max_num_seqs, block_size, max_num_batched_tokens, max_model_len
    batch, query, (first, step, *_) = original(self, *sizes, max_blocks, *args, **kwargs)
    most = math.ceil(max_model_len / block_size) * max_num_seqs
    if _contiguous():
        most = min(most, max_blocks)
    blocks = [first, step, most, math.ceil(math.log2(most)) + 1]
    _log("Decode block buckets resized for the model's length: %s", blocks)
    return batch, query, blocks


@wrap(
    "vllm_gaudi.extension.bucketing.linear:LinearBucketingStrategy.get_decode_cfgs",
    unless=_buckets_follow_model_length,
)
def linear_buckets(
    original: Callable[..., Configs],
    self: Any,
    max_num_seqs: int,
    block_size: int,
    max_num_batched_tokens: int,
    max_model_len: int,
    max_blocks: int,
    *args: Any,
    **kwargs: Any,
) -> Configs:
    # Sequences that share a prefix refer to more blocks than the cache has, unless contiguous.
    cap = max_blocks if _contiguous() else sys.maxsize
    sizes = max_num_seqs, block_size, max_num_batched_tokens, max_model_len
    batch, query, (first, step, most) = original(self, *sizes, cap, *args, **kwargs)
    if first > most:
        first = max(1, most - step)
        _log("The smallest decode block bucket was above the largest, and is now %s", first)
    return batch, query, [first, step, most]


@wrap(
    "vllm_gaudi.v1.worker.hpu_model_runner:HPUModelRunner._generate_seq_lengths",
    unless=_buckets_follow_model_length,
)
def warm_up_within_the_cache(
    original: Callable[..., list[int]],
    self: Any,
    num_samples: int,
    num_blocks: int,
    block_size: int,
) -> list[int]:
    return original(self, num_samples, min(num_blocks, self.kv_cache_config.num_blocks), block_size)


@wrap(
    "vllm_gaudi.v1.worker.hpu_model_runner:HPUModelRunner._execute_model_generic",
    unless=_graphs_follow_context,
)
def skip_graphs_for_long_prompts(
    original: Callable[..., Any],
    self: Any,
    token_ids: Any,
    position_ids: Any,
    attn_metadata: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    configured = self.max_cudagraph_capture_size
    limit = self.max_num_batched_tokens if configured is None else configured
    skip = attn_metadata.is_prompt and _tokens(token_ids.size(0), attn_metadata) > limit
    # `_use_graphs` is not given the batch, but its caller skips graphs above this size, and
    # nothing else reads it. A runner executes one step at a time.
    self.max_cudagraph_capture_size = 0 if skip else None
    try:
        return original(self, token_ids, position_ids, attn_metadata, *args, **kwargs)
    finally:
        self.max_cudagraph_capture_size = configured


@wrap("vllm_gaudi.extension.utils:ModuleFusedSDPA.__init__", unless=_slices_attention)
def attach_slicer(original: Callable[..., None], self: Any, *args: Any, **kwargs: Any) -> None:
    from .slicing import configured_slicer

    original(self, *args, **kwargs)
    self.slicer = configured_slicer()


@wrap("vllm_gaudi.extension.ops:_fsdpa_prompt_attention", unless=_slices_attention)
def slice_long_prompts(
    original: Callable[..., Any],
    query: Any,
    key: Any,
    value: Any,
    scale: float,
    fsdpa_op: Any,
    is_causal: bool,
    attn_bias: Any = None,
    valid_seq_lengths: Any = None,
    window_size: Any = None,
    sinks: Any = None,
    **rest: Any,
) -> Any:
    """Choose here: by the time it calls `fsdpa_op`, upstream has cleared the causal flag."""
    slicer = getattr(fsdpa_op, "slicer", None)
    plain = is_causal and attn_bias is not None and window_size is None and sinks is None
    if slicer is not None and plain and slicer.suits(query.shape[0], query.shape[1], key.shape[1]):
        fsdpa_op = slicer
    masking = is_causal, attn_bias, valid_seq_lengths, window_size, sinks
    return original(query, key, value, scale, fsdpa_op, *masking, **rest)


def _tokens(batch_size: int, metadata: Any) -> int:
    """The queries and the context that they attend to."""
    return int(batch_size * metadata.seq_len() + metadata.num_blocks() * metadata.block_size)


def _contiguous() -> bool:
    return bool(_extension("runtime").get_config().use_contiguous_pa)


def _log(message: str, value: object) -> None:
    _extension("logger").logger().info(message, value)
