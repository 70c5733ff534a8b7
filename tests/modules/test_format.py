"""`format_1/` is a folder in the first format. It must stay readable: never regenerate it."""

import shutil
from pathlib import Path

import pytest

from tests.modules.helpers import apply, extract, module, refresh, snapshot
from tests.support import numbered

SAMPLE = Path(__file__).with_name("format_1")
TRAILERS = [
    "patches/npu-tune/0001-npu-tune.patch ab1470a03687 on e4aea9569ee5",
    "patches/ruled/patch.toml 0a5aa8ce33fc on e4aea9569ee5",
]


@pytest.fixture
def sampled(git):
    """The history that the sample was made from; its dates, and so its ids, are fixed."""
    git.commit("Start", {"core.py": numbered(), "old.txt": numbered(8), "calls.py": "old(1)\n"})
    git.switch("vendor", "main")
    edits = {"core.py": numbered(line3="line3 = 'é'"), "dos.txt": "a\r\nb", "old.txt": None}
    message = "[NPU] Tune\n\nBefore\n---\nAfter\n"
    git.commit(message, {**edits, "new.txt": numbered(9)}, author="Véndor, A <v@example.com>")
    git.switch("main")
    return git


def test_the_sample_still_applies_and_matches_its_old_trailers(sampled):
    shutil.copytree(SAMPLE, sampled.path / "patches")
    apply(sampled, "ruled")
    assert sampled.tree("out~") == sampled.tree("vendor")
    assert sampled.read("out", "calls.py") == b"new(1)\n"
    assert sampled.read("out", "docs/added.txt") == b"added\n"
    assert module(sampled, "ruled").status == "Submitted [PR 7]"
    form = "--format=%(trailers:key=Portkit-Source,valueonly,separator=)"
    found = sampled("log", "--reverse", form, "main..out").split("\n")
    assert found == [trailer.rpartition(" on ")[0] for trailer in TRAILERS]
    refresh(sampled, "--check")


def test_extract_still_writes_the_same_bytes(sampled):
    extract(sampled, "--tag", "xpu")
    assert snapshot(sampled.path / "patches/npu-tune") == snapshot(SAMPLE / "npu-tune")
