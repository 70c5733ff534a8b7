from portkit.cli.main import COMMANDS
from tests.support import portkit


def test_the_help_names_every_command_on_one_screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    shown = portkit("--help").out

    assert len(shown.splitlines()) <= 24
    assert max(map(len, shown.splitlines())) <= 80
    assert set(COMMANDS) <= set(shown.split())
    assert "--help-all" in shown


def test_the_long_help_says_what_each_command_does(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    done = portkit("--help-all")

    rows = [tuple(line.split(maxsplit=1)) for line in done.out.splitlines()]
    assert done.code == 0
    assert set(COMMANDS.items()) <= set(rows)
