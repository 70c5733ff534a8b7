"""What portkit 0.1.0 wrote on users' disks keeps working.

The samples in `0.1.0/` come from that release's command line. They are never regenerated: when a
test here fails, the code has to change. These tests use only the command line and public names.

Files are kept in JSON as lists of lines, so no checkout or editor alters their bytes.
`history.json` is a `git fast-export` stream, and `@REPO@` stands for the repository's path.

    main     the fork's base
    next     upstream, whose edit to engine/core.py conflicts with "Tune the core"
    vendor   the fork
    xpu      what the release's `apply --all --onto main` built
"""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import portkit_runtime
from tests.support import Git, numbered

SAMPLES = Path(__file__).with_name("0.1.0")
DATE = "1700001000 +0000"
BOTH = numbered(8, line3="line3 = 'both'")
PORT = ("port", "--from", "vendor", "--onto", "next", "--branch", "v2")
FORECAST = ("forecast", "--all", "--onto", "main", "--onto", "next")
MODULES = ["add-the-logo", "tune-the-core", "move-the-notes", "ruled", "bare", "hooked"]


def sample(name, root=""):
    return json.loads((SAMPLES / name).read_text("utf-8").replace("@REPO@", str(root)))


def unpack(repo, files):
    repo.write({path: "".join(lines) for path, lines in files.items()})


def restore_stop(repo, command):
    """Put back the journal, pin and worktree of a stopped `command`; return the worktree."""
    stop = sample(f"stopped-{command}.json", repo.path)
    unpack(repo, stop["files"])
    (repo.path / ".git/worktrees/portkit-conflict/refs").mkdir(exist_ok=True)
    repo("update-ref", "refs/portkit/pin", stop["pin"])
    repo("branch", "v2", "main")  # What the stopped command was replacing.
    worktree = Git(repo.path / ".git/portkit/worktree")
    worktree("update-index", "--index-info", input="".join(stop["index"]))
    return worktree


def commits(repo, span):
    """Each commit's tree, author and exact message."""
    return repo("log", "--reverse", "-z", "--format=%T %an <%ae> %at%n%B", span).split("\0")[:-1]


def without_base(texts):
    """The release ended a trailer with the base, which a header of the commit now holds."""
    return [re.sub(r"(?m)^(Portkit-Source: .*) on [0-9a-f]{12}$", r"\1", text) for text in texts]


def keys(value, prefix=""):
    """The path of every key in a JSON document."""
    if isinstance(value, list):
        return {key for item in value for key in keys(item, f"{prefix}[]")}
    found = set()
    if isinstance(value, dict):
        for name, item in value.items():
            found |= {f"{prefix}.{name}", *keys(item, f"{prefix}.{name}")}
    return found


def own_report(repo, case):
    """What `everything.md.j2` gives for one of four kinds of result."""
    shutil.copy(SAMPLES / "everything.md.j2", repo.path / "report.md.j2")
    settings = repo.path / "portkit.toml"
    settings.write_text('template = "report.md.j2"\n' + settings.read_text())
    if case == "ported":
        unpack(repo, sample("resolutions.json")["local"])
    command, code = {
        "ported": (PORT, 1),
        "conflict": (PORT, 3),
        "modules": (("apply", "--all", "--onto", "next", "--dry-run"), 3),
        "checked": (("check", "main..xpu"), 1),
    }[case]
    done = repo.portkit(*command, "--report", "own.md")
    assert done.code == code, done.text
    return (repo.path / "own.md").read_text("utf-8").splitlines()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    repo = Git.init(tmp_path_factory.mktemp("released"))
    repo("fast-import", "--quiet", input="".join(sample("history.json")))
    repo("reset", "-q", "--hard")
    unpack(repo, sample("checkout.json"))
    return repo


@pytest.fixture
def released(original, tmp_path, monkeypatch):
    """The repository on `main`, with its patches, groups and settings, at a fixed time."""
    monkeypatch.setenv("GIT_AUTHOR_DATE", DATE)
    monkeypatch.setenv("GIT_COMMITTER_DATE", DATE)
    return Git(shutil.copytree(original.path, tmp_path.resolve() / "repo"))


def test_refresh_finds_that_the_old_branch_matches_its_modules(released):
    done = released.portkit("refresh", "--branch", "xpu", "--check", "--json")
    assert (done.code, done.json["warnings"]) == (0, [])
    states = {module["name"]: module["state"] for module in done.json["modules"]}
    assert states == dict.fromkeys(MODULES[:-1], "unchanged")


def test_apply_rebuilds_the_old_branch_with_the_same_trees_and_trailers(released):
    done = released.portkit("apply", "--all", "--onto", "main", "--branch", "again", "--no-check")
    assert done.code == 0, done.text
    assert commits(released, "main..again") == without_base(commits(released, "main..xpu"))
    assert released.read("again", "logo.bin") == b"\0\1logo\0"
    assert released.read("again", "run.bat") == b"@echo off\r\necho xpu\r\n"
    assert released.read("again", "docs/xpu.txt") == released.read("main", "docs/notes.txt")
    logo, _, notes, *_ = commits(released, "main..again")
    assert "Zoë Müller 李 <zoe@example.com>" in logo
    assert "Written on Windows.\r\nA bare\rreturn." in notes


def test_apply_onto_the_old_branch_finds_nothing_missing_or_changed(released):
    done = released.portkit("apply", "--all", "--onto", "xpu", "--dry-run", "--no-check", "--json")
    assert (done.code, done.json["head"], done.json["warnings"]) == (0, released.rev("xpu"), [])


def test_extracting_again_keeps_the_old_modules(released):
    done = released.portkit(
        "extract", "--from", "vendor", "--onto", "main", "--tag", "xpu", "--json"
    )
    states = {module["name"]: module["state"] for module in done.json["modules"]}
    assert states == dict.fromkeys(MODULES[:3], "unchanged")


def test_an_old_group_file_sorts_the_fork_into_the_same_modules(released):
    fork = ("--from", "vendor", "--onto", "main")
    done = released.portkit("extract", *fork, "--group", "groups.toml", "--patches", "grouped")
    assert done.code == 0, done.text
    listed = released.portkit("list", "--patches", "grouped", "--json").json["modules"]
    assert [(module["name"], module["summary"], module["tags"]) for module in listed] == [
        ("core", "Tune the engine", ["fast"]),
        ("assets", "Ship the assets", ["docs"]),
    ]
    build = ("--onto", "main", "--branch", "grouped", "--no-check")
    assert released.portkit("apply", "--all", "--patches", "grouped", *build).code == 0
    assert released.tree("grouped") == released.tree("vendor")


@pytest.mark.parametrize("command", ["port", "apply"])
class TestStopped:
    @pytest.fixture
    def worktree(self, released, command):
        # The journal alone must be enough to finish.
        shutil.rmtree(released.path / "patches")
        return restore_stop(released, command)

    def test_status_shows_the_conflict_and_abort_clears_it(self, released, worktree, command):
        status = released.portkit("status", "--json").json
        assert (status["operation"], status["in_progress"]) == (command, True)
        assert status["unresolved"] == ["engine/core.py"]
        assert status["conflict"]["subject"] == "Tune the core"
        assert status["conflict"]["worktree"] == str(worktree.path)
        worktree.write({"engine/core.py": BOTH})
        done = released.portkit("abort", "--json")
        assert done.code == 0, done.text
        assert released.read(done.json["saved"], "engine/core.py") == BOTH.encode()
        assert not worktree.path.exists()
        assert not released.has("refs/portkit/pin")
        assert released.rev("v2") == released.rev("main")

    @pytest.mark.parametrize("step", ["continue", "skip"])
    def test_it_ends_as_it_did_in_the_release_and_can_be_undone(
        self, released, worktree, command, step
    ):
        worktree.write({"engine/core.py": BOTH})
        done = released.portkit(step)
        expected = sample("endings.json")[command][step]
        assert done.code == expected["code"], done.text
        assert commits(released, "next..v2") == without_base(expected["commits"])
        assert released.portkit("undo").code == 0
        assert released.rev("v2") == released.rev("main")


def test_undo_takes_back_an_apply_that_the_release_finished(released):
    unpack(released, sample("finished-apply.json", released.path))
    status = released.portkit("status", "--json").json
    assert (status["in_progress"], status["head"]) == (False, released.rev("xpu"))
    assert released.portkit("undo").code == 0
    assert not released.has("xpu")


@pytest.mark.parametrize("place", ["local", "shared"])
def test_a_port_reuses_an_old_resolution(released, place):
    unpack(released, sample("resolutions.json")[place])
    done = released.portkit(*PORT, "--no-check", "--json")
    assert done.code == 0, done.text
    settled = [(r["path"], r["by"]) for commit in done.json["commits"] for r in commit["resolved"]]
    assert settled == [("engine/core.py", "memory")]
    assert released.read("v2", "engine/core.py") == BOTH.encode()
    assert released.read("v2", "engine/config.py") == b"SIZE = 9\n"


@pytest.mark.parametrize("name", ["forecast", "conflict", "ported"])
def test_report_renders_a_saved_result(released, name):
    files = {"out.md": "", "out.html": "<html", "out.xml": "<testsuite"}
    options = [word for file in files for word in ("--report", file)]
    done = released.portkit("report", SAMPLES / f"saved-{name}.json", *options)
    assert done.code == 1, done.text
    facts = {
        "forecast": ["tune-the-core", "engine/core.py", "Retune upstream"],
        "conflict": ["Tune the core", "engine/core.py"],
        "ported": ["run.bat", "trailing whitespace"],
    }[name]
    for file, mark in files.items():
        text = (released.path / file).read_text("utf-8")
        assert [fact for fact in (mark, *facts) if fact not in text] == [], file


@pytest.mark.parametrize(
    ("name", "command"), [("forecast", FORECAST), ("conflict", PORT), ("ported", PORT)]
)
def test_json_keeps_every_key(released, name, command):
    if name == "ported":
        unpack(released, sample("resolutions.json")["local"])
    old, new = sample(f"saved-{name}.json"), released.portkit(*command, "--json").json
    assert keys(old) - keys(new) == set()
    assert (new["format"], new["status"]) == (1, old["status"])


@pytest.mark.parametrize("case", ["ported", "conflict", "modules", "checked"])
def test_a_template_that_reads_every_attribute_gives_the_same_report(released, case):
    lines = own_report(released, case)
    if "## Check interfaces" in lines:  # The release had no such check.
        start = lines.index("## Check interfaces")
        del lines[start : start + 3]
    expected = sample("own-reports.json")[case]
    if case == "modules":  # Its first commit has another id, since a header names its base.
        new, old = (text[11][-40:] for text in (lines, expected))
        lines = [line.replace(new, old) for line in lines]
    assert lines == expected


@pytest.mark.parametrize("starter", ["pth", "start"])
def test_an_old_wheel_project_activates_its_modules(released, tmp_path, starter):
    unpack(released, sample("wheel.json"))
    project = released.path / "acme-patches"
    venv.create(tmp_path / "env", symlinks=True)
    (site,) = (tmp_path / "env").glob("lib/python*/site-packages")
    # The layout that installing the project's wheel gives.
    shutil.copytree(project / "acme_patches", site / "acme_patches")
    shutil.copytree(released.path / "patches", site / "acme_patches/modules")
    shutil.copytree(released.path / "engine", site / "engine")
    table = '[project.entry-points."portkit.patches"]\n'
    entry = (project / "pyproject.toml").read_text().split(table)[1].splitlines()[0]
    Git(site / "acme_patches-0.1.0.dist-info").write(
        {
            "METADATA": "Metadata-Version: 2.1\nName: acme-patches\nVersion: 0.1.0\n",
            "entry_points.txt": "[portkit.patches]\n" + entry.replace('"', "") + "\n",
        }
    )
    folders = [str(Path(portkit_runtime.__file__).parents[1])]
    folders += [folder for folder in sys.path if folder.endswith("-packages")]
    (site / "a.pth").write_text("\n".join(folders) + "\n")
    script = (
        "from engine import calls, config, core, xpu; import portkit_runtime\n"
        "print(calls.run(), calls.name(), config.SIZE, core.line3, xpu.NAME)\n"
        "print(*sorted(f\"{n}:{m['state']}\" for n, m in portkit_runtime.status().items()))"
    )
    if starter == "pth":
        shutil.copy(project / "acme_patches.pth", site)
    else:
        # Only newer Pythons read .start files, so call the entry point as they do.
        target = (project / "acme_patches.start").read_text().strip()
        script = f"import pkgutil; pkgutil.resolve_name({target!r})()\n{script}"
    done = subprocess.run(
        [tmp_path / "env/bin/python", "-c", script],
        cwd=tmp_path,
        env={**os.environ, "PORTKIT_CACHE": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == [
        "new cpu+xpu 16 vendor xpu",
        "hooked:applied ruled:applied tune-the-core:applied",
    ], done.stderr
