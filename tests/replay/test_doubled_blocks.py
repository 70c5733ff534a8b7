"""A backport that the target has but for whitespace merges cleanly, and must not do so quietly."""

import pytest

HEAD, TAIL = "def f(g):\n    a = 1\n    b = 2\n", "    c = 3\n    d = 4\n    return g\n"
BLOCK = "    g = g * 2\n"


def backport(git, theirs, path="m.py"):
    git.commit("Start", {"m.py": f"{HEAD}    \n{TAIL}"})
    git("branch", "release")
    git.commit("Scale g", {"m.py": f"{HEAD}    \n{BLOCK}\n{TAIL}"})
    git.switch("release")
    git.commit("Scale g here too", {"m.py": None} | {path: theirs})


@pytest.mark.parametrize("path", ["m.py", "moved.py"])
@pytest.mark.parametrize("command", ["port --dry-run", "scan", "forecast"])
def test_a_doubled_block_is_warned_of(git, command, path):
    backport(git, f"{HEAD}\n{BLOCK}    \n{TAIL}", path)

    done = git.portkit(*command.split(), "--pick", "main", "--onto", "release", "--json")

    (warning,) = done.json["warnings"]
    assert f"Scale g: {path} already had the lines from `g = g * 2`" in warning


def test_the_same_line_at_another_place_is_no_doubling(git):
    backport(git, f"{HEAD}    \n{TAIL}\n\ndef h(g):\n{BLOCK}")

    done = git.portkit("port", "--dry-run", "--pick", "main", "--onto", "release", "--json")

    assert (done.code, done.json["warnings"]) == (0, [])


def test_each_of_many_renamed_files_is_warned_of_once(git):
    def files(folder, middle):
        return {f"{folder}/m{n}.py": f"N = {str(n) * 200}\n{HEAD}{middle}{TAIL}" for n in range(6)}

    git.commit("Start", files("old", "    \n"))
    git.switch("release", "main")
    git.commit("Move", dict.fromkeys(files("old", "")) | files("new", f"\n{BLOCK}    \n"))
    git.switch("main")
    git.commit("Scale g", files("old", f"    \n{BLOCK}\n"))

    done = git.portkit("port", "--dry-run", "--pick", "main", "--onto", "release", "--json")

    assert [warning.split()[2] for warning in done.json["warnings"]] == [*files("new", "")]
