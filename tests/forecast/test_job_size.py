"""A conflict is carried forward, so each change shows its own trouble and the job has a size."""

import pytest

from tests.modules.helpers import add_module
from tests.support import numbered

SOURCE = "--from", "vendor", "--onto", "main"


@pytest.fixture
def move(git):
    """Make the vendor's commits and then upstream's one, and return the forecast's JSON."""

    def make(steps, upstream):
        git.commit("Start", {"pkg/__init__.py": "", "pkg/a.py": numbered(), "pkg/b.py": "B = 1\n"})
        git.switch("vendor", "main")
        for number, files in enumerate(steps):
            git.commit(f"Vendor {number}", files)
        git.switch("main")
        git.commit("Rework", upstream)
        return git.portkit("forecast", *SOURCE, "--json").json

    return make


def a_py(**lines):
    return {"pkg/a.py": numbered(**lines)}


def troubles(answer):
    return [(cell["verdict"], cell["files"]) for cell in answer["results"]]


def size(answer):
    (job,) = answer["sizes"]
    return job["files"], job["hunks"], job["stops"]


def test_changes_that_build_on_a_conflict_are_not_its_echo(move):
    steps = [
        a_py(line3="xpu = 1", line15="far = 1") | {"pkg/device.py": "x = 1\n"},
        {"pkg/device.py": "x = 2\n"},
        a_py(line3="xpu = 1", line15="far = 2"),
        a_py(line3="xpu = 2", line15="far = 2"),
        {"pkg/user.py": "from pkg.a import far, xpu\nfrom pkg.device import x\n"},
    ]

    answer = move(steps, a_py(line3="line3 = 0"))

    assert troubles(answer) == [("conflict", ["pkg/a.py"]), *[("clean", [])] * 4]
    assert size(answer) == (1, 1, 1)


def test_a_later_conflict_in_the_same_file_has_its_own_first_bad_commit(git, move):
    move([a_py(line3="a = 1"), a_py(line3="a = 1", line15="b = 1")], a_py(line3="a = 0"))
    git.commit("Again", a_py(line3="a = 0", line15="b = 0"))

    cells = git.portkit("forecast", *SOURCE, "--json").json["results"]

    assert [cell["first_bad_subject"] for cell in cells] == ["Rework", "Again"]
    assert [cell["hunks"] for cell in cells] == [1, 1]


def test_every_edit_of_a_file_that_upstream_deleted_conflicts(git, move):
    answer = move([a_py(line3="a = 1"), a_py(line3="a = 1", line15="b = 1")], {"pkg/a.py": None})

    assert troubles(answer) == [("conflict", ["pkg/a.py"])] * 2
    assert size(answer) == (1, 1, 2)
    assert git.portkit("port", *SOURCE, "--dry-run", "--json").json["conflict"]["stops_ahead"] == 1


def test_a_conflict_does_not_hide_what_is_broken_in_the_changes_other_files(git, move):
    step = a_py(line3="a = 1") | {"pkg/user.py": "from pkg.b import B\n"}

    (cell,) = move([step], a_py(line3="a = 0") | {"pkg/b.py": "C = 1\n"})["results"]
    shown = git.portkit("forecast", *SOURCE, "--report=r.md").out

    assert (cell["verdict"], cell["files"]) == ("conflict", ["pkg/a.py"])
    for text in (shown, (git.path / "r.md").read_text()):
        assert "pkg/a.py" in text
        assert "cannot import name" in text


def test_the_size_is_what_a_port_then_meets(git, move):
    steps = [a_py(line3="a = 1"), {"pkg/b.py": "B = 2\n"}, a_py(line3="a = 1", line15="b = 1")]
    answer = move(steps, a_py(line3="a = 0", line15="b = 0") | {"pkg/b.py": "B = 0\n"})

    files = git.portkit("port", *SOURCE, "--branch=v2", "--at-once", "--json").json["conflict"]
    hunks = git.portkit("conflicts", "--json").json["hunks"]
    git.portkit("abort")
    stops, done = 0, git.portkit("port", *SOURCE, "--branch=v2", "--json").json
    while done["status"] == "conflict":
        git.portkit("take", "vendor", *done["conflict"]["files"])
        stops, done = stops + 1, git.portkit("continue", "--json").json

    assert size(answer) == (len(files["files"]), len(hunks), stops) == (2, 3, 3)


def test_the_size_ends_the_output_and_survives_shards(git, move):
    move([a_py(line3="a = 1"), {"pkg/b.py": "B = 2\n"}], a_py(line3="a = 0"))
    sentence = "Moving to main: 1 hunk in 1 file at one stop with --at-once, or about 1 stop"
    for part in "12":
        saved = git.portkit("forecast", *SOURCE, f"--shard={part}/2", "--json").out
        git.write({f"{part}.json": saved})

    shown = git.portkit("report", "1.json", "2.json", "--report=r.md", "--report=r.html").out

    assert sentence in git.portkit("forecast", *SOURCE).out.splitlines()[-1], shown
    assert sentence in (git.path / "r.html").read_text()
    assert sentence in (git.path / "r.md").read_text().replace("\\", "")


def test_a_module_in_trouble_names_the_conflicting_one_that_it_requires(git, move):
    move([a_py(line3="a = 1")], a_py(line3="a = 0"))
    git.portkit("extract", "--pick=vendor", "--onto=main~1", "--name=core")
    add_module(git, "user", 'requires = ["core"]', {"files/pkg/user.py": "print(missing)\n"})

    cells = git.portkit("forecast", "--all", "--onto=main", "--json").json["results"]

    assert [cell["blocked_by"] for cell in cells] == [[], ["core"]]


def test_a_change_that_interfaces_did_not_read_is_unchecked(git):
    def files(value):
        return {f"m{number}.py": f"x = {value}\n" for number in range(21)}

    git.commit("Start", files(0))
    git.switch("vendor", "main")
    git.commit("Retune", files(1))
    git.commit("Add a device", {"device.py": "NAME = 'xpu'\n"})
    git.commit("Add a note", {"note.txt": "xpu\n"})
    git.switch("main")
    git.commit("Upstream retunes", files(2))

    done = git.portkit("forecast", "--from=vendor", "--onto=main", "--no-first-bad", "--json")

    retune, device, note = done.json["results"]
    assert retune["verdict"] == "conflict"
    assert device["unchecked"] == [
        "interfaces: over 20 Python files conflict, so only the port can check them"
    ]
    assert note["unchecked"] == []


@pytest.mark.parametrize("source", [["--all"], ["--from=vendor", "--consolidate"]])
def test_trials_leave_no_objects_behind(git, move, source):
    move([a_py(line3="a = 1"), a_py(line3="a = 1", line15="b = 1")], a_py(line3="a = 0"))
    git.portkit("extract", "--from=vendor", "--onto=main~1")
    git("prune")
    before = sorted((git.path / ".git/objects").rglob("*"))

    assert git.portkit("forecast", *source, "--onto=main", "--pin", "--report=r.html").code == 1
    assert sorted((git.path / ".git/objects").rglob("*")) == before
