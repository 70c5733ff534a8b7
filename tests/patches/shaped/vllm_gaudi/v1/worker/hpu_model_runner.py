class HPUModelRunner:
    def _use_graphs(self):
        return not self.model_config.enforce_eager

    def _execute_model_generic(self, token_ids, position_ids, attn_metadata, *rest, **options):
        limit = self.max_cudagraph_capture_size
        small = limit is None or token_ids.numel() <= limit
        return self.model.forward(bypass_hpu_graphs=not (small and self._use_graphs()))

    def _generate_seq_lengths(self, num_samples, num_blocks, block_size):
        return [num_blocks // num_samples * block_size - 1] * num_samples
