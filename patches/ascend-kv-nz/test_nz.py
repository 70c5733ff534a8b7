"""What the pull request promises."""

import pytest

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("nz", [False, True])
def test_decoding_from_the_cache_equals_attention_without_one(layer, nz):
    expected = layer().prefill(10)
    torch.testing.assert_close(layer(enable_kv_nz=nz).generate(), expected)


def test_both_writers_store_nz_order(layer):
    plain = layer(rope=32)
    plain.generate()
    switched = layer(rope=32, enable_kv_nz=True)
    switched.generate()
    for nd, nz in zip(plain.cache, switched.cache, strict=True):
        assert not torch.allclose(nd, nz)
        torch.testing.assert_close(nz.view(4, 2, 4, 16), nd.view(4, 4, 2, 16).transpose(1, 2))
