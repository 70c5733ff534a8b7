"""Imports point one way, as docs/architecture.md draws them."""

import ast
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]
# A package may import only those after it. The plain modules of `portkit` come last.
LAYERS = [
    "cli",
    "demo",
    "scaffold",
    "ci",
    "trial",
    "report",
    "forecast",
    "modules",
    "port",
    "checks",
    "cleanup",
    "conflicts",
    "history",
    "replay",
    "python",
    "git",
    "diff",
]
# The run time imports these only for a rule, a version range, or a manifest on Python 3.10.
RUNTIME_LIBRARIES = {"ast_grep_py", "packaging", "tomli", "tomllib"}


def nodes(folder):
    for path in sorted((PROJECT / folder).rglob("*.py")):
        if path.name != "__main__.py":
            for node in ast.walk(ast.parse(path.read_bytes())):
                yield path.relative_to(PROJECT), node


def imports(folder):
    for path, node in nodes(folder):
        if isinstance(node, ast.Import):
            yield from ((path, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ((path, [*node.module.split("."), alias.name]) for alias in node.names)


def depth(name):
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


def test_every_package_has_a_layer():
    assert {path.parent.name for path in PROJECT.glob("portkit/*/__init__.py")} == set(LAYERS)


def test_no_package_imports_one_above_it():
    upward = [
        (str(path), ".".join(name))
        for path, name in imports("portkit")
        if name[0] == "portkit" and depth(name[1]) < depth(path.parts[1])
    ]

    assert upward == []


def test_the_run_time_needs_only_the_standard_library():
    used = {name[0] for _, name in imports("runtime")}

    assert used - sys.stdlib_module_names - RUNTIME_LIBRARIES == {"portkit_runtime"}


@pytest.mark.parametrize("library", ["click", "rich"])
def test_only_the_command_line_knows_the_terminal(library):
    assert {path.parts[1] for path, name in imports("portkit") if name[0] == library} == {"cli"}


def test_only_the_command_line_prints_or_exits():
    callers = {
        path.parts[1]
        for path, node in nodes("portkit")
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("print", "sys.exit")
    }

    assert callers == {"cli"}


def test_only_the_git_layer_runs_git():
    runners = {
        path.parts[1]
        for path, node in nodes("portkit")
        if isinstance(node, ast.List) and ast.unparse(node).startswith("['git', ")
    }

    assert runners == {"git"}
