from pathlib import Path

import pytest

from tests.support import Git, numbered, portkit

PORT = ("port", "--from", "vendor", "--onto", "main", "--no-check", "--json")
SOLVED = numbered(line3="line3 = 'both'")


@pytest.fixture
def remembered(fork):
    """The conflict of `vendor` with `main` was resolved by hand, and the port then given up."""
    fork.commit("Clash", {"core.py": numbered(line3="line3 = 'upstream'")})
    stop = fork.portkit(*PORT, "--branch", "first")
    assert stop.code == 3
    Path(stop.json["conflict"]["worktree"], "core.py").write_text(SOLVED)
    assert fork.portkit("abort").code == 0
    return fork


def listed(git):
    return git.portkit("resolutions", "list", "--json").json["resolutions"]


def test_a_resolution_is_reused_after_an_abort_and_marked(remembered):
    done = remembered.portkit(*PORT, "--branch", "second")
    assert done.code == 0
    (reused,) = done.json["commits"][0]["resolved"]
    assert (reused["path"], reused["by"]) == ("core.py", "memory")
    assert remembered.read("second", "core.py") == SOLVED.encode()
    assert "memory" in remembered("log", "-1", "--format=%B", "second~")


def test_list_and_show(remembered):
    (row,) = listed(remembered)
    assert (row["path"], row["shared"]) == ("core.py", False)
    assert row["subject"] == remembered.subjects("main..vendor")[0]
    assert remembered.portkit("resolutions", "--json").json["resolutions"] == [row]
    assert remembered.portkit("resolutions").out.split()[:2] == [row["id"], "local"]
    shown = remembered.portkit("resolutions", "show", row["id"][:6]).out
    assert "-line3 = 'vendor'\n->>>>>>> change\n+line3 = 'both'\n line4 = 4\n" in shown


def test_a_shared_resolution_reaches_a_fresh_clone(remembered, tmp_path):
    assert "Commit that folder" in remembered.portkit("resolutions", "share").out
    assert [row["shared"] for row in listed(remembered)] == [True]
    remembered("add", ".portkit")
    remembered.commit("Share a resolution")
    fresh = remembered.clone(tmp_path / "fresh")
    fresh("branch", "vendor", "origin/vendor")
    assert fresh.portkit(*PORT, "--branch", "ported").code == 0
    assert fresh.read("ported", "core.py") == SOLVED.encode()


@pytest.mark.parametrize("name", ["../core.py", "core.py", "--all"])
def test_a_forgotten_conflict_stops_the_port_again(remembered, name):
    remembered.portkit("resolutions", "share")
    folder = remembered.path / "inside"
    folder.mkdir()
    assert "Commit the removal" in portkit("resolutions", "forget", name, cwd=folder).out
    assert listed(remembered) == []
    assert remembered.portkit(*PORT, "--dry-run").code == 3


@pytest.mark.parametrize("names", [(), ("core.py", "other.py"), ("",), ("--all", "core.py")])
def test_forget_deletes_nothing_unless_every_name_is_known(remembered, names):
    assert remembered.portkit("resolutions", "forget", *names).code == 2
    assert len(listed(remembered)) == 1


def test_a_damaged_resolution_is_named_and_can_be_forgotten(remembered):
    (row,) = listed(remembered)
    Path(row["file"]).write_text("<<<<<<< HEAD\n")
    assert f"forget {row['id']}" in remembered.portkit("resolutions", "list").err
    assert f"forget {row['id']}" in remembered.portkit("resolutions", "show").err
    assert remembered.portkit("resolutions", "show", row["id"]).code == 2
    assert remembered.portkit("resolutions", "share").code == 2
    assert remembered.portkit("resolutions", "forget", row["id"]).code == 0
    assert listed(remembered) == []


def test_an_empty_bare_repository_has_none(tmp_path):
    assert "No resolutions" in Git.init(tmp_path, "--bare").portkit("resolutions").out


def test_resolvers_run_when_asked_and_can_be_switched_off(fork):
    fork.commit("Next door", {"core.py": numbered(line4="line4 = 'upstream'")})
    assert fork.portkit(*PORT, "--dry-run").code == 3
    off = ("--skip-resolver", "neighbours", "--skip-resolver", "words")
    assert fork.portkit(*PORT, "--dry-run", "--resolve", *off).code == 3
    assert fork.portkit(*PORT, "--dry-run", "--resolve", "--skip-resolver", "guess").code == 2
    done = fork.portkit(*PORT, "--branch", "ported", "--resolve", "--report", "report.md")
    assert [entry["by"] for entry in done.json["commits"][0]["resolved"]] == ["neighbours"]
    assert "neighbours" in fork("log", "-1", "--format=%B", "ported~")
    assert "-<<<<<<< HEAD" in (fork.path / "report.md").read_text()
    assert listed(fork) == []


def test_the_safe_resolvers_do_not_blend_edits(fork):
    fork.commit("Next door", {"core.py": numbered(line4="line4 = 'upstream'")})
    assert fork.portkit(*PORT, "--dry-run", "--resolve-safe").code == 3
    assert fork.portkit(*PORT, "--dry-run", "--resolve-safe", "--resolve").code == 2


@pytest.mark.parametrize("how", [(), ("--consolidate",), ("--at-once",)])
def test_an_edit_dropped_with_a_deleted_file_is_named(tmp_path, how):
    git = Git.init(tmp_path)
    git.commit("Base", {"old.py": numbered()})
    git("checkout", "-qb", "vendor")
    git.commit("Tune", {"old.py": numbered(line3="line3 = 'vendor'"), "xpu.py": "x = 1\n"})
    git("checkout", "-q", "main")
    git.commit("Remove", {"old.py": None})
    source = "--from", "vendor", "--onto", "main", "--resolve-safe", *how
    assert git.portkit("forecast", *(word for word in source if word != "--at-once")).code == 0
    done = git.portkit("port", *source, "--branch", "new", "--report", "r.html")
    assert done.code == 0
    assert "old.py: upstream deleted it, so the change's edit is dropped (+1 -1)" in done.out
    assert "upstream deleted it" in (tmp_path / "r.html").read_text()
