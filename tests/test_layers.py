"""Imports point one way, as docs/architecture.md draws them."""

import ast
import graphlib
import re
import sys
from functools import cache
from pathlib import Path

import pytest

import portkit_runtime

PROJECT = Path(__file__).parents[1]
# A package may import only those after it. The plain modules of `portkit` come last.
LAYERS = [
    "cli",
    "demo",
    "scaffold",
    "ci",
    "trial",
    "report",
    "bake",
    "forecast",
    "audit",
    "modules",
    "port",
    "checks",
    "cleanup",
    "conflicts",
    "history",
    "replay",
    "python",
    "upstreams",
    "git",
    "diff",
]
RUNTIME_LAYERS = [
    "boot",
    "startup",
    "__init__",
    "_activation",
    "_imports",
    "_objects",
    "_state",
    "_compat",
    "_format",
]
# The run time imports these only for a rule or a manifest.
RUNTIME_LIBRARIES = {"ast_grep_py", "tomli", "tomllib"}


@cache
def sources():
    """The syntax tree of each source file, by its dotted name."""
    return {
        ".".join(path.relative_to(root).with_suffix("").parts): ast.parse(path.read_bytes())
        for root, package in ((PROJECT, "portkit"), (PROJECT / "runtime", "portkit_runtime"))
        for path in sorted((root / package).rglob("*.py"))
        if path.name != "__main__.py"
    }


def within(package):
    return {name: tree for name, tree in sources().items() if name.startswith(f"{package}.")}


def room(name):
    return [*name.split("."), "__init__"][1]


def imports(node, for_types=True):
    """Yield each dotted name that is imported, at the top or inside a function."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, f"a relative import of {node.module}"
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING" and not for_types:
        yield from (name for child in node.orelse for name in imports(child, for_types))
    else:
        yield from (name for c in ast.iter_child_nodes(node) for name in imports(c, for_types))


def imported_files(tree, files, for_types=False):
    """The members of `files` that `tree` imports."""
    for name in imports(tree, for_types):
        parent = name.rpartition(".")[0]
        choices = name, f"{name}.__init__", parent, f"{parent}.__init__"
        yield from [choice for choice in choices if choice in files][:1]


def upward_imports(package, layers, for_types):
    def depth(name):
        return layers.index(room(name)) if room(name) in layers else len(layers)

    files = within(package)
    return [
        (name, other)
        for name, tree in files.items()
        for other in imported_files(tree, files, for_types)
        if depth(other) < depth(name)
    ]


def find_cycle(files):
    graph = {name: set(imported_files(tree, files)) for name, tree in files.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def runs_git(tree):
    """Whether the code starts git: by a command line, GitPython, `run_git` or a `Repo`."""
    if any(name.partition(".")[0] == "git" or name.endswith(".run_git") for name in imports(tree)):
        return True
    starts = r"(^|\.)run_git$|(^|[._])repo\.(run|text)$"
    return any(
        (isinstance(node, ast.Attribute) and re.search(starts, ast.unparse(node)))
        or (isinstance(node, ast.List | ast.Tuple) and re.match(r".'git',", ast.unparse(node)))
        for node in ast.walk(tree)
    )


@cache
def own_names():
    """Every name that portkit's source defines or assigns."""
    names = set()
    for node in (node for tree in sources().values() for node in ast.walk(tree)):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
            names.add(node.attr)
    return names | {"_asdict", "_replace", "_fields", "_field_defaults", "_make", "_exit"}


def foreign_private_names(tree):
    """The underscored names that the code imports, reads or spells, and portkit does not own."""
    names = [name for name in imports(tree) if not name.startswith("portkit")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            names.append(node.attr)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"[\w.]+", str(node.value)):
            names.append(str(node.value))
    parts = {part for name in names for part in name.split(".")}
    private = {part for part in parts if re.match(r"_(?!portkit)[A-Za-z]{2}", part)}
    # `_thread` is documented, and `_test` ends the names of test files.
    return private - own_names() - {"_thread", "_test", *RUNTIME_LAYERS}


def test_every_package_has_a_layer():
    assert {path.parent.name for path in PROJECT.glob("portkit/*/__init__.py")} == set(LAYERS)


def test_every_part_of_the_run_time_has_a_layer():
    assert set(map(room, within("portkit_runtime"))) == set(RUNTIME_LAYERS)


def test_no_package_imports_one_above_it():
    assert upward_imports("portkit", LAYERS, for_types=True) == []


def test_no_part_of_the_run_time_imports_one_above_it():
    assert upward_imports("portkit_runtime", RUNTIME_LAYERS, for_types=False) == []


def test_no_files_import_each_other():
    assert find_cycle(sources()) is None


def test_a_cycle_through_a_lazy_import_is_found():
    files = {"p.a": ast.parse("from p.b import f"), "p.b": ast.parse("def f(): from p import a")}

    assert set(find_cycle(files)) == {"p.a", "p.b"}


def test_the_tool_takes_only_the_format_and_public_names_from_the_run_time():
    used = {
        room(name)
        for tree in within("portkit").values()
        for name in imports(tree)
        if name.startswith("portkit_runtime.")
    }

    assert used - set(portkit_runtime.__all__) == {"_format"}


def test_the_run_time_needs_only_the_standard_library():
    trees = within("portkit_runtime").values()
    used = {name.partition(".")[0] for tree in trees for name in imports(tree)}

    assert used - sys.stdlib_module_names - RUNTIME_LIBRARIES == {"portkit_runtime"}


def test_private_names_of_cpython_and_torch_stand_in_one_file():
    found = {name: foreign_private_names(tree) for name, tree in sources().items()}

    assert found.pop("portkit_runtime._compat") >= {"_initializing", "_getframe", "_dynamo"}
    assert {name: private for name, private in found.items() if private} == {}


@pytest.mark.parametrize("library", ["click", "rich"])
def test_only_the_command_line_knows_the_terminal(library):
    users = {
        room(name)
        for name, tree in within("portkit").items()
        if any(other.partition(".")[0] == library for other in imports(tree))
    }

    assert users == {"cli"}


def test_only_the_command_line_prints_or_exits():
    callers = {
        room(name)
        for name, tree in within("portkit").items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("print", "sys.exit")
    }

    assert callers == {"cli"}


def test_only_the_git_layer_runs_git():
    runners = [name for name, tree in sources().items() if runs_git(tree)]

    assert [name for name in runners if room(name) != "git"] == []


@pytest.mark.parametrize(
    "code",
    [
        "subprocess.run(['git', 'status'])",
        "subprocess.run(('git', *args))",
        "def f(): from portkit.git.process import run_git as call",
        "process.run_git(['init'])",
        "self._repo.run('status')",
        "import git",
    ],
)
def test_each_way_of_running_git_is_noticed(code):
    assert runs_git(ast.parse(code))
