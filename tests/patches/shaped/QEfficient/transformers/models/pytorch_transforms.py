from types import MethodType


def tlm_forward(self, input_ids=None, num_logits_to_keep=None):
    return self.model(input_ids=input_ids)[-num_logits_to_keep:]


class SpDTransform:
    @classmethod
    def apply(cls, model, qaic_config=None, **kwargs):
        wanted = "speculative_model_type" in (qaic_config or {})
        if wanted:
            model.forward = MethodType(tlm_forward, model)
        return model, wanted
