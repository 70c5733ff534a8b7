"""A change that upstream took and then took back is still the vendor's."""

import pytest

BASE = "alpha = 1\nblock = 128\nlast = 2\n"
PORT = ("--onto", "main", "--dry-run", "--no-check", "--json")
EDITED = BASE.replace("128", "16")
ADDED = BASE.replace("last", "use_device('xpu')\nlast")
DELETED = BASE.replace("block = 128\n", "")


def tuned(text):
    return text.replace("last = 2", "last = 5")


def kind_after(git, change, *later):
    """The kind of the vendor's commit, once upstream has taken it and made `later` versions."""
    git.commit("Start", {"conf.py": BASE})
    git.switch("vendor", "main")
    git.commit("Change", {"conf.py": change})
    git.switch("main")
    for number, text in enumerate((change, *later)):
        git.commit(f"Upstream {number}", {"conf.py": text})
    return git.portkit("port", "--from", "vendor", *PORT).json["commits"][0]["kind"]


@pytest.mark.parametrize("change", [EDITED, ADDED, DELETED])
@pytest.mark.parametrize("way", ["then", "at once", "before", "same line"])
def test_a_revert_counts_whatever_is_edited_beside_it(git, change, way):
    later = {
        "then": [BASE, tuned(BASE)],
        "at once": [tuned(BASE)],
        "before": [tuned(change), tuned(BASE)],
        "same line": [BASE, BASE.replace("128", "64")],
    }[way]

    assert kind_after(git, change, *later) == "vendor"


@pytest.mark.parametrize(
    ("change", "later"),
    [
        (EDITED, [BASE.replace("128", "32")]),
        (ADDED, [ADDED.replace("'xpu'", "'xpu', 0")]),
        (DELETED, [tuned(DELETED)]),
        (EDITED, [BASE, EDITED, tuned(EDITED)]),
    ],
)
def test_a_change_that_upstream_built_on_is_upstreams(git, change, later):
    assert kind_after(git, change, *later) == "upstream"


@pytest.fixture
def merged(git):
    """`main` has merged the two commits of `vendor`, which is pull request 7."""
    git.commit("Start", {"conf.py": BASE})
    git("tag", "start")
    git.switch("vendor", "main")
    git.commit("Change", {"conf.py": EDITED})
    git.commit("Add", {"new.py": "new = 1\n"})
    git("update-ref", "refs/pull/7/head", "vendor")
    git.switch("main")
    git("merge", "-q", "--no-ff", "-m", "Merge", "vendor")
    return git


def test_a_merged_pull_request_is_ported_again_once_reverted(merged):
    port = ("port", "--pr", "7", "--offline", *PORT)
    assert merged.portkit(*port).json["commits"][0]["kind"] == "upstream"
    merged("revert", "--no-edit", "-m1", "HEAD")

    result = merged.portkit(*port).json

    assert merged.tree(result["head"]) == merged.tree("vendor")
    assert "took all or part of it back" in result["warnings"][0]


def test_a_forecast_does_not_call_a_merged_and_reverted_commit_upstream(merged):
    merged("revert", "--no-edit", "vendor~")
    refs = ("--onto", "start", "--onto", "main")

    cells = merged.portkit("forecast", "--from", "vendor", *refs, "--json").json["results"]

    assert [c["verdict"] for c in cells] == ["clean", "conflict", "clean", "upstream"]


@pytest.mark.parametrize("source", [("--pr", "7", "--offline"), ("--from", "copy")])
def test_a_revert_is_followed_through_renames(merged, source):
    merged.switch("copy", "start")
    merged.commit("The same change", {"conf.py": EDITED})
    merged.switch("main")
    if "copy" in source:
        merged("reset", "-q", "--hard", "vendor")
    merged.commit("Rename", {"conf.py": None, "mid.py": EDITED})
    merged.commit("Think again", {"mid.py": tuned(BASE)})
    merged.commit("Rename again", {"mid.py": None, "last.py": tuned(BASE)})

    assert merged.portkit("port", *source, *PORT).json["commits"][0]["kind"] == "vendor"
