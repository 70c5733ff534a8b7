"""Modules with `[when]` tables, which are alternatives and so are judged one by one."""

import pytest

from tests.runtime.lab import diff

CORE = "A = 1\nB = 2\nC = 3\n"


@pytest.fixture
def variants(git):
    def write(**conditions):
        git.commit("Start", {"up/__init__.py": "", "up/core.py": CORE})
        git("tag", "v2.0")
        for name, (when, value) in conditions.items():
            manifest = f'format = 1\nsummary = "x"\npackage = "up"\n[when]\n{when}\n'
            patch = diff("up/core.py", CORE, CORE.replace("2", value)).decode()
            git.write({f"patches/{name}/patch.toml": manifest, f"patches/{name}/1.patch": patch})

    return write


def test_each_variant_of_the_same_lines_gets_its_own_verdict(git, variants):
    values = {"a": "UNDEFINED", "b": "5", "c": "6"}
    variants(**{name: (f'env = {{ CHIP = "{name}" }}', it) for name, it in values.items()})

    rows = git.portkit("forecast", "--all", "--onto", "main").out.splitlines()

    cells = [row.split() for row in rows]
    assert [row[1] for row in cells if row and row[0] in values][:3] == ["broken", "clean", "clean"]


def test_apply_leaves_out_the_variant_for_another_version(git, variants):
    variants(old=('versions = "<2"', "5"), new=('versions = ">=2"', "6"))

    done = git.portkit("apply", "--all", "--onto", "v2.0", "--branch", "out")

    assert "B = 6" in git("show", "out:up/core.py")
    assert "new has a [when]" in done.text
