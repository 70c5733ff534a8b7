"""Reading text and TOML files."""

import pytest

from portkit_runtime import PatchError
from portkit_runtime._format.files import read_text, read_toml


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "latin-1"])
def test_another_encoding_is_refused_with_the_way_out(tmp_path, encoding):
    (tmp_path / "series").write_text("café\n", encoding)
    with pytest.raises(PatchError, match="line 1 is not UTF-8") as refusal:
        read_text(tmp_path / "series")
    assert refusal.value.hint == "Save it as UTF-8."


@pytest.mark.parametrize("part", ["a.", '"a\\"b" . ', "'a'.\t"])
@pytest.mark.parametrize("form", ["%sz = 1", "[%sz]", "x = {%sz = 1}"])
def test_a_huge_dotted_key_is_refused(tmp_path, part, form):
    (tmp_path / "a.toml").write_text(form % (part * 5000))
    with pytest.raises(PatchError, match="more than 64 parts"):
        read_toml(tmp_path / "a.toml")


def test_many_dots_outside_a_key_are_read(tmp_path):
    names = [f"{number}.patch" for number in range(2000)]
    (tmp_path / "a.toml").write_text(f"patches = {names}")
    assert read_toml(tmp_path / "a.toml") == {"patches": names}
