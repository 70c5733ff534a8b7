import os
import pty
import subprocess
import sys
from contextlib import suppress

from tests.support import Git


def test_a_fetch_shows_its_stages_on_a_terminal(tmp_path):
    upstream = Git.init(tmp_path / "upstream")
    # Git unpacks fewer than 100 objects with no word of progress.
    upstream.commit("Start", {f"{number}.txt": f"{number}\n" for number in range(200)})
    fork = Git.init(tmp_path / "fork")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "portkit", "ci", "fetch", "--url", upstream.path.as_uri()]
    env = {**os.environ, "TERM": "xterm"}
    drawn = b""
    with subprocess.Popen(command, cwd=fork.path, env=env, stdout=terminal, stderr=terminal):
        os.close(terminal)
        with suppress(OSError):  # Linux ends a closed terminal with EIO.
            while data := os.read(screen, 4096):
                drawn += data
    os.close(screen)

    assert b"Receiving objects" in drawn
    assert b"Fetched 1 ref." in drawn
