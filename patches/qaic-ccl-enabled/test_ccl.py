"""What the pull request promises. These pass on its result too."""

import pytest

KINDS = ["text", "single", "dual"]
LISTS = {"comp_ctx_lengths_prefill": [256, 512, 4096], "comp_ctx_lengths_decode": [512, 1024]}


@pytest.mark.parametrize("kind", KINDS)
def test_the_flag_is_read_at_load(load, kind):
    assert load(kind, ccl_enabled=True).ccl_enabled is True
    assert load(kind).ccl_enabled is False


@pytest.mark.parametrize("flag", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_each_normalised_length_is_a_specialisation(load, compiled, kind, flag):
    found = compiled(load(kind, ccl_enabled=flag), ctx_len=1024, prefill_seq_len=128, **LISTS)
    assert found == [(128, 256), (128, 511), (128, 1023), (1, 512), (1, 1024)]


def test_the_defaults_of_compile_apply(load, compiled):
    assert compiled(load(ccl_enabled=True), **LISTS) == [(32, 127), (1, 128)]


def test_lists_may_be_literals(load, compiled):
    literals = {name: str(value) for name, value in LISTS.items()}
    assert compiled(load(), **literals) == [(32, 127), (1, 128)]


def test_a_missing_list_warns_and_compiles_without(load, compiled, caplog):
    assert compiled(load(ccl_enabled=True), comp_ctx_lengths_decode=[64]) == [(32, 0), (1, 0)]
    assert "comp_ctx_lengths_prefill" in caplog.text


@pytest.mark.parametrize("config", [{}, {"speculative_model_type": "target"}])
def test_the_exported_graph_takes_the_lengths(load, compiled, tmp_path, config):
    import onnx

    model = load(ccl_enabled=True, **config)
    compiled(model, **LISTS, num_speculative_tokens=2 if config else None)
    graph = onnx.load(model.export(str(tmp_path / "export"))).graph
    inputs = {one.name: one.type.tensor_type.shape.dim for one in graph.input}
    assert [dim.dim_param for dim in inputs["comp_ctx_lengths"]] == ["comp_ctx_lengths"]
    assert any("comp_ctx_lengths" in node.input for node in graph.node)
