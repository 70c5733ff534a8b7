import os

from vllm_gaudi.extension.runtime import get_config


class LinearBucketingStrategy:
    def get_decode_cfgs(
        self, max_num_seqs, block_size, max_num_batched_tokens, max_model_len, max_blocks
    ):
        most = max_blocks
        if not get_config().use_contiguous_pa:
            most = min(most, max_model_len * max_num_seqs // block_size)
        first = int(os.getenv("VLLM_DECODE_BLOCK_BUCKET_MIN", "1"))
        return [1, 32, max_num_seqs], [1, 1, 1], [first, block_size, most]
