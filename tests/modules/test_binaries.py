"""Binary files in modules: stored as git's deltas, and read back everywhere."""

import base64
import random
import shutil
import zipfile

import pytest

from portkit.modules.patch_file import render_mail
from portkit_runtime._format.base85 import decode_lines, encode_lines
from portkit_runtime._format.binary import Binary
from portkit_runtime._format.diff import FileDiff, has_id
from portkit_runtime._format.errors import Misfit
from portkit_runtime._format.mail import parse_patch
from portkit_runtime._format.source_change import apply_diff
from tests.modules.helpers import apply, commit_on, extract, refresh, run, snapshot, upstream_clone
from tests.support import Git
from tests.wheel_support import build_wheel

PATH = "engine/weights.bin"
OLD = b"\0" + random.Random(1).randbytes(200_000)
NEW = OLD[:70_000] + b"ab" + OLD[70_002:]
OTHER = OLD[:-2] + b"xy"


def fork_of(git, old=OLD, new=NEW):
    """Extract the module `tune`, and return its patch."""
    git.commit("Start", {PATH: old, "engine/__init__.py": ""})
    git("branch", "vendor")
    commit_on(git, "vendor", "Tune", {PATH: new})
    extract(git)
    return git.path / "patches/tune/0001-tune.patch"


def stored(patch):
    return parse_patch(patch.read_bytes(), patch.name)[0].files[0].binary


def store_whole(patch):
    """Rewrite the patch as earlier versions wrote it."""
    (mail,) = parse_patch(patch.read_bytes(), patch.name)
    patch.write_bytes(
        render_mail(mail._replace(files=[mail.files[0]._replace(binary=Binary(NEW))]))
    )


def forget_base(git):
    manifest = git.path / "patches/tune/patch.toml"
    manifest.write_text(manifest.read_text().replace(git.rev("vendor~"), "1" * 40))


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_a_small_edit_is_stored_as_the_delta_that_git_writes(tmp_path, hash_name):
    git = Git.init(tmp_path / "repo", f"--object-format={hash_name}")
    git("config", "core.bigFileThreshold", "1")
    git("config", "pack.window", "0")
    git("config", "pack.packSizeLimit", "1m")
    patch = fork_of(git)
    assert patch.stat().st_size < 1000
    by_git = git.run("diff", "--binary", "main", "vendor").stdout
    assert stored(patch) == parse_patch(by_git, "git")[0].files[0].binary


@pytest.mark.parametrize(
    ("old", "new"),
    [(OLD, OLD[::-1]), (OLD, b""), (b"", OLD), (b"\0a", b"\0b"), (OLD + bytes(99), bytes(99))],
    ids=["unlike", "emptied", "filled", "tiny", "packs better whole"],
)
def test_a_file_is_stored_whole_unless_a_delta_is_smaller(git, old, new):
    assert stored(fork_of(git, old, new)) == Binary(new)


@pytest.mark.parametrize("has_base", [True, False])
def test_a_delta_applies_in_a_clone_without_the_new_file(git, tmp_path, has_base):
    fork_of(git)
    if not has_base:
        forget_base(git)
    clone = upstream_clone(git, tmp_path)
    apply(clone)
    assert clone.read("out", PATH) == NEW


@pytest.mark.parametrize("has_base", [True, False])
def test_a_delta_conflicts_with_another_file_of_the_same_size(git, has_base):
    fork_of(git)
    if not has_base:
        forget_base(git)
    git.commit("Retrain", {PATH: OTHER})
    apply(git, code=3)
    run(git, "take", "vendor", PATH)
    run(git, "continue")
    assert git.read("out", PATH) == NEW


def test_git_am_takes_an_exported_delta(git, tmp_path):
    fork_of(git)
    run(git, "export", "--all", "--onto", "main", "--out", tmp_path / "mails")
    (mail,) = (tmp_path / "mails").glob("*.patch")
    assert stored(mail).is_delta
    clone = upstream_clone(git, tmp_path)
    clone("am", mail)
    assert clone.read("HEAD", PATH) == NEW


@pytest.mark.parametrize("installed", [OLD, OTHER], ids=["fits", "differs"])
def test_bake_applies_a_delta_only_to_its_own_file(git, tmp_path, installed):
    fork_of(git)
    manifest = git.path / "patches/tune/patch.toml"
    manifest.write_text(manifest.read_text() + 'package = "engine"\n')
    files = {"engine/__init__.py": "", PATH: installed}
    wheel = build_wheel(tmp_path, files)
    baked = git.portkit("bake", "tune", "--onto", wheel, "--out", tmp_path / "dist")
    assert (baked.code == 0) == (installed == OLD), baked.text
    if installed == OLD:
        with zipfile.ZipFile(next((tmp_path / "dist").iterdir())) as archive:
            assert archive.read(PATH) == NEW


def test_a_patch_that_holds_the_whole_file_is_not_stale_and_keeps_its_bytes(git):
    patch = fork_of(git)
    shutil.copytree(git.path / "patches", git.path / "before")
    store_whole(patch)
    before = snapshot(git.path / "patches")
    assert run(git, "diff", "before", "patches", "--json").json["modules"][0]["change"] == "same"
    extract(git)
    apply(git)
    refresh(git, "--check")
    refresh(git)
    assert snapshot(git.path / "patches") == before
    git.switch("out")
    git.commit("fixup! Tune", {"engine/__init__.py": "TUNED = True\n"})
    git.switch("main")
    assert "its edits differ in engine/__init__.py\n" in refresh(git).text


def test_refresh_writes_a_new_delta_and_diff_shows_it(git):
    patch = fork_of(git)
    shutil.copytree(git.path / "patches", git.path / "before")
    apply(git)
    commit_on(git, "out", "fixup! Tune", {PATH: OTHER})
    refresh(git)
    assert stored(patch).is_delta
    shown = run(git, "diff", "before", "patches").out
    assert f"binary, 200,001 bytes, checksum {git.rev(f'out:{PATH}')[:6]}" in shown
    apply(git, branch="again")
    assert git.read("again", PATH) == OTHER


@pytest.mark.parametrize(
    "delta",
    [
        b"\x04\x02\x90\x02\x00",
        b"\x04\x02\x91\x03\x02\x01b",
        b"\x04\x02\x90\x02\x91",
        b"\x04\x02\x03ab",
        b"\x04\x02\x90\x03",
        b"\x04\x02\x90\x01",
        b"\x05\x02\x90\x02",
        b"",
    ],
    ids=["code 0", "past the end", "cut copy", "cut text", "long", "short", "old size", "empty"],
)
def test_a_delta_that_git_refuses_is_a_misfit(delta):
    old_id = "85df507"
    assert has_id(b"abcd", old_id)
    diff = FileDiff("a", "a", old_id=old_id)
    assert apply_diff(diff._replace(binary=Binary(b"\x04\x02\x90\x02", True)), b"abcd") == b"ab"
    with pytest.raises(Misfit):
        apply_diff(diff._replace(binary=Binary(delta, True)), b"abcd")


def test_a_delta_must_give_the_file_that_its_patch_names(git):
    (diff,) = parse_patch(fork_of(git).read_bytes(), "")[0].files
    altered = Binary(diff.binary.data.replace(b"ab", b"ba"), is_delta=True)
    with pytest.raises(Misfit, match="does not give the file"):
        apply_diff(diff._replace(binary=altered), OLD)


@pytest.mark.parametrize("size", [1, 3, 4, 5, 51, 52, 53, 104, 53_247, 53_248, 53_249, 110_000])
def test_base85_agrees_with_the_standard_library(size):
    words = [b"\xff" * 4, bytes(4), *((85**n - 1).to_bytes(4, "big") for n in (1, 2, 3, 4))]
    data = (b"".join(words) + OLD)[:size]
    lines = b"".join(encode_lines(data)).splitlines(keepends=True)
    expected = [base64.b85encode(data[at : at + 52], pad=True) for at in range(0, size, 52)]
    assert [line[1:-1] for line in lines] == expected
    assert b"".join(decode_lines(lines)) == data


@pytest.mark.parametrize("line", [b"D|NsC1\n", b"D0000\n", b"D0000,\n", b"100000\n"])
def test_damaged_base85_is_refused(line):
    with pytest.raises(ValueError, match=r"base 85|32 bits|not found"):
        list(decode_lines([line]))
