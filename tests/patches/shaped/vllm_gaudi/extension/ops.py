def _fsdpa_prompt_attention(
    query,
    key,
    value,
    scale,
    fsdpa_op,
    is_causal,
    attn_bias=None,
    valid_seq_lengths=None,
    window_size=None,
    sinks=None,
    **ignored,
):
    heads_first = [tensor.transpose(1, 2) for tensor in (query, key, value)]
    causal = is_causal and attn_bias is None
    return fsdpa_op(*heads_first, attn_bias, 0.0, causal, scale, "fast", True).transpose(1, 2)


def prompt_attention(impl, **arguments):
    return {"fsdpa_impl": _fsdpa_prompt_attention}[impl](**arguments)
