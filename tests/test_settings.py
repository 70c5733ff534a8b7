import codecs
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portkit.errors import PortkitError
from portkit.settings import load_settings
from portkit_runtime import PatchError

CLEAN = """\
upstream = ["main", "v*"]
patches = "correctifs/été"

[[checks]]
name = "tests"
command = ["pytest", "-q"]
timeout = 90

[[waivers]]
reason = '''the launcher
injects it'''
"""


def load(folder, content, name="portkit.toml"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return replace(load_settings(str(folder)), root="")


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n"),
        "# réglages\n\n\n" + CLEAN.replace("90", "90  # seconds").rstrip(),
    ],
)
def test_settings_read_the_same_however_they_were_saved(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, CLEAN)


def test_pyproject_holds_the_same_settings(tmp_path):
    shared = "[project]\nname = 'x'\n[tool.portkit]\n" + CLEAN.replace("[[", "[[tool.portkit.")

    assert load(tmp_path, shared, "pyproject.toml") == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (CLEAN.encode("latin-1"), "line 2 is not UTF-8"),
        ("upstrem = []", "did you mean 'upstream'"),
        ('upstream = "main"', "upstream must be a list"),
        ("[[checks]]\nname = 'x'", "checks[0].command is missing"),
        ("[[checks]]\nname = 'x'\ncommand = 'y'\ntimeout = nan", "timeout"),
        ("x = " + "[" * 5000, "nested more than"),
        ("#" * (2 << 20), "larger than the limit"),
    ],
    ids=range(8),
)
def test_bad_settings_name_the_file_and_the_cause(fork, saved, cause):
    fork.write({"portkit.toml": saved})

    done = fork.portkit("scan", "--from", "vendor", "--onto", "main")

    assert done.code == 2
    assert "portkit.toml" in done.err
    assert cause in done.err


PIECES = st.sampled_from(
    [b"[", b"]", b"=", b'"', b"\n", b"{}", b"1", b"true", b"\xff", b"\\", b"."]
)


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 20), PIECES), max_size=3))
def test_damaged_settings_load_or_are_refused(tmp_path, edits):
    content = CLEAN.encode()
    for start, length, piece in edits:
        content = content[:start] + piece + content[start + length :]
    try:
        outcome = all(isinstance(ref, str) for ref in load(tmp_path, content).upstream)
    except (PortkitError, PatchError) as error:
        outcome = "portkit.toml" in error.message and bool(error.hint)

    assert outcome


@pytest.mark.parametrize(
    "saved", ['[tool]\nportkit = { skip_checks = ["diff"] }', 'tool.portkit.skip_checks = ["diff"]']
)
def test_init_does_not_hide_settings_in_pyproject(fork, saved):
    fork.write({"pyproject.toml": saved})

    assert fork.portkit("init").code == 0
    assert load_settings(str(fork.path)).skip_checks == ["diff"]


def test_init_takes_no_comment_for_settings(fork):
    fork.write({"pyproject.toml": "# [tool.portkit] may go here\n"})

    assert "portkit.toml" in fork.portkit("init", "--json").json["written"]


def test_settings_in_a_utf_16_pyproject_are_refused_not_ignored(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.portkit]\npatches = 'p'\n", "utf-16")

    with pytest.raises(PatchError, match="UTF-8"):
        load_settings(str(tmp_path))
