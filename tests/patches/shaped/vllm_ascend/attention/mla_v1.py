from enum import Enum

import torch
import torch_npu
from vllm_ascend.ascend_config import get_ascend_config

AscendAttentionState = Enum("AscendAttentionState", ["PrefillNoCache", "DecodeOnly"])


class AscendMLAImpl:
    def __init__(self, num_heads, head_size, scale, *_, **layers):
        vars(self).update(layers, num_heads=num_heads, scale=scale)
        assert get_ascend_config().torchair_graph_config.enabled

    def forward(self, layer, hidden, _, k_pe, cache, metadata, output):
        positions = metadata.decode.input_positions
        cos = self.rotary_emb.cos_cached[positions, None]
        sin = self.rotary_emb.sin_cached[positions, None]
        query = self.q_proj(hidden)[0].unflatten(1, (self.num_heads, -1))
        query, query_rope = query.split([self.qk_nope_head_dim, self.qk_rope_head_dim], -1)
        query = torch.einsum("thp,hpl->thl", query, self.W_UK_T)
        query_rope = torch_npu.npu_interleave_rope(query_rope, cos, sin)
        kv = self.kv_a_proj_with_mqa(hidden)[0][:, None]
        attend = self.decode if metadata.num_decodes else self.prefill
        latent = attend(query, query_rope, kv, cos, sin, cache, metadata)
        return self.o_proj(torch.einsum("thl,hlv->thv", latent, self.W_UV).flatten(1))[0]

    def prefill(self, query, query_rope, kv, cos, sin, cache, metadata):
        latent = self.kv_a_layernorm(kv[..., : self.kv_lora_rank])
        key_rope = torch_npu.npu_interleave_rope(kv[..., self.kv_lora_rank :], cos, sin)
        torch_npu._npu_reshape_and_cache(
            key=latent,
            value=key_rope,
            key_cache=cache[0],
            value_cache=cache[1],
            slot_indices=metadata.slot_mapping,
        )
        out = torch.empty(query.shape)
        query, key = torch.cat([query, query_rope], -1), torch.cat([latent, key_rope], -1)
        torch_npu._npu_flash_attention(query, key, latent, self.scale, out)
        return out

    def decode(self, query, query_rope, kv, cos, sin, cache, metadata):
        norm = self.kv_a_layernorm
        written = torch_npu.npu_kv_rmsnorm_rope_cache(
            *(kv, norm.weight, cos, sin, metadata.slot_mapping, cache[1], cache[0]),
            epsilon=norm.variance_epsilon,
            cache_mode="PA",
        )
        key_rope, key = (part.transpose(1, 2) for part in written[:2])
        out, _ = torch.ops.npu.npu_fused_infer_attention_score(
            *(query[:, :, None], key, key),
            query_rope=query_rope[:, :, None],
            key_rope=key_rope,
            input_layout="BNSD",
            num_heads=self.num_heads,
            num_key_value_heads=1,
            scale=self.scale,
            block_table=metadata.decode.block_table,
            block_size=key.shape[2],
            actual_seq_lengths_kv=metadata.decode.seq_lens_list,
        )
        return out[:, :, 0]
