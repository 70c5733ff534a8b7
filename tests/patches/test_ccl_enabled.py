import importlib
import inspect
import runpy
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from portkit_runtime import PatchError, activate, activated, status
from portkit_runtime._format.selection import bundled_folder

NAME = "qaic-ccl-enabled"
CLASSES = [
    "QEFFAutoModelForCausalLM",
    "_QEffAutoModelForImageTextToTextDualQPC",
    "_QEFFAutoModelForImageTextToTextSingleQPC",
]
normalise = runpy.run_path(str(Path(bundled_folder(), NAME, "lengths.py")))["normalise"]


@pytest.fixture
def unpatched(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent / "shaped")
    yield importlib.import_module("QEfficient.transformers.models.modeling_auto")
    for name in [name for name in sys.modules if name.startswith("QEfficient")]:
        del sys.modules[name]


@pytest.fixture
def auto(unpatched):
    with activated(NAME):
        yield unpatched


def lists(prefill, decode):
    return {"comp_ctx_lengths_prefill": prefill, "comp_ctx_lengths_decode": decode}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (([256, 512, 1024], [512, 1024], 1024, 128), ([256, 511, 1023], [512, 1024])),
        (([256, 2048, 4096], [2048], 1024, 128), ([256, 1023], [1024])),
        (([511, 512], [512], 1024, 128), ([510, 511], [512])),
        (([256, 512], [512, 1024], 1024, 1), ([256, 512, 1024], [256, 512, 1024])),
        (([256, 2048], [4096], 1024, 1), ([256, 1024, 1024], [256, 1024, 1024])),
        (([0, -5, 8], [0, -3], 16, 32), ([8], [-3, 0])),
        (([], [], 1024, 128), ([], [])),
    ],
)
@pytest.mark.parametrize("name", CLASSES)
def test_compile_normalises_the_lists_and_keeps_them_from_the_compiler(
    auto, name, arguments, expected
):
    prefill, decode, ctx_len, prefill_seq_len = arguments
    model = getattr(auto, name)(None)
    found = model.compile(
        **lists(prefill, decode), ctx_len=ctx_len, prefill_seq_len=prefill_seq_len, mos=1
    )
    assert found == (*expected, {"mos": 1})


def test_the_flag_is_found_wherever_it_is_passed_and_left_in_place(auto):
    config = {"ccl_enabled": True}
    text, dual, single = (getattr(auto, name) for name in CLASSES)
    assert text(None, qaic_config=config).ccl_enabled
    assert dual(None, False, config).ccl_enabled
    assert single(None, config).ccl_enabled
    assert text(None).ccl_enabled is False
    assert config == {"ccl_enabled": True}


@pytest.mark.parametrize("flag", [True, False])
def test_literals_and_the_defaults_of_compile(auto, flag):
    model = auto.QEFFAutoModelForCausalLM(None, qaic_config={"ccl_enabled": flag})
    assert model.compile(**lists(" [64, 999]", "(999,)")) == ([64, 127], [128], {})


@pytest.mark.parametrize("value", ["[1,", "exit()", "512", "{[]}", "", 512, [1.5], [True], ["1"]])
def test_anything_but_a_list_of_integers_is_refused(auto, value):
    with pytest.raises(ValueError, match="`comp_ctx_lengths_decode` must be a list of integers"):
        auto.QEFFAutoModelForCausalLM(None).compile(**lists([1], value))


def test_a_multimodal_model_needs_ctx_len(auto):
    with pytest.raises(TypeError, match="ctx_len"):
        auto._QEffAutoModelForImageTextToTextDualQPC(None).compile(**lists([1], [2]))


@pytest.mark.parametrize(("flag", "given"), [(True, {}), (False, lists([8], None))])
def test_a_missing_list_warns_and_turns_ccl_off(auto, caplog, flag, given):
    model = auto.QEFFAutoModelForCausalLM(None, qaic_config={"ccl_enabled": flag})
    model.compile(**lists([8], [16]))
    assert not caplog.text
    assert model.compile(**given) == (None, None, {})
    assert "Compiling without CCL" in caplog.text


def test_lists_given_at_load_still_work(auto):
    model = auto.QEFFAutoModelForCausalLM(None, qaic_config=lists([8], [16]))
    assert model.compile() == ([8], [16], {})


def test_a_target_model_hands_the_lengths_to_its_decoder(auto):
    class Decoder(torch.nn.Module):
        def forward(self, input_ids, comp_ctx_lengths=None):
            return [input_ids, comp_ctx_lengths]

    target = torch.nn.ModuleDict({"model": Decoder()})
    auto.QEFFAutoModelForCausalLM(target, qaic_config={"speculative_model_type": "target"})
    assert list(inspect.signature(target.forward).parameters)[-1] == "comp_ctx_lengths"
    assert target("ids", 2, "lengths") == ["ids", "lengths"]
    assert target("ids", comp_ctx_lengths="lengths", num_logits_to_keep=1) == ["lengths"]
    assert target("ids", 2) == ["ids", None]


def test_a_qefficient_without_ccl_is_refused(unpatched):
    del unpatched.process_ccl_specializations
    with pytest.raises(PatchError, match="no compute context lengths"):
        activate(NAME)


def test_it_stands_down_where_the_change_has_landed(unpatched):
    transforms = sys.modules["QEfficient.transformers.models.pytorch_transforms"]
    transforms.tlm_forward = lambda self, comp_ctx_lengths: None
    unpatched.QEFFAutoModelForCausalLM.compile = lambda self, comp_ctx_lengths_prefill: None
    with activated(NAME):
        assert status()[NAME]["state"] == "already upstream"


@pytest.mark.real
def test_normalising_agrees_with_upstream(clone):
    upstream = {}
    source = "QEfficient/utils/check_ccl_specializations.py"
    exec(clone("efficient-transformers").read("06f9f0830850", source), upstream)
    some = st.none() | st.lists(st.integers(-3, 20))

    @settings(max_examples=3000)
    @given(st.tuples(some, some, st.integers(0, 20), st.sampled_from([None, 1, 32])))
    def agree(arguments):
        assert normalise(*arguments) == upstream["process_ccl_specializations"](*arguments)

    agree()
