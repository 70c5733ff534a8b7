import json
import shlex
import subprocess
import sys
import time

import pytest

from portkit.process import OUTPUT_LIMIT, run_command

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
PASSING = "def test_it():\n    assert 1 + 1 == 2\n"


@pytest.fixture(autouse=True)
def _quick_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def table(command, extra="", name="tool"):
    return f'[[checks]]\nname = "{name}"\ncommand = {json.dumps(command)}\n{extra}\n'


def test_each_command_gets_a_fresh_checkout_of_the_result(fork):
    first = table("cat device.py && rm device.py", name="first")
    second = table("test -f device.py && git diff --name-only {base} {head}", name="second")
    fork.write({"portkit.toml": first + second})
    before = fork("status", "--porcelain"), fork("worktree", "list")
    *_, first, second = fork.portkit("check", "main..vendor", "--json").json["checks"]
    assert (first["result"], first["output"]) == ("passed", "NAME = 'xpu'")
    assert (second["result"], second["output"]) == ("passed", "core.py\ndevice.py")
    assert (fork("status", "--porcelain"), fork("worktree", "list")) == before


@pytest.mark.parametrize("command", ["printf '<%s>' {files}", ["printf", "<%s>", "{files}"]])
def test_file_names_stay_text(check, command):
    files = {"$(echo x) *": "a\n", "-n": "b\n", "gone": None}
    found = check("tool", {"gone": "x\n"}, files, settings=table(command))
    assert found["output"] == "<$(echo x) *><./-n>"


@pytest.mark.parametrize(
    "command",
    [
        "no-such-tool -x",
        "no-such-tool | cat",
        ["no-such-tool"],
        [sys.executable, "-m", "no_such_tool"],
    ],
)
@pytest.mark.parametrize("required", [False, True])
def test_an_absent_tool_is_unavailable_and_blocks_only_if_required(check, command, required):
    settings = table(command, f"required = {str(required).lower()}")
    found = check("tool", {}, {"a": "a\n"}, settings=settings)
    assert (found["result"], found["exit"]) == ("unavailable", int(required))
    assert "such" in found["reason"]


@pytest.mark.parametrize(
    ("files", "result"),
    [
        ({"test_a.py": "import own\n" + PASSING}, "passed"),
        ({"test_a.py": "import absent_sdk\n", "test_b.py": PASSING}, "unavailable"),
        ({"conftest.py": "import absent_sdk.ops\n", "test_a.py": PASSING}, "unavailable"),
        ({"test_a.py": "import pytest\npytest.importorskip('absent_sdk')\n"}, "unavailable"),
        ({"test_a.py": "import own.removed\n"}, "failed"),
        ({"test_a.py": "import own\n", "src/own/__init__.py": None}, "failed"),
        ({"test_a.py": "import absent_sdk\n", "test_b.py": "def (\n"}, "failed"),
        ({"test_a.py": "def test_it():\n    import absent_sdk\n"}, "failed"),
    ],
)
def test_pytest_that_cannot_run_is_told_from_pytest_that_fails(check, files, result):
    found = check("tool", {"src/own/__init__.py": ""}, files, settings=table(PYTEST))
    assert found["result"] == result, found["output"]


def test_a_pipe_does_not_hide_that_pytest_could_not_run(check):
    settings = table(f"{shlex.join(PYTEST)} | tee log")
    found = check("tool", {}, {"test_a.py": "import absent_sdk\n"}, settings=settings)
    assert found["result"] == "unavailable"


def test_the_time_limit_ends_the_commands_children_too(tmp_path):
    outcome = run_command("sleep 60 & echo $!; wait", str(tmp_path), 0.5)
    assert (outcome.result, outcome.reason) == ("failed", "timed out after 0.5 s")
    for _ in range(100):
        asked = ["ps", "-o", "stat=", "-p", outcome.output.strip()]
        state = subprocess.run(asked, capture_output=True, text=True).stdout.strip()[:1]
        if state in ("", "Z"):
            break
        time.sleep(0.05)
    assert state in ("", "Z")


def test_only_the_end_of_a_flood_is_kept(tmp_path):
    outcome = run_command("yes | head -c 3000000; printf '\\377end'; exit 3", str(tmp_path), 60)
    assert (outcome.reason, outcome.output[-3:]) == ("exited with status 3", "end")
    assert len(outcome.output) <= OUTPUT_LIMIT
