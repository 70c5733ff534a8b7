import json
import os
import pty
import signal
import subprocess
import sys
import venv

import pytest

from tests.runtime.lab import needs_torch, write
from tests.support import portkit, portkit_process

SHOW = "import up.core; print(up.core.f())"
WAIT = """
import signal, sys, time
seen = []
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(40 + len(seen)))
print("ready", flush=True)
while not seen: time.sleep(0.01)
print("interrupted", flush=True)
time.sleep(60)
"""


@pytest.fixture
def hooked(lab, monkeypatch):
    lab.install("def f(): return 1")
    lab.module("fix", 'replace("up.core:f")(lambda: 2)', 'tags = ["npu"]')
    monkeypatch.setenv("PYTHONPATH", str(lab.site))
    return lab


def run(lab, *command, options=()):
    return portkit("run", "--tag", "npu", "--patches", lab.patches, *options, "--", *command)


def start(lab, **options):
    command = [sys.executable, "-m", "portkit", "run", "fix", "--patches", lab.patches, "--"]
    process = subprocess.Popen(
        [*command, sys.executable, "-c", WAIT], stdout=subprocess.PIPE, **options
    )
    assert process.stdout.readline() == b"ready\n"
    return process


def test_the_exit_code_and_the_arguments_are_the_commands(hooked, capfd):
    script = f"{SHOW}; import sys; print(sys.argv[1:]); sys.exit(7)"
    assert run(hooked, sys.executable, "-c", script, "--json", "--", "a b").code == 7
    assert capfd.readouterr().out == "2\n['--json', '--', 'a b']\n"


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 143), (signal.SIGUSR1, 40)])
def test_signals_are_passed_on(hooked, number, code):
    with start(hooked) as process:
        process.send_signal(number)
        assert process.wait(60) == code


def test_ctrl_c_at_a_terminal_arrives_once(hooked):
    keyboard, terminal = pty.openpty()
    name = os.ttyname(terminal)
    with start(
        hooked, start_new_session=True, preexec_fn=lambda: os.open(name, os.O_RDWR)
    ) as process:
        os.write(keyboard, b"\x03")
        assert process.stdout.readline() == b"interrupted\n"
        process.send_signal(signal.SIGUSR1)
        assert process.wait(60) == 41
    os.close(keyboard)
    os.close(terminal)


def test_json_keeps_the_commands_output_off_stdout(hooked):
    words = ["run", "fix", "--json", "--patches", hooked.patches, "--", sys.executable, "-c", SHOW]
    done = portkit_process(*words)
    assert (done.json["modules"], done.err) == ({"fix": "applied"}, "2\n")


def test_a_run_that_patched_nothing_says_so(hooked):
    assert "fix was never applied" in run(hooked, sys.executable, "-c", "pass").err
    assert "no Python process" in run(hooked, sys.executable, "-S", "-c", "pass").err


def test_the_report_covers_a_worker_that_was_killed(hooked):
    script = """if True:
        import os, up.core
        if not os.fork(): os.kill(os.getpid(), 9)
        os.wait()
    """
    report = hooked.root / "new/report.json"
    assert run(hooked, sys.executable, "-c", script, options=["--report", report]).code == 0
    processes = json.loads(report.read_text())["processes"]
    assert [process["modules"]["fix"]["state"] for process in processes] == ["applied"] * 2


def test_the_report_of_a_killed_process_has_what_its_last_imports_changed(lab, monkeypatch):
    names = [f"part{number}" for number in range(8)]
    lab.install(**dict.fromkeys(names, "def f(): return 1"))
    for name in names:
        lab.module(name, f'replace("up.{name}:f")(lambda: 2)', 'tags = ["npu"]')
    monkeypatch.setenv("PYTHONPATH", str(lab.site))
    script = "import os, up.part1, up.part6; os.kill(os.getpid(), 9)"
    report = lab.root / "report.json"
    run(lab, sys.executable, "-c", script, options=["--report", report])
    (process,) = json.loads(report.read_text())["processes"]
    states = {name: module["state"] for name, module in process["modules"].items()}
    assert states == dict.fromkeys(names, "waiting") | {"part1": "applied", "part6": "applied"}


def test_the_report_of_a_killed_process_has_each_target_of_a_large_module(lab, monkeypatch):
    names = [f"part{number}" for number in range(40)]
    lab.install(**dict.fromkeys(names, "def f(): return 1"))
    hooks = "".join(f'replace("up.{name}:f")(lambda: 2)\n' for name in names)
    lab.module("fix", hooks, 'tags = ["npu"]')
    monkeypatch.setenv("PYTHONPATH", str(lab.site))
    script = "import os, up.part1, up.part6, up.part30; os.kill(os.getpid(), 9)"
    report = lab.root / "report.json"
    run(lab, sys.executable, "-c", script, options=["--report", report])
    (process,) = json.loads(report.read_text())["processes"]
    targets = process["modules"]["fix"]["targets"]
    assert len(targets) == 40
    assert [n for n, target in enumerate(targets) if target["state"] == "applied"] == [1, 6, 30]


def test_an_interpreter_without_portkit_is_reached_and_keeps_its_sitecustomize(hooked, capfd):
    venv.create(hooked.root / "bare", symlinks=True)
    write(hooked.site, {"sitecustomize.py": "print('theirs')"})
    assert run(hooked, hooked.root / "bare/bin/python", "-c", SHOW).code == 0
    assert capfd.readouterr().out == "theirs\n2\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fix", "--", "true"], "add `--patches patches`"),
        (["fix", "--patches", "patches"], "no command"),
        (["--", "true"], "no module is selected"),
        (["fix", "--patches", "nowhere", "--", "true"], "nowhere"),
        (["fix", "--patches", "patches", "--", "no-such-program"], "cannot run"),
        (["fix", "--patches", "patches", "--", ""], "cannot run"),
        (["fix", "--patches", "patches", "--report", "site", "--", "true"], "cannot write"),
    ],
)
def test_bad_usage(hooked, words, message):
    done = portkit("run", *words, cwd=hooked.root)
    assert done.code == 2
    assert message in done.err


@needs_torch
def test_both_ranks_of_a_torchrun_are_patched(hooked):
    train = """
        import torch, torch.distributed as dist, up.core
        dist.init_process_group("gloo")
        total = torch.tensor(up.core.f())
        dist.all_reduce(total)
        assert total == 4
        dist.destroy_process_group()
    """
    write(hooked.root, {"train.py": train})
    report = hooked.root / "report.json"
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *local]
    loopback = ["env", f"GLOO_SOCKET_IFNAME={'lo0' if sys.platform == 'darwin' else 'lo'}"]
    done = run(hooked, *loopback, *torchrun, hooked.root / "train.py", options=["--report", report])
    assert done.code == 0
    processes = json.loads(report.read_text())["processes"]
    states = {process["rank"]: process["modules"]["fix"]["state"] for process in processes}
    assert states == {None: "waiting", 0: "applied", 1: "applied"}
