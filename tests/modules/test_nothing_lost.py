"""Killed, out of disk, interrupted or raced, a command leaves the old state or the new one."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from portkit.modules.folder import updating
from tests.faults import each_fault, fill_disk, interrupt, kill
from tests.modules.helpers import add_module, apply, commit_on, extract, module, run, snapshot


def to_extract(git):
    return ["extract", "--pick", "vendor", "--onto", "main"]


def to_refresh(git):
    run(git, *to_extract(git))
    apply(git)
    commit_on(git, "out", "fixup! Add a device", {"device.py": "NAME = 'fixed'\n"})
    commit_on(git, "out", "Another", {"another.py": "\n"})
    return ["refresh", "--branch", "out"]


def to_drop(git):
    add_module(git, "a")
    add_module(git, "b", 'requires = ["a"]')
    return ["drop", "a", "--force"]


@pytest.mark.parametrize(
    ("prepare", "fault"),
    [(to_extract, kill), (to_refresh, kill), (to_refresh, fill_disk), (to_drop, interrupt)],
)
def test_a_folder_is_changed_wholly_or_not_at_all(fork, prepare, fault):
    arguments, folder = prepare(fork), fork.path / "patches"
    before, seen = snapshot(folder), []
    for _ in each_fault(fork, arguments, fault):
        if fault is kill:
            run(fork, "list")
        seen.append({p: data for p, data in snapshot(folder).items() if p[:8] != ".portkit"})
    after = snapshot(folder)
    assert after != before
    assert before in seen
    assert all(state in (before, after) for state in seen)


def test_a_killed_apply_moves_the_branch_wholly_or_not_at_all(fork):
    extract(fork)
    apply(fork, "add-a-device")
    apply(fork, branch="whole")
    old, whole = fork.rev("out"), fork.tree("whole")
    arguments = ["apply", "--all", "--onto", "main", "--branch", "out", "--force", "--no-check"]
    for _ in each_fault(fork, arguments, kill):
        assert fork.rev("out") == old or fork.tree("out") == whole
        run(fork, *arguments)
        assert fork.tree("out") == whole


def test_a_module_restored_by_hand_after_a_kill_is_kept(fork):
    arguments = to_drop(fork)
    fork("add", "patches")
    before = snapshot(fork.path / "patches")
    for _ in each_fault(fork, arguments, kill):
        if (fork.path / "patches/.portkit-update/plan").exists():
            fork("restore", "patches")
            run(fork, "list")
            assert snapshot(fork.path / "patches") == before


def start(git, *args):
    command = [sys.executable, "-m", "portkit", *args]
    return subprocess.Popen(command, cwd=git.path, stdout=subprocess.DEVNULL)


def test_commands_at_once_take_turns(fork):
    picks = ("vendor", "vendor~")
    running = [start(fork, "extract", "--pick", pick, "--onto", "main") for pick in picks]
    running.append(start(fork, "new", "third"))
    assert [process.wait() for process in running] == [0, 0, 0]
    series = (fork.path / "patches/series").read_text().split()
    assert sorted(series) == ["add-a-device", "third", "tune-the-core"]


@pytest.mark.skipif(not os.path.exists("/proc/locks"), reason="needs Linux's table of locks")
def test_a_waiting_command_survives_the_failure_of_the_one_that_made_the_folder(git):
    with updating(str(git.path / "patches")):
        waiting = start(git, "new", "second")
        while f" {waiting.pid} " not in Path("/proc/locks").read_text():
            assert waiting.poll() is None
            time.sleep(0.05)
    assert waiting.wait() == 0
    assert module(git, "second").summary == "second"
