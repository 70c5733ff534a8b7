"""`--resolve-with`, with shell commands and with wiggle."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import Git, numbered, portkit_process

PORT = ("port", "--from", "vendor", "--onto", "main", "--branch", "v2", "--json", "--no-check")
TAKE_VENDOR = "git checkout -q --theirs util.py"


@pytest.fixture(params=["--no-at-once", "--at-once"])
def mode(request):
    return request.param


def test_the_command_gets_the_brief_and_its_work_is_marked(clash, tmp_path):
    portkit = f"{sys.executable} -m portkit"
    command = (
        f'cp "$PORTKIT_BRIEF" {tmp_path}/brief && {portkit} conflicts --json >{tmp_path}/shown'
        f" && {portkit} take vendor util.py"
    )

    done = clash.portkit(*PORT, "--at-once", "--resolve-with", command)

    assert done.code == 0, done.text
    brief, shown = (json.loads((tmp_path / name).read_text()) for name in ("brief", "shown"))
    assert brief == shown
    assert brief["hunks"][0]["vendor"] == "line2 = 'vendor'\n"
    [resolved] = done.json["commits"][1]["resolved"]
    assert resolved["by"] == "command"
    assert "-line2 = 'upstream'" in resolved["diff"]
    assert "Portkit-Resolved: util.py (command)" in clash("log", "-1", "v2~")
    assert len(clash("worktree", "list").splitlines()) == 1
    assert clash.portkit("resolutions", "list", "--json").json["resolutions"] == []


def test_the_port_goes_on_after_a_stop_that_the_command_settles(clash):
    assert clash.portkit(*PORT, "--resolve-with", TAKE_VENDOR).code == 0
    assert clash.subjects("main..v2") == ["Tune the core", "Vendor retunes", "Add a device"]


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (f"{TAKE_VENDOR}; git commit -qam done; echo sorry; exit 4", "status 4.\n  sorry"),
        (f"{TAKE_VENDOR}; sleep 30", "timed out"),
        ("no-such-resolver", "not installed"),
        ("echo 'x = 1' >>util.py", "markers in util.py"),
        ("true", "settled no file"),
        ("echo 'x = (' >util.py", "util.py fails the soundness"),
        (f"{TAKE_VENDOR}; echo 'x = gone' >>core.py", "core.py fails the soundness"),
        (f"{TAKE_VENDOR}; rm core.py", "missing from the worktree"),
    ],
)
def test_bad_work_is_thrown_away(clash, command, why):
    clash.write({"portkit.toml": f"resolver_timeout = {0.3 if 'sleep' in command else 60}"})
    worktree = Git(clash.portkit(*PORT).json["conflict"]["worktree"])
    untouched = worktree("status", "--porcelain"), worktree("diff")
    clash.portkit("abort")

    done = clash.portkit(*PORT, "--resolve-with", f"touch junk new; git add new; {command}")

    assert done.code == 3
    assert why in done.json["warnings"][0]
    assert (worktree("status", "--porcelain"), worktree("diff")) == untouched


def test_a_dry_run_does_not_run_the_command(clash, tmp_path):
    done = clash.portkit(*PORT, "--dry-run", "--resolve-with", f"touch {tmp_path}/ran")

    assert done.code == 3
    assert not (tmp_path / "ran").exists()


def test_half_done_work_is_not_taken_after_a_kill(clash):
    portkit_process(*PORT, "--resolve-with", f"{TAKE_VENDOR}; kill -9 $PPID", cwd=clash.path)

    assert clash.portkit("continue").code == 3
    assert clash.portkit("status", "--json").json["unresolved"] == ["util.py"]


@pytest.mark.skipif(not shutil.which("wiggle"), reason="wiggle is not installed")
def test_the_manuals_wiggle_setting_settles_what_it_can(tmp_path, mode):
    repo = Git.init(tmp_path / "repo")
    manual = (Path(__file__).parents[2] / "docs/fewer-conflicts.md").read_text()

    def files(size, device, value):
        call = f"x = dict(size={size}, fast=True, device='{device}')"
        return {"a b.py": numbered(line3=call), "hard.py": f"y = {value}\n"}

    repo.commit("Start", files(1, "cuda", 0))
    repo.switch("vendor", "main")
    repo.commit("Use the xpu", files(1, "xpu", 1))
    repo.switch("main")
    repo.commit("Grow", files(2, "cuda", 2))
    repo.write({"portkit.toml": re.search(r"(?s)resolver_command = '''.*?'''", manual)[0]})

    assert repo.portkit(*PORT, mode).json["conflict"]["files"] == ["hard.py"]
    repo.portkit("take", "vendor", "hard.py")
    resolved = repo.portkit("continue", "--json").json["commits"][0]["resolved"]

    assert {item["path"]: item["by"] for item in resolved} == {
        "a b.py": "command",
        "hard.py": "hand",
    }
    assert repo.read("v2", "a b.py").decode() == files(2, "xpu", 1)["a b.py"]
