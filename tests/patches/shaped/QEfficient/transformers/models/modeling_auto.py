from QEfficient.transformers.models.pytorch_transforms import SpDTransform


def process_ccl_specializations(qaic_config):
    config = qaic_config or {}
    return config.pop("comp_ctx_lengths_prefill", None), config.pop("comp_ctx_lengths_decode", None)


def _load(wrapper, model, qaic_config):
    wrapper.model, _ = SpDTransform.apply(model, qaic_config)
    lists = process_ccl_specializations(qaic_config)
    wrapper.comp_ctx_lengths_prefill, wrapper.comp_ctx_lengths_decode = lists


def _compile(wrapper, options):
    return wrapper.comp_ctx_lengths_prefill, wrapper.comp_ctx_lengths_decode, options


class QEFFAutoModelForCausalLM:
    def __init__(self, model, continuous_batching=False, qaic_config=None, **kwargs):
        _load(self, model, qaic_config)

    def compile(self, onnx_path=None, *, prefill_seq_len=32, ctx_len=128, **options):
        return _compile(self, options)


class _QEffAutoModelForImageTextToTextDualQPC:
    def __init__(self, model, continuous_batching=False, qaic_config=None, **kwargs):
        _load(self, model, qaic_config)

    def compile(self, img_size=None, *, prefill_seq_len=None, ctx_len=None, **options):
        return _compile(self, options)


class _QEFFAutoModelForImageTextToTextSingleQPC:
    def __init__(self, model, qaic_config=None, **kwargs):
        _load(self, model, qaic_config)

    def compile(self, img_size=None, *, prefill_seq_len=None, ctx_len=None, **options):
        return _compile(self, options)
