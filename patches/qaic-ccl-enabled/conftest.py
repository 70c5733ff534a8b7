"""Tiny real models, and a stand-in for Qualcomm's compiler."""

import functools
import json
import sys

import pytest


@pytest.fixture
def qeff(monkeypatch):
    torch = pytest.importorskip("torch")
    package = pytest.importorskip("QEfficient")
    monkeypatch.setattr("QEfficient.utils.constants.COMPILER", [sys.executable, "-c", ""])
    # QEfficient pins torch 2.7, where this is the default.
    monkeypatch.setattr(torch.onnx, "export", functools.partial(torch.onnx.export, dynamo=False))
    return package


@pytest.fixture
def load(qeff, tmp_path):
    """`load(kind, **qaic_config)` saves and loads a model with random weights."""
    import transformers

    sizes = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    text = {**sizes, "vocab_size": 64, "attn_implementation": "eager"}
    folder = str(tmp_path / "weights")

    def load(kind="text", **qaic_config):
        config = transformers.LlamaConfig(**text)
        if kind == "text":
            transformers.LlamaForCausalLM(config).save_pretrained(folder)
            return qeff.QEFFAutoModelForCausalLM.from_pretrained(
                folder, qaic_config=qaic_config or None
            )
        vision = transformers.CLIPVisionConfig(**sizes, image_size=336, patch_size=14)
        config = transformers.LlavaConfig(vision, config, image_token_index=63)
        transformers.LlavaForConditionalGeneration(config).save_pretrained(folder)
        return qeff.QEFFAutoModelForImageTextToText.from_pretrained(
            folder, kv_offload=kind == "dual", qaic_config=qaic_config or None
        )

    return load


@pytest.fixture
def compiled(tmp_path):
    """`compiled(model, **options)` gives each (seq_len, length) that the compiler was asked for."""

    def compiled(model, **options):
        onnx = tmp_path / "model.onnx"
        onnx.touch()
        parts = ["vision_", "lang_"] if hasattr(model, "lang_model") else [""]
        paths = {f"{part}onnx_path": str(onnx) for part in parts}
        model.compile(compile_dir=str(tmp_path), **paths, **options)
        built = getattr(model, "lang_model", model).qpc_path.parent
        found = json.loads((built / "specializations.json").read_text())["specializations"]
        return [(int(one["seq_len"]), int(one.get("comp_ctx_lengths", 0))) for one in found]

    return compiled
