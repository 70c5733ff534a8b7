"""`portkit bisect`, and the advice that leads to it."""

import shlex

import pytest


@pytest.fixture
def stack(git):
    """Modules `add-1` to `add-5`, each of which adds the file of its number."""
    git.commit("Start", {"0": "upstream\n"})
    git.switch("vendor", "main")
    for number in range(1, 6):
        git.commit(f"Add {number}", {str(number): f"vendor {number}\n"})
    git.switch("main")
    assert git.portkit("extract", "--from", "vendor", "--onto", "main").code == 0
    return git


def bisect(git, *command):
    return git.portkit("bisect", "--all", "--onto", "main", "--json", "--", *command)


@pytest.mark.parametrize("number", [1, 3, 5])
def test_the_first_failing_module_is_named(stack, number):
    done = bisect(stack, "test", "!", "-e", number)
    assert (done.code, done.json["module"]) == (1, f"add-{number}")


def test_a_failure_of_upstream_alone_is_said(stack):
    done = stack.portkit("bisect", "--all", "--onto", "main", "--", "false")
    assert done.code == 1
    assert "already fails on upstream alone" in done.out


def test_each_run_has_a_fresh_checkout_and_nothing_moves(stack):
    before = stack("for-each-ref"), stack("status", "--porcelain")
    done = bisect(stack, "mkdir", "made")
    assert (done.code, done.json["module"], done.json["upstream_fails"]) == (0, None, False)
    assert (stack("for-each-ref"), stack("status", "--porcelain")) == before


def test_a_command_that_cannot_run_blames_nothing(stack):
    done = bisect(stack, "no-such-program")
    assert done.code == 2
    assert "not installed" in done.text


def test_a_conflict_runs_nothing(stack):
    stack.commit("Clash", {"2": "upstream\n"})
    done = bisect(stack, "true")
    assert (done.code, done.json["conflict"]["module"], done.json["module"]) == (3, "add-2", None)


def test_a_failed_check_gives_the_command_that_finds_the_module(stack):
    stack.write({"portkit.toml": '[[checks]]\nname = "own"\ncommand = "test ! -e 4"'})
    done = stack.portkit("apply", "--all", "--onto", "main", "--dry-run", "--json")
    advice = done.json["checks"][-1]["reason"].partition("run: portkit ")[2]
    assert "add-4 is the first module" in stack.portkit(*shlex.split(advice)).out


def test_the_advice_keeps_the_time_limit_that_the_check_ran_into(stack):
    own = '[[checks]]\nname = "own"\ncommand = "test ! -e 5 || sleep 9"\ntimeout = 0.5'
    stack.write({"portkit.toml": own})
    done = stack.portkit("apply", "--all", "--onto", "main", "--dry-run", "--json")
    assert "--timeout 0.5 " in done.json["checks"][-1]["reason"]
