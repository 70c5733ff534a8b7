import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from portkit.codec import encode
from portkit.port import journal
from tests.faults import each_fault, fill_disk, interrupt, kill
from tests.support import Git, numbered

PORT = ("port", "--from", "vendor", "--onto", "main", "--branch", "v2", "--no-check")
RESOLVED = numbered(5, line2="line2 = 'both'")
SAMPLE = Path(__file__).with_name("samples") / "journal-1.json"


def worktree_of(repo):
    return Git(repo.path / ".git/portkit/worktree")


@pytest.mark.parametrize("fault", [kill, fill_disk, interrupt])
def test_a_stopped_port_leaves_the_old_branch_or_the_whole_new_one(fork, fault):
    fork("branch", "v2", "vendor~")
    for _ in each_fault(fork, (*PORT, "--force"), fault):
        if fork.rev("v2") == fork.rev("vendor~"):
            assert fork.portkit(*PORT, "--force").code == 0
        assert fork.subjects("main..v2") == ["Tune the core", "Add a device"]
        assert fork.portkit("undo").code == 0
        assert fork.rev("v2") == fork.rev("vendor~")


def test_a_port_killed_while_opening_a_conflict_can_go_on(clash):
    for _ in each_fault(clash, PORT, kill):
        again = clash.portkit(*PORT)
        if again.code == 2:
            assert "portkit continue" in again.err
            again = clash.portkit("continue")
        assert again.code == 3
        assert worktree_of(clash)("status", "-s") == "UU util.py"


@pytest.mark.parametrize("fault", [kill, fill_disk])
def test_a_stopped_continue_keeps_the_resolution(clash, fault):
    clash.portkit(*PORT)
    worktree_of(clash).write({"util.py": RESOLVED})
    for _ in each_fault(clash, ["continue"], fault):
        landed = clash.has("v2")
        assert clash.portkit("continue").code in ((0, 2) if landed else (0,))
        assert clash.read("v2", "util.py").decode() == RESOLVED
        assert len(clash.subjects("main..v2")) == 3
        assert not worktree_of(clash).path.exists()


def test_a_killed_abort_keeps_the_resolution(clash):
    clash.portkit(*PORT)
    worktree_of(clash).write({"util.py": RESOLVED})
    for _ in each_fault(clash, ["abort"], kill):
        clash.portkit("abort")
        assert clash.portkit(*PORT).code == 0
        assert clash.read("v2", "util.py").decode() == RESOLVED


def test_a_second_port_is_refused_and_ctrl_c_exits_130(fork):
    started = fork.path / "started"
    fork.path.joinpath("portkit.toml").write_text(
        f'[[checks]]\nname = "slow"\ncommand = "echo > {started}; sleep 60"\n'
    )
    command = [sys.executable, "-m", "portkit", *PORT[:-1], "--json"]
    with subprocess.Popen(
        command,
        cwd=fork.path,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as first:
        while not started.exists() and first.poll() is None:
            time.sleep(0.02)
        second = fork.portkit(*PORT)
        first.send_signal(signal.SIGINT)
        answer = json.loads(first.stdout.read())

    assert second.code == 2
    assert "another portkit" in second.err
    assert first.returncode == 130
    assert answer["status"] == "error"
    assert not fork.has("v2")


def test_a_stored_journal_of_format_1_opens_whole(git, repo):
    (git.path / ".git/portkit").mkdir()
    shutil.copy(SAMPLE, git.path / ".git/portkit/operation.json")
    stored = json.loads(SAMPLE.read_text())

    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        if isinstance(old, list):
            return all(holds(*pair) for pair in zip(new, old, strict=True))
        return new == old

    assert holds({"format": 1, **encode(journal.load(repo))}, stored)
    assert "Vendor retunes" in git.portkit("status").out


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("a merge", "plain-merge"),
        ("a merge, with changes of its own in a.py", None),
        ("skipped at a conflict; upstream landed another version as 0123456789", "landed"),
    ],
)
def test_a_journal_of_format_1_gets_its_causes_from_the_reasons(git, repo, reason, cause):
    stored = json.loads(SAMPLE.read_text())
    stored["result"]["commits"][0]["reason"] = reason
    git.write({".git/portkit/operation.json": json.dumps(stored)})

    assert journal.load(repo).result.commits[0].cause == cause


@pytest.mark.parametrize(("reason", "cause"), [("reworded", "landed"), ("a merge", None)])
def test_a_saved_cause_comes_back_whatever_the_reason_says(git, repo, reason, cause):
    git.write({".git/portkit/operation.json": SAMPLE.read_text()})
    operation = journal.load(repo)
    record = operation.result.commits[0]
    record.reason, record.cause = reason, cause

    journal.save(repo, operation)

    assert journal.load(repo).result.commits[0].cause == cause


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"format": 3}', "newer portkit"), ('{"form', "damaged"), ('{"format": 1}', "damaged")],
)
def test_an_unreadable_journal_is_named_and_kept(fork, content, cause):
    fork.write({".git/portkit/operation.json": content})

    done = fork.portkit(*PORT)

    assert done.code == 2
    assert cause in done.err
    assert (fork.path / ".git/portkit/operation.json").read_text() == content
