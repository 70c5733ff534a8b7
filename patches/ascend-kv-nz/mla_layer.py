"""One small attention layer with random weights, served through upstream's MLA backend."""

from types import SimpleNamespace

import torch
from npu_stand_in import rope
from vllm_ascend import ascend_config

HIDDEN, HEADS, LATENT, NOPE, VALUE, BLOCK_SIZE = 12, 64, 32, 8, 8, 4
BLOCK_TABLE = torch.tensor([[3, 0, 2]])


def projection(inputs, outputs):
    """vLLM's linear layers return the bias as well."""
    weight = torch.randn(inputs, outputs) / inputs**0.5
    return lambda x: (x @ weight, None)


class Rotary:
    max_position_embeddings = 16

    def __init__(self, dim):
        angles = torch.randn(self.max_position_embeddings, dim // 2).repeat(1, 2)
        self.cos_cached, self.sin_cached = angles.cos(), angles.sin()

    def __call__(self, positions, query, key):
        cos, sin = self.cos_cached[positions, None], self.sin_cached[positions, None]
        return rope(query, cos, sin), rope(key, cos, sin)


class Layer:
    def __init__(self, backend, rope_dim, settings):
        ascend_config.clear_ascend_config()
        additional = {"torchair_graph_config": settings}
        ascend_config.init_ascend_config(SimpleNamespace(additional_config=additional))
        torch.manual_seed(0)
        self.backend = backend
        self.hidden = torch.randn(12, HIDDEN)
        self.cache = tuple(torch.zeros(4, BLOCK_SIZE, 1, dim) for dim in (LATENT, rope_dim))
        norm = torch.nn.RMSNorm(LATENT, 1e-6).requires_grad_(False)
        norm.variance_epsilon = norm.eps
        up = torch.randn(LATENT, HEADS, NOPE + VALUE) / LATENT**0.5
        self.impl = backend.AscendMLAImpl(
            *(HEADS, LATENT + rope_dim, 0.3, 1, None, None, "auto", None, None, "decoder"),
            q_lora_rank=None,
            kv_lora_rank=LATENT,
            qk_nope_head_dim=NOPE,
            qk_rope_head_dim=rope_dim,
            qk_head_dim=NOPE + rope_dim,
            v_head_dim=VALUE,
            rotary_emb=Rotary(rope_dim),
            q_proj=projection(HIDDEN, HEADS * (NOPE + rope_dim)),
            kv_b_proj=lambda x: (x @ up.flatten(1), None),
            o_proj=projection(HEADS * VALUE, HIDDEN),
            kv_a_proj_with_mqa=projection(HIDDEN, LATENT + rope_dim),
            kv_a_layernorm=norm,
        )
        self.impl.W_UK_T = up[..., :NOPE].permute(1, 2, 0).contiguous()
        self.impl.W_UV = up[..., NOPE:].transpose(0, 1).contiguous()

    def prefill(self, length):
        return self.impl.forward(*self.arguments(0, length, "PrefillNoCache"))

    def decode(self, position, forward=None):
        forward = forward or self.impl.forward
        return forward(*self.arguments(position, position + 1, "DecodeOnly"))

    def arguments(self, start, end, state):
        positions = torch.arange(start, end)
        decodes = int(state == "DecodeOnly")
        phase = SimpleNamespace(
            input_positions=positions,
            block_table=BLOCK_TABLE,
            context_lens=torch.tensor([end]),
            seq_lens_list=[end],
        )
        metadata = SimpleNamespace(
            attn_state=self.backend.AscendAttentionState[state],
            attn_mask=None,
            num_actual_tokens=end - start,
            num_decodes=decodes,
            num_decode_tokens=decodes,
            num_prefills=1 - decodes,
            slot_mapping=BLOCK_TABLE[0, positions // BLOCK_SIZE] * BLOCK_SIZE
            + positions % BLOCK_SIZE,
            prefill=phase,
            decode=phase,
        )
        hidden = self.hidden[start:end]
        return None, hidden, hidden, None, self.cache, metadata, torch.empty_like(hidden)

    def generate(self):
        """Six tokens at once, then four one by one, across a block boundary each time."""
        return torch.cat([self.prefill(6), *(self.decode(position) for position in range(6, 10))])
