from vllm_gaudi.extension.bucketing.exponential import ExponentialBucketingStrategy
from vllm_gaudi.extension.bucketing.linear import LinearBucketingStrategy
from vllm_gaudi.extension.runtime import get_config


class HPUBucketingManager:
    latest = None

    def initialize(self, seqs, prefill_seqs, block_size, max_num_batched_tokens, length):
        vars(self).update(seqs=seqs, block_size=block_size, length=length, initialized=True)
        self.max_num_batched_tokens = max_num_batched_tokens
        HPUBucketingManager.latest = self

    def get_bucketing_strategy(self):
        linear = get_config().bucketing_strategy == "lin"
        return LinearBucketingStrategy() if linear else ExponentialBucketingStrategy()

    def generate_decode_buckets(self):
        limits = self.seqs, self.block_size, self.max_num_batched_tokens, self.length
        most = self.get_bucketing_strategy().get_decode_cfgs(*limits, self.num_hpu_blocks)[2][2]
        full = self.length // self.block_size
        self.decode_buckets = [(size, 1, min(most, size * full)) for size in (1, self.seqs)]


def get_bucketing_manager():
    return HPUBucketingManager.latest
