"""Sharing a difference out among the steps that own its lines."""

import random

import pytest

from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, entry_at, list_files, read_file
from portkit.model import Entry
from portkit.python.parse import compiles
from portkit.replay.share_out.series import Unowned, share_out
from tests.support import Git, numbered


@pytest.fixture
def repo(tmp_path):
    with Repo(str(Git.init(tmp_path / "repo").path)) as opened:
        yield opened


def tree(repo, files):
    blobs = {path: repo.objects.write("blob", text.encode()) for path, text in files.items()}
    return edit_tree(repo, None, {path: Entry("100644", oid) for path, oid in blobs.items()})


def share(repo, *versions, **options):
    """Share out one file's versions: the start, each step's, and the wanted one."""
    start, *steps, wanted = (tree(repo, {"a.py": text}) for text in versions)
    shared = share_out(repo, start, steps, wanted, **options)
    return [read_file(repo, oid, "a.py").decode() for oid in shared.trees], shared.left


def test_one_hunk_over_the_lines_of_two_steps_is_split_between_them(repo):
    first = numbered(line3="device = 'xpu'")
    second = numbered(line3="device = 'xpu'", line4="size = 64")
    wanted = numbered(line3="device = 'xpu:0'", line4="size = 128")

    texts, left = share(repo, numbered(), first, second, wanted)

    assert texts == [numbered(line3="device = 'xpu:0'"), wanted]
    assert left == []


def test_a_line_that_comes_back_is_never_removed(repo):
    first, second = numbered(line3="a = 1"), numbered(line3="a = 1", line9="b = 1")

    texts, _ = share(repo, numbered(), first, second, numbered(line9="b = 1"))

    assert texts == [numbered(), numbered(line9="b = 1")]


def test_a_fix_goes_to_the_last_step_that_wrote_the_line(repo):
    versions = [numbered(line3=f"a = {n}") for n in (1, 2, 3)]

    assert share(repo, numbered(), *versions)[0] == [versions[0], versions[2]]


def test_a_hunk_without_an_owner_is_left_and_the_others_are_taken(repo):
    wanted = numbered(line3="a = 2", line15="c = 1")

    texts, left = share(repo, numbered(), numbered(line3="a = 1"), wanted)

    assert texts == [numbered(line3="a = 2")]
    assert left == [Unowned("a.py", 15, 0)]


def test_the_caller_may_choose_a_step_for_a_hunk_without_an_owner(repo):
    steps = numbered(line3="a = 1"), numbered(line3="a = 1", line18="b = 1")
    wanted = numbered(line3="a = 1", line6="c = 1", line18="b = 1")

    texts, left = share(repo, numbered(), *steps, wanted, choose=lambda hunk: hunk.likeliest)

    assert texts == [numbered(line3="a = 1", line6="c = 1"), wanted]
    assert left == []


def test_edits_that_do_not_compile_apart_go_together(repo):
    steps = numbered(line3="a = 1"), numbered(line3="a = 1", line4="b = 1")
    wanted = numbered(line3="a = max(1,", line4="    b + 1)")

    texts, _ = share(repo, numbered(), *steps, wanted)

    assert compiles(texts[0].encode())
    assert texts[1] == wanted


def test_code_that_moves_to_a_new_file_follows_its_step(repo):
    line = "device = pick_device('xpu')"
    start = {"a.py": numbered()}
    steps = [{"a.py": numbered(line3=line)}, {"a.py": numbered(line3=line), "c.py": "c = 1\n"}]
    wanted = tree(repo, {**start, "b.py": line + "\n", "c.py": "c = 1\n"})

    shared = share_out(repo, tree(repo, start), [tree(repo, s) for s in steps], wanted)

    assert shared.left == [Unowned("b.py", 0, 0)]


def test_a_file_that_a_step_added_and_is_not_wanted_is_never_added(repo):
    start = tree(repo, {"a.py": "a = 1\n"})
    steps = [tree(repo, {"a.py": "a = 1\n", "b.py": f"b = {n}\n"}) for n in (1, 2)]

    assert share_out(repo, start, steps, start).trees == [start, start]


def test_a_new_mode_goes_to_the_step_that_added_the_file(repo):
    steps = [tree(repo, {"run": "one\n"}), tree(repo, {"run": "one\ntwo\n"})]
    wanted = edit_tree(repo, None, {"run": Entry("100755", entry_at(repo, steps[1], "run").oid)})

    shared = share_out(repo, repo.empty_tree, steps, wanted)

    assert entry_at(repo, shared.trees[0], "run").mode == "100755"


def random_files(rng, files):
    files = dict(files)
    for path in rng.sample(["a.py", "b.py", "c", "c/d.py"], 2):
        lines = files.pop(path, "").splitlines()
        if rng.random() < 0.85:
            at, name = rng.randint(0, len(lines)), f"v{rng.randrange(9)}"
            new = rng.choice([[], [f"{name} = 1"], [f"if {name}:", "    pass"], ["    x = 2"]])
            lines[at : at + rng.randrange(3)] = new
            files.pop({"c": "c/d.py", "c/d.py": "c"}.get(path), None)
            files[path] = "\n".join(lines) + rng.choice(["\n", "\n", ""])
    return files


@pytest.mark.parametrize("drafted", [(), ("a.py", "b.py", "c", "c/d.py")])
def test_any_series_can_be_made_to_end_in_any_tree(repo, drafted):
    for seed in range(200):
        rng = random.Random(seed)
        states = [{"a.py": numbered(6), "b.py": numbered(3)}]
        for _ in range(8):
            states.append(random_files(rng, states[-1]))
        start, *steps, _, _, wanted = (tree(repo, files) for files in states)

        shared = share_out(
            repo, start, steps, wanted, choose=lambda _, r=rng: r.randrange(5), drafted=drafted
        )

        assert shared.trees[-1] == wanted, seed
        for old, new in zip(steps, shared.trees, strict=True):
            for path, entry in list_files(repo, new):
                known = [read_file(repo, oid, path) for oid in (start, old, wanted)]
                if path.endswith(".py") and all(compiles(text or b"") for text in known):
                    assert not all(known) or compiles(repo.objects.read(entry.oid)), seed
