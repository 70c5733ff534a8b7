from types import SimpleNamespace


class HPUAttentionMetadataV1(SimpleNamespace):
    @classmethod
    def make_prefill_metadata(cls, bias, blocks, context_lens, seq_lens, slots, block_size):
        return cls(seq_len=lambda: slots.shape[1], num_blocks=blocks.numel, block_size=block_size)
