"""The reference says what --help, the settings and the JSON say."""

import dataclasses
import re

import click
import pytest

from portkit.cli.main import COMMANDS, portkit
from portkit.settings import Settings, load_settings
from tests.docs.manual import PAGES, blocks, rows, section

EVERYWHERE = {"--json", "--config"}


def leaves():
    for name in COMMANDS:
        command = portkit.get_command(None, name)
        if isinstance(command, click.Group):
            yield from ((f"{name} {step}", leaf) for step, leaf in command.commands.items())
        else:
            yield name, command


def words(text):
    return set(re.findall(r"`([^`]+)`", text))


def keys(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys, value.values()))
    return set().union(*map(keys, value)) if isinstance(value, list) else set()


def test_every_command_is_listed_with_exactly_its_flags():
    table = rows(section("reference", "## Commands"))
    groups = {first[1:].partition("]")[0]: flags for first, flags in table if first[0] == "["}
    listed = {}
    for first, takes in table:
        if first[0] == "`":
            takes += "".join(flags for name, flags in groups.items() if name in takes)
            listed[first.strip("`")] = set(re.findall(r"--[a-z-]+", takes))

    assert listed == {
        name: {
            flag
            for option in command.params
            for flag in option.opts + option.secondary_opts
            if flag[:2] == "--"
        }
        - EVERYWHERE
        for name, command in leaves()
    }


def test_every_setting_is_listed():
    listed = words("".join(first for first, _ in rows(section("reference", "## Settings"))))

    assert listed == {field.name for field in dataclasses.fields(Settings)} - {"root"}


@pytest.mark.parametrize("page", ["checks", "fewer-conflicts", "reports"])
def test_the_settings_that_a_page_shows_are_valid(page, tmp_path):
    shown = blocks(page, "toml")
    for number, text in enumerate(shown):
        (tmp_path / f"{number}.toml").write_text(text)

    loaded = [load_settings(None, str(path)) for path in tmp_path.iterdir()]

    assert loaded
    assert Settings(root=str(tmp_path)) not in loaded


def test_the_result_has_exactly_the_listed_fields(fork):
    fork.commit("Upstream's device", {"device.py": "NAME = 'gpu'\n"})
    answers = [
        fork.portkit("port", "--from", "vendor", "--onto", "main", "--branch", "v2", "--json")
    ]
    answers.append(fork.portkit("continue", "--json"))
    fork.write({".git/portkit/worktree/device.py": "NAME = undefined\n"})
    answers.append(fork.portkit("continue", "--json"))
    text = section("reference", "### The result")

    found = set().union(*(keys(answer.json) for answer in answers))

    assert [answer.code for answer in answers] == [3, 3, 1]
    assert found <= words(text)
    assert words("".join(first for first, _ in rows(text))) <= found


def test_the_other_commands_have_exactly_the_listed_fields(fork):
    source = "--from vendor --onto main"
    result = set(fork.portkit("scan", *source.split(), "--json").json)
    listed = dict(rows(section("reference", "### Other fields")))
    for line in [
        "init",
        f"extract {source}",
        "list --check",
        "show tune-the-core",
        "export --all --onto main --out outgoing",
        "apply --all --onto main --branch v2",
        "refresh --branch v2",
        "status",
        "undo",
        "new extra",
        "drop extra",
    ]:
        name = line.split()[0]
        answer = fork.portkit(*line.split(), "--json").json
        if f"`{name}`" in listed:
            own = set(answer) - (result if result <= set(answer) else {"format", "status"})
            fields = words(listed[f"`{name}`"]) - set(line.split())
            assert own <= fields <= keys(answer), line


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / (path or PAGES[page].name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            slugs = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in slugs, (path, anchor)
