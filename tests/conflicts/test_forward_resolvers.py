"""The resolvers for moving a fork forward: deletions, and upstream's later versions as the base."""

import pytest

from portkit.git.commits import write_commit
from tests.conflicts.helpers import Clash, files_of, tree_with
from tests.support import numbered

RUN = "def run(device):\n    device.prepare(16)\n    device.warm_up()\n    return device.launch()\n"
EDITED = RUN.replace("16", "8")
OTHER = {"new.py": "x = 1\n"}
BOTH_MODES = pytest.mark.parametrize("mode", [True, "safe"])


@BOTH_MODES
def test_a_file_that_upstream_deleted_goes_and_the_dropped_edit_is_named(repo, mode):
    merge = Clash(repo, {"a.py": RUN}, {"a.py": None}, {"a.py": EDITED} | OTHER).settle(mode)
    assert merge.clean
    assert files_of(repo, merge.tree) == OTHER
    [done] = merge.resolved
    assert done.by == "deleted-upstream"
    assert done.note == "upstream deleted it, so the change's edit is dropped (+1 -1)"
    assert "-    device.prepare(8)\n" in done.diff


def test_the_note_says_where_upstream_put_the_edited_code(repo):
    base = {"a.py": RUN, "b.py": numbered(30)}
    moved = {"a.py": None, "b.py": numbered(30) + RUN}
    [done] = Clash(repo, base, moved, {"a.py": EDITED} | OTHER).settle(True).resolved
    assert done.note.endswith("; the edited code went to b.py:31")


@BOTH_MODES
def test_a_file_that_the_fork_deleted_stays_deleted(repo, mode):
    base = {"a.py": RUN, "b.py": numbered(30)}
    moved = {"a.py": None, "b.py": numbered(30) + RUN}
    merge = Clash(repo, base, {"a.py": EDITED}, moved).settle(mode)
    assert list(files_of(repo, merge.tree)) == ["b.py"]
    [done] = merge.resolved
    assert done.by == "stays-deleted"
    assert done.note == (
        "the change deletes it, so upstream's edit is dropped (+1 -1);"
        " the edited code went to b.py:31"
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"a.py": None}, {"a.py": EDITED}),
        ({"a.py": None}, {"a.py": None, "b.py": EDITED} | OTHER),
        ({"a.py": None, "a.py/b.txt": "b\n"}, {"a.py": EDITED} | OTHER),
    ],
    ids=["nothing would be left of the change", "the change renames it", "a folder has its name"],
)
def test_a_deletion_that_is_left_to_a_person(repo, ours, theirs):
    conflict = Clash(repo, {"a.py": RUN}, ours, theirs)
    assert conflict.settle(True) == conflict.merge


def through(repo, base, versions, theirs):
    """A conflict in a.txt, which upstream took from `base` through each of `versions`."""
    conflict = Clash(repo, {"a.txt": base, "z": ""}, {"a.txt": versions[-1]}, {"a.txt": theirs})
    conflict.target = conflict.change.parent
    for version in versions:
        tree = tree_with(repo, conflict.change.base, {"a.txt": version})
        conflict.target = write_commit(repo, tree, (conflict.target,), "Upstream\n")
    return conflict


def page(top, *body):
    return f"{top}\n" + numbered(8) + "".join(f"{line}\n" for line in body) + "end\n"


def test_upstream_wins_where_it_once_had_the_forks_wording(repo):
    versions = page("new top", "size = 2"), page("new top", "size = 3")
    conflict = through(repo, page("top", "size = 1"), versions, page("top", "size = 2"))
    merge = conflict.settle(True)
    assert not conflict.settle("safe").clean
    assert [done.by for done in merge.resolved] == ["landed"]
    assert files_of(repo, merge.tree)["a.txt"] == versions[-1]


def test_a_series_with_no_parents_is_measured_from_its_base(repo):
    conflict = through(repo, "size = 1\n", ["size = 2\n", "size = 3\n"], "size = 2\n")
    base, conflict.change.parent = conflict.change.parent, None
    assert not conflict.settle(True).clean
    assert conflict.settle(True, base=base).clean


def test_a_wording_that_upstream_never_had_is_left(repo):
    conflict = through(repo, "size = 1\n", ["size = 2\n", "size = 3\n"], "size = 4\n")
    assert not conflict.settle(True).clean


def test_the_nearest_version_keeps_both_sides_later_work(repo):
    first, *rest = "pick the device", "load the weights", "warm the cache", "start the server"
    taken = page("new top", first, *rest)
    versions = taken, taken.replace("pick the device", "choose a card")
    theirs = page("top", first, *rest).replace("start the server", "serve on the xpu")
    conflict = through(repo, page("top", "todo"), versions, theirs)
    merge = conflict.settle(True)
    assert [done.by for done in merge.resolved] == ["nearest"]
    expected = page("new top", "choose a card", *rest[:2], "serve on the xpu")
    assert files_of(repo, merge.tree)["a.txt"] == expected
    assert not conflict.settle("safe").clean


def test_a_file_that_upstream_took_from_the_fork_is_merged_from_that_version(repo):
    versions = RUN, RUN.replace("def run", "def start")
    merge = through(repo, None, versions, RUN.replace("launch", "go")).settle(True)
    assert files_of(repo, merge.tree)["a.txt"] == versions[1].replace("launch", "go")


def test_a_backport_that_the_fork_rewrote_here_is_known_by_its_other_lines(repo):
    def version(dtype, rest):
        return f"dtype = {dtype}\n" + numbered(8) + rest

    base, landed = version("int8", ""), version("uint8", RUN)
    merge = through(repo, base, [landed], version("config.dtype", RUN)).settle(True)
    assert files_of(repo, merge.tree)["a.txt"] == version("config.dtype", RUN)
    assert not through(repo, base, [landed], version("config.dtype", "")).settle(True).clean


def test_a_line_in_common_does_not_make_upstreams_work_an_ancestor(repo):
    ours, theirs = (page("top", f"if on the {x}", "return nothing") for x in ("cpu", "xpu"))
    assert not through(repo, page("top"), [ours], theirs).settle(True).clean
