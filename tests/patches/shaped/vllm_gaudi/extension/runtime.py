import os
from functools import cache
from types import SimpleNamespace

from vllm_gaudi.extension.config import boolean


@cache
def get_config():
    return SimpleNamespace(
        use_bucketing=True,
        bucketing_strategy=os.getenv("VLLM_BUCKETING_STRATEGY", "exp"),
        merged_prefill=boolean(os.getenv("VLLM_MERGED_PREFILL")),
        use_contiguous_pa=boolean(os.getenv("VLLM_CONTIGUOUS_PA")),
    )


clear_config = get_config.cache_clear
