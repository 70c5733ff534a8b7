"""What a plain port loads, since importing is a large part of its time."""

from tests.support import portkit_process


def test_a_port_without_checks_loads_no_library_that_it_does_not_use(fork):
    port = ("port", "--from", "vendor", "--onto", "main", "--branch", "v2", "--no-check")

    done = portkit_process(*port, cwd=fork.path, env={"PYTHONPROFILEIMPORTTIME": "1"})

    loaded = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert done.code == 0
    assert "portkit.replay.loop" in loaded
    assert loaded & {"git", "jinja2", "portkit_runtime", "tomlkit", "unidiff"} == set()
