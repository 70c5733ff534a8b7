import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portkit.conflicts.memory.anchored_edits import apply_splices, find_splices
from portkit.conflicts.memory.storage import Stored, load_memo, stored_memos
from portkit.diff.three_way import ConflictHunk, merge_lines
from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.git.trees import lookup
from portkit.model import Entry
from tests.conflicts.helpers import Clash, files_of
from tests.support import Git, numbered

SAMPLES = Path(__file__).with_name("resolutions_format_1")
SOLVED = numbered(30, line10="both")


def clash(repo, others=None, upstream=None, path="a.txt", **options):
    """Both sides change line 10. `upstream` holds more edits of the target's."""
    ours = numbered(30, **{"line10": "ours", **(upstream or {})})
    base = {path: numbered(30), **(others or {})}
    return Clash(repo, base, {path: ours}, {path: numbered(30, line10="theirs")}, **options)


def two_hunks(repo, second="ours too"):
    ours = numbered(30, line10="ours", line20=second)
    theirs = numbered(30, line10="theirs", line20="theirs too")
    return Clash(repo, {"a.txt": numbered(30)}, {"a.txt": ours}, {"a.txt": theirs})


def test_a_resolution_is_reused_and_marked(repo):
    clash(repo).by_hand({"a.txt": SOLVED})
    merge = clash(repo).settle()
    assert merge.clean
    assert merge.files == []
    assert merge.messages == []
    assert files_of(repo, merge.tree) == {"a.txt": SOLVED}
    (reused,) = merge.resolved
    assert (reused.path, reused.by) == ("a.txt", "memory")
    assert "-<<<<<<< HEAD\n" in reused.diff
    assert "+both\n" in reused.diff


def test_it_survives_upstream_edits_on_both_sides_of_the_hunk(repo):
    clash(repo).by_hand({"a.txt": SOLVED})
    later = {"line1": "new\nlines", "line8": "close", "line12": "by"}
    merge = clash(repo, upstream=later).settle()
    assert files_of(repo, merge.tree) == {"a.txt": numbered(30, line10="both", **later)}


def test_conflict_style_and_label_do_not_matter(git, repo):
    clash(repo).by_hand({"a.txt": SOLVED})
    git("config", "merge.conflictStyle", "diff3")
    with Repo(str(git.path)) as other:
        assert files_of(other, clash(other, label="abc123").settle().tree) == {"a.txt": SOLVED}


def test_another_conflict_on_the_same_line_is_not_touched(repo):
    clash(repo).by_hand({"a.txt": SOLVED})
    different = clash(repo, upstream={"line10": "ours again"})
    assert different.settle() == different.merge


def test_it_follows_a_renamed_file_but_not_a_twin(repo):
    clash(repo).by_hand({"a.txt": SOLVED})
    assert clash(repo, path="b.txt").settle().clean
    assert not clash(repo, {"a.txt": "still here\n"}, path="b.txt").settle().clean


def test_known_hunks_are_settled_and_new_ones_left(repo):
    two_hunks(repo).by_hand({"a.txt": numbered(30, line2="also", line10="both", line20="old")})
    again = two_hunks(repo, "something new")
    merge = again.settle()
    marked = "<<<<<<< HEAD\nsomething new\n=======\ntheirs too\n>>>>>>> change"
    assert files_of(repo, merge.tree) == {"a.txt": numbered(30, line10="both", line20=marked)}
    assert not merge.clean
    assert "without the edits made outside them" in merge.messages[-1]
    final = numbered(30, line10="both", line20="new")
    again.by_hand({"a.txt": final})
    assert files_of(repo, again.settle().tree) == {"a.txt": final}


def test_memory_and_resolvers_share_a_file(repo):
    clash(repo).by_hand({"a.txt": SOLVED})
    ours = numbered(30, line10="ours", line20="near")
    theirs = numbered(30, line10="theirs", line21="by")
    merge = Clash(repo, {"a.txt": numbered(30)}, {"a.txt": ours}, {"a.txt": theirs}).settle(True)
    assert [done.by for done in merge.resolved] == ["memory", "neighbours"]
    expected = numbered(30, line10="both", line20="near", line21="by")
    assert files_of(repo, merge.tree) == {"a.txt": expected}


def test_twin_hunks_keep_their_own_resolutions(repo):
    def twins(one, other):
        return {"a.txt": numbered(30, line10=one, line20=other)}

    sides = twins("x", "x"), twins("ours", "ours"), twins("theirs", "theirs")
    Clash(repo, *sides).by_hand(twins("first", "second"))
    assert files_of(repo, Clash(repo, *sides).settle().tree) == twins("first", "second")


def test_edits_outside_the_hunks_and_in_other_files_are_kept(repo):
    others = {"b.txt": numbered(), "gone.txt": "x\n"}
    edits = {"b.txt": numbered(line5="caller"), "gone.txt": None, "new.bin": b"\0new"}
    clash(repo, others).by_hand({"a.txt": numbered(30, line2="import", line10="both"), **edits})
    merge = clash(repo, others | {"b.txt": numbered(line7="up")}, {"line25": "up"}).settle()
    assert files_of(repo, merge.tree) == {
        "a.txt": numbered(30, line2="import", line10="both", line25="up"),
        "b.txt": numbered(line5="caller", line7="up"),
        "new.bin": "\0new",
    }
    assert "+caller\n" in merge.resolved[0].diff


@pytest.mark.parametrize("where", ["a.txt", "b.txt"])
def test_an_outside_edit_that_no_longer_fits_stops_the_reuse(repo, where):
    edits = {"a.txt": numbered(30, line2="import", line10="both"), "b.txt": numbered(line5="call")}
    clash(repo, {"b.txt": numbered()}).by_hand(edits)
    if where == "a.txt":
        again = clash(repo, {"b.txt": numbered()}, {"line2": "rewritten"})
    else:
        again = clash(repo, {"b.txt": numbered(line5="rewritten")})
    merge = again.settle(resolve=True)
    assert not merge.clean
    assert merge.tree == again.merge.tree
    assert merge.resolved == []
    assert f"other edits to {where} no longer fit" in merge.messages[-1]


def test_an_outside_edit_is_made_once(repo):
    def sides(word):
        return dict.fromkeys(["a.txt", "b.txt"], f"{word}\n")

    def again(other):
        return Clash(repo, sides("base") | {"c.txt": other}, sides("ours"), sides("theirs"))

    added = numbered(line5="line5 = 5\nadded")
    again(numbered()).by_hand(sides("both") | {"c.txt": added})
    for other in (numbered(), added):
        assert files_of(repo, again(other).settle().tree) == sides("both") | {"c.txt": added}


@pytest.mark.parametrize("result", [None, "ours\n", "mixed\n"])
def test_modify_against_delete(repo, result):
    sides = {"a.txt": "base\n"}, {"a.txt": "ours\n"}, {"a.txt": None}
    Clash(repo, *sides).by_hand({"a.txt": result})
    merge = Clash(repo, *sides).settle()
    assert merge.clean
    assert files_of(repo, merge.tree).get("a.txt") == result
    assert not Clash(repo, sides[0], {"a.txt": "later\n"}, sides[2]).settle().clean


def test_a_binary_resolution_outlives_its_blob(git, repo):
    sides = {"a.bin": b"\0base"}, {"a.bin": b"\0ours"}, {"a.bin": b"\0theirs"}
    Clash(repo, *sides).by_hand({"a.bin": b"\0\xffboth"})
    git("prune", "--expire=now")
    with Repo(str(git.path)) as later:
        assert files_of(later, Clash(later, *sides).settle().tree) == {"a.bin": "\0\udcffboth"}


def test_a_file_against_a_directory(repo):
    sides = {"keep": "x\n"}, {"a/b": "inside\n"}, {"a": "file\n"}
    first = Clash(repo, *sides)
    first.by_hand({first.merge.files[0].path: None, "a/b": None, "a": "file\n"})
    merge = Clash(repo, *sides).settle()
    assert merge.clean
    assert files_of(repo, merge.tree) == {"keep": "x\n", "a": "file\n"}


def test_mode_line_endings_and_odd_bytes_are_kept(repo):
    def version(word):
        return {"é 文.sh": b"\xef\xbb\xbfa\xff\r\n" + word}

    sides = version(b"base"), version(b"ours"), version(b"theirs")
    solved = Entry("100755", repo.objects.write("blob", version(b"\xfeboth")["é 文.sh"]))
    Clash(repo, *sides).by_hand({"é 文.sh": solved})
    assert lookup(repo, Clash(repo, *sides).settle().tree, "é 文.sh") == solved


def test_unfinished_files_are_not_remembered(repo):
    clash(repo).by_hand({})
    untouched = Clash(repo, {"a.txt": "base\n"}, {"a.txt": "ours\n"}, {"a.txt": None})
    untouched.by_hand({}, pending=["a.txt"])
    assert stored_memos(repo, untouched.settings) == []


def test_markers_that_the_file_only_quotes_are_no_obstacle(repo):
    sides = [{"a.md": f"<<<<<<< example\n\n{word}\n"} for word in ("base", "one", "two", "both")]
    Clash(repo, *sides[:3]).by_hand(sides[3])
    assert files_of(repo, Clash(repo, *sides[:3]).settle().tree) == sides[3]


def test_reuse_can_be_switched_off_and_the_new_answer_replaces_the_old(repo):
    clash(repo).by_hand({"a.txt": SOLVED})
    fresh = clash(repo, reuse_resolutions=False)
    assert not fresh.settle().clean
    fresh.by_hand({"a.txt": numbered(30, line10="better")})
    assert files_of(repo, clash(repo).settle().tree) == {"a.txt": numbered(30, line10="better")}


@pytest.mark.parametrize("option", ["--bare", "--object-format=sha256"])
def test_other_kinds_of_repository(tmp_path, option):
    with Repo(str(Git.init(tmp_path / "odd", option).path)) as repo:
        clash(repo).by_hand({"a.txt": SOLVED, "new.txt": "new\n"})
        assert files_of(repo, clash(repo).settle().tree) == {"a.txt": SOLVED, "new.txt": "new\n"}


@pytest.mark.parametrize("resaved", [False, True])
def test_format_1_is_still_read(git, repo, resaved):
    folder = shutil.copytree(SAMPLES, git.path / ".portkit/resolutions")
    for file in folder.iterdir() if resaved else ():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert files_of(repo, clash(repo).settle().tree) == {"a.txt": SOLVED, "new.txt": "new\n"}
    binary = Clash(repo, {"a.bin": b"\0base"}, {"a.bin": b"\0ours"}, {"a.bin": b"\0theirs"})
    assert files_of(repo, binary.settle().tree) == {"a.bin": "\0both"}


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"format": 1', '"format": 2', "Upgrade portkit"),
        ('"format": 1,', "", "no format number"),
        ("{", "[" * 100_000, "is not a resolution"),
        ('"new.txt"', '"../new.txt"', "leaves the tree"),
        ('"new.txt"', '".git/config"', "leaves the tree"),
        ('"100644"', '"40000"', "damaged"),
        ("both", "\\ud800", "is not a resolution"),
    ],
    ids=range(7),
)
def test_a_damaged_memo_is_named_and_left_unused(repo, old, new, complaint):
    first = clash(repo)
    first.by_hand({"a.txt": SOLVED, "new.txt": "new\n"})
    file = Path(stored_memos(repo, first.settings)[0].file)
    file.write_text(file.read_text().replace(old, new, 1))
    merge = first.settle()
    assert merge.tree == first.merge.tree
    assert complaint in merge.messages[-1]
    assert file.name in merge.messages[-1]


@settings(max_examples=150)
@given(st.data())
def test_any_damage_gives_a_memo_or_a_clear_error(tmp_path, data):
    document = node = json.loads(data.draw(st.sampled_from(sorted(SAMPLES.iterdir()))).read_text())
    while True:
        key = data.draw(st.sampled_from(list(node if isinstance(node, dict) else range(len(node)))))
        if not node[key] or not isinstance(node[key], dict | list) or data.draw(st.booleans()):
            break
        node = node[key]
    node[key] = data.draw(st.sampled_from([None, True, 1.5, "", "=", "é===", [], [[]], {}]))
    (tmp_path / "memo").write_text(json.dumps(document))
    try:
        outcome = load_memo(Stored("id", str(tmp_path / "memo"), shared=True)).resolution.path
    except PortkitError as error:
        outcome = error.hint
    assert outcome


LINES = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "d\n", "\n", "e\n"]), max_size=12)


@settings(max_examples=400)
@given(LINES, LINES, LINES, LINES)
def test_the_same_conflict_always_gets_the_same_result(base, ours, theirs, result):
    pieces = merge_lines(ConflictHunk(*map("".join, (base, ours, theirs))))
    assert apply_splices(pieces, find_splices(pieces, result)) == (result, [])
