from vllm_gaudi.extension.runtime import get_config


class ExponentialBucketingStrategy:
    def get_decode_cfgs(
        self, max_num_seqs, block_size, max_num_batched_tokens, max_model_len, max_blocks
    ):
        most = max_blocks * (1 if get_config().use_contiguous_pa else 3)
        return [1, 2, max_num_seqs, 6], [1, 1, 1, 1], [1, max_num_seqs, most, most.bit_length() + 1]
