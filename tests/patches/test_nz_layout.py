import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from portkit_runtime._format.selection import bundled_folder

layout = SimpleNamespace(**runpy.run_path(str(Path(bundled_folder(), "ascend-kv-nz/layout.py"))))


def counting(*shape):
    return torch.arange(torch.Size(shape).numel()).view(shape)


def test_a_tile_holds_sixteen_values_of_every_token():
    order = layout.to_nz(counting(1, 2, 1, 32)).flatten().tolist()
    assert order == [*range(16), *range(32, 48), *range(16, 32), *range(48, 64)]


def test_every_element_is_where_the_formula_says_and_comes_back():
    nd = counting(2, 3, 2, 48)
    nz = layout.to_nz(nd)
    assert nz.shape == (2, 2, 3, 3, 16)
    b, s, h, d = torch.meshgrid(*map(torch.arange, nd.shape), indexing="ij")
    assert torch.equal(nz[b, h, d // 16, s, d % 16], nd)
    assert torch.equal(layout.to_nd(nz), nd)


def test_viewing_is_not_converting():
    nd = counting(2, 4, 1, 32)
    viewed = layout.view_as_nz(nd, heads=1, block_size=4)
    assert viewed.data_ptr() == nd.data_ptr()
    assert viewed.shape == layout.to_nz(nd).shape
    assert not torch.equal(viewed, layout.to_nz(nd))


def test_a_width_that_does_not_tile_is_refused():
    with pytest.raises(ValueError, match="multiple of 16, not 24"):
        layout.to_nz(counting(1, 2, 1, 24))


@settings(max_examples=60)
@given(st.lists(st.integers(-4, 11), unique=True), st.integers(1, 2))
def test_slot_writes_equal_nd_writes_and_skip_padding(slots, heads):
    nd = counting(3, 4, heads, 32)
    nz = layout.to_nz(nd)
    rows = -1 - counting(len(slots), heads, 32)
    layout.write_slots(nz, torch.tensor(slots, dtype=torch.int32), rows)
    for slot, row in zip(slots, rows, strict=True):
        if slot >= 0:
            nd[slot // 4, slot % 4] = row
    assert torch.equal(layout.to_nd(nz), nd)


def test_slot_writes_read_no_value_on_the_host():
    cache = torch.empty(3, 1, 2, 4, 16, device="meta")
    slots = torch.empty(5, dtype=torch.int32, device="meta")
    layout.write_slots(cache, slots, torch.empty(5, 1, 32, device="meta"))
    assert cache._version == 1
