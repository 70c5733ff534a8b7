"""`--at-once`: one stop, and the series that is built from its resolution."""

import random
from itertools import islice

import pytest

from portkit.python.parse import compiles
from tests.faults import each_fault, kill
from tests.support import Git, numbered

PORT = ("port", "--from", "vendor", "--onto", "main", "--branch", "ported", "--no-check")
APPLY = ("apply", "--all", "--onto", "main", "--branch", "ported", "--no-check")
RULE = """format = 1
summary = "Use the xpu"

[[rules]]
paths = ["*.py"]
pattern = "cuda"
rewrite = "xpu"
count = "1+"
"""
BARE_PATCH = """--- a/b.py
+++ b/b.py
@@ -9,3 +9,3 @@
 line9 = 9
-line10 = 10
+line10 = 'patched'
 line11 = 11
"""


def build(tmp_path, vendor, upstream, base=None):
    """A repository in which `vendor` has a commit for each subject, and `main` has one more."""
    repo = Git.init(tmp_path / "repo")
    repo.commit("Start", base or {"a.py": numbered(), "b.py": numbered()})
    repo("tag", "base")
    repo.switch("vendor", "main")
    for subject, files in vendor.items():
        repo.commit(subject, files)
    repo.switch("main")
    repo.commit("Upstream moves on", upstream)
    return repo


def extract(repo):
    done = repo.portkit("extract", "--from", "vendor", "--onto", "base")
    assert done.code == 0, done.text


def stop(repo, *command):
    done = repo.portkit(*command, "--at-once", "--json")
    assert done.code == 3, done.text
    return done.json["conflict"], Git(done.json["conflict"]["worktree"])


def resolve(repo, worktree, files):
    worktree.write(files)
    worktree("add", "-A")
    tree = worktree("write-tree")
    done = repo.portkit("continue", "--json")
    assert done.code == 0, done.text
    assert repo.tree("ported") == tree
    return done.json


def added(repo, commit):
    lines = repo("show", "--format=", "-U0", commit).splitlines()
    return [line[1:] for line in lines if line[:1] == "+" and line[:3] != "+++"]


@pytest.fixture
def three(tmp_path):
    """Each of three commits conflicts: two on neighbouring lines of a.py, and one in b.py."""
    vendor = {
        "Device": {"a.py": numbered(line3="line3 = 'xpu'")},
        "Blocks": {"a.py": numbered(line3="line3 = 'xpu'", line4="line4 = 128")},
        "Cache": {"b.py": numbered(line5="line5 = None")},
    }
    upstream = {
        "a.py": numbered(line3="line3 = str(3)", line4="line4 = int(4)"),
        "b.py": numbered(line5="line5 = 55"),
    }
    return build(tmp_path, vendor, upstream)


MERGED = {
    "a.py": numbered(line3="line3 = str('xpu')", line4="line4 = int(128)"),
    "b.py": numbered(line5="line5 = 55 or None"),
}


def test_each_resolution_goes_to_the_commit_that_owns_its_lines(three):
    conflict, worktree = stop(three, *PORT)

    resolve(three, worktree, MERGED)

    assert conflict["files"] == ["a.py", "b.py"]
    assert added(three, "ported~2") == ["line3 = str('xpu')"]
    assert added(three, "ported~1") == ["line4 = int(128)"]
    assert added(three, "ported") == ["line5 = 55 or None"]


def test_a_line_keeps_its_owner_when_a_later_commit_renames_the_file(tmp_path):
    vendor = {
        "Device": {"a.py": numbered(line3="v = 1")},
        "Rename": {"a.py": None, "c.py": numbered(line3="v = 1")},
        "Blocks": {"c.py": numbered(line3="v = 1", line9="w = 1")},
    }
    repo = build(tmp_path, vendor, {"a.py": numbered(line3="u = 1", line9="t = 1")})
    _, worktree = stop(repo, *PORT)

    resolve(repo, worktree, {"c.py": numbered(line3="v = 2", line9="w = 2")})

    assert added(repo, "ported~2") == ["v = 2"]
    assert repo("show", "--format=", "--name-status", "ported~") == "R100\ta.py\tc.py"
    assert added(repo, "ported") == ["w = 2"]


def test_a_consolidated_fork_stops_once(three):
    conflict, worktree = stop(three, *PORT, "--consolidate")

    resolve(three, worktree, MERGED)

    assert conflict["files"] == ["a.py", "b.py"]
    assert added(three, "ported") == ["line5 = 55 or None"]


def test_markers_show_the_base_and_name_the_modules(three):
    extract(three)

    _, worktree = stop(three, *APPLY)

    text = (worktree.path / "a.py").read_text()
    assert "||||||| base\nline3 = 3\nline4 = 4\n=======\n" in text
    assert ">>>>>>> device, blocks\n" in text


def test_a_conflict_that_a_later_commit_takes_back_is_no_stop(tmp_path):
    vendor = {
        "Try": {"a.py": numbered(line3="x = 1", line15="y = 1")},
        "Settle": {"a.py": numbered(line9="z = 1", line15="y = 1")},
    }
    repo = build(tmp_path, vendor, {"a.py": numbered(line3="u = 1")})

    assert repo.portkit(*PORT, "--at-once").code == 0
    assert added(repo, "ported~") == ["y = 1"]
    assert added(repo, "ported") == ["z = 1"]


def test_other_edits_and_added_and_deleted_files_are_kept(three):
    _, worktree = stop(three, *PORT)
    edited = MERGED["a.py"].replace("line19 = 19", "line19 = 0")

    result = resolve(three, worktree, {"a.py": edited, "b.py": None, "new.py": "new = 1\n"})

    assert any("new.py" in note for record in result["commits"] for note in record["notes"])


def test_files_come_and_go_without_telling_git_but_leftovers_stay_out(three):
    three.write({".git/info/exclude": "*.log\n"})
    _, worktree = stop(three, *PORT)
    worktree.write({**MERGED, "new/ops.py": "new = 1\n", "a.py~": "", ".a.py.swp": "", "x.log": ""})

    warnings = three.portkit("continue", "--json").json["warnings"]

    assert three("diff", "--name-only", "main", "ported").split() == [*MERGED, "new/ops.py"]
    assert warnings[-1].endswith("on the branch too: new/ops.py")


@pytest.mark.parametrize(("count", "code"), [(1, 0), (21, 3)])
def test_a_few_deleted_files_are_a_decision_and_many_need_git_rm(tmp_path, count, code):
    others = {f"{number}.txt": "text\n" for number in range(count)}
    repo = build(tmp_path, {"Tune": {"a": "v\n"}}, {"a": "u\n"}, {"a": "b\n", **others})
    _, worktree = stop(repo, *PORT)
    worktree.write({"a": "both\n", **dict.fromkeys(others)})

    assert repo.portkit("continue").code == code
    assert code or repo("ls-tree", "--name-only", "ported") == "a"


def with_bare_patch(tmp_path, text):
    repo = build(tmp_path, {}, {"b.py": text})
    manifest = 'format = 1\nsummary = "Bare"\n'
    repo.write({"patches/bare/patch.toml": manifest, "patches/bare/x.patch": BARE_PATCH})
    return repo


@pytest.mark.parametrize("mode", ["--at-once", "--no-at-once"])
def test_the_resolution_of_a_patch_with_no_base_is_reused(tmp_path, mode):
    repo = with_bare_patch(tmp_path, numbered(line10="line10 = 0"))
    _, worktree = stop(repo, *APPLY)
    resolve(repo, worktree, {"b.py": numbered(line10="line10 = 'both'")})
    repo.portkit("undo")

    assert repo.portkit(*APPLY, mode).code == 0
    assert added(repo, "ported") == ["line10 = 'both'"]


def test_no_resolver_settles_a_patch_whose_place_is_a_tie(tmp_path):
    twin = "line9 = 9\nline10 = 10\nline11 = 11\n"
    repo = with_bare_patch(tmp_path, numbered(4) + twin + numbered(5) + twin)

    conflict, _ = stop(repo, *APPLY, "--resolve")

    assert conflict["files"] == ["b.py"]


def test_the_end_of_a_resolved_apply_names_refresh(three):
    extract(three)
    stop(three, *APPLY)[1].write(MERGED)

    assert "portkit refresh --branch ported" in three.portkit("continue").out


def test_a_module_that_is_left_with_nothing_is_listed(three):
    extract(three)
    _, worktree = stop(three, *APPLY)

    result = resolve(three, worktree, {**MERGED, "b.py": numbered(line5="line5 = 55")})

    assert [record["kind"] for record in result["commits"]] == ["vendor", "vendor", "empty"]
    assert "portkit drop cache" in result["drop"][0]


@pytest.mark.parametrize(("edited", "code"), [(False, 0), (True, 3)])
def test_refresh_empties_such_a_module_unless_it_has_changed_since(three, edited, code):
    extract(three)
    _, worktree = stop(three, *APPLY)
    resolve(three, worktree, {**MERGED, "b.py": numbered(line5="line5 = 55")})
    (patch,) = three.path.glob("patches/cache/*.patch")
    if edited:
        patch.write_text(patch.read_text().replace("None", "True"))

    three.portkit("refresh", "--branch", "ported")
    three.portkit("resolutions", "forget", "--all")

    assert three.portkit(*APPLY, "--force").code == code


def test_rules_and_patches_with_no_base_are_in_the_same_stop(tmp_path):
    base = {"a.py": numbered(line1="d = cuda"), "b.py": numbered()}
    upstream = {
        "a.py": numbered(line1="d = cuda[0]", line9="e = cuda", line15="u = 1"),
        "b.py": numbered(line3="u = 1", line10="line10 = 0"),
    }
    vendor = {"a.py": numbered(line1="d = cuda", line15="v = 1"), "b.py": numbered(line3="v = 1")}
    repo = build(tmp_path, {"Tune": vendor}, upstream, base)
    extract(repo)
    repo.write(
        {
            "patches/series": "tune\nrule\nbare\n",
            "patches/rule/patch.toml": RULE,
            "patches/bare/patch.toml": 'format = 1\nsummary = "Bare"\npatches = ["x.patch"]\n',
            "patches/bare/x.patch": BARE_PATCH,
        }
    )
    conflict, worktree = stop(repo, *APPLY)
    first, second = ((worktree.path / path).read_text() for path in conflict["files"])

    wanted = numbered(line1="d = xpu[0]", line9="e = xpu", line15="v = 2")
    resolve(repo, worktree, {"a.py": wanted, "b.py": numbered(line3="v = 3", line10="p = 0")})

    assert "e = xpu" in first
    assert first.count("<<<<<<<") == 1
    assert "u = 1\n||||||| base\nline3 = 3\n=======\nv = 1\n>>>>>>> tune\n" in second
    assert "||||||| base\nline10 = 10\n=======\nline10 = 'patched'\n>>>>>>> bare\n" in second
    assert added(repo, "ported~2") == ["v = 2", "v = 3"]
    assert added(repo, "ported~1") == ["d = xpu[0]", "e = xpu"]
    assert added(repo, "ported") == ["p = 0"]


@pytest.mark.parametrize(("line", "warned"), [("u = g(xpu)", False), ("u = h(cuda)", True)])
def test_a_rule_reaches_both_sides_of_a_hunk_and_warns_of_a_resolution(tmp_path, line, warned):
    base, vendor, upstream = (
        {"a.py": numbered(line1="cuda = 1", line15=text)} for text in ("", "v = 1", "u = g(cuda)")
    )
    repo = build(tmp_path, {"Tune": vendor}, upstream, base)
    extract(repo)
    repo.write({"patches/series": "tune\nrule\n", "patches/rule/patch.toml": RULE})
    _, worktree = stop(repo, *APPLY)
    shown = (worktree.path / "a.py").read_text()

    result = resolve(repo, worktree, {"a.py": numbered(line1="xpu = 1", line15=line)})

    assert "<<<<<<< HEAD\nu = g(xpu)\n" in shown
    assert any("would rewrite" in warning for warning in result["warnings"]) == warned


def test_a_rule_that_found_nothing_is_not_lost_among_the_other_conflicts(three):
    extract(three)
    three.write({"patches/rule/patch.toml": RULE})
    _, worktree = stop(three, *APPLY)

    result = resolve(three, worktree, MERGED)

    assert result["commits"][-1]["kind"] == "excluded"
    assert "rule is not on the branch" in result["warnings"][0]
    assert result["drop"] == []


def test_a_fork_with_merges_keeps_what_they_wrote(tmp_path):
    vendor = {"Tune": {"a.py": numbered(line3="v = 1")}}
    repo = build(tmp_path, vendor, {"a.py": numbered(line3="u = 1")})
    repo.switch("vendor")
    repo.run("merge", "main")
    repo.commit("Merge main", {"a.py": numbered(line3="v = 2"), "glue.py": "glue = 1\n"})
    repo.switch("main")
    repo.commit("Upstream again", {"b.py": numbered(line1="u = 2")})

    result = repo.portkit(*PORT, "--at-once", "--json").json

    assert repo("diff", "--name-only", "vendor", "ported") == "b.py"
    assert result["left_behind"] == []


def test_picks_from_different_bases_stop_once(three):
    picks = ("--pick", "vendor", "--pick", "vendor~2", "--onto", "main", "--branch", "ported")

    conflict, _ = stop(three, "port", *picks)

    assert conflict["owners"] == {"a.py": [1], "b.py": [0]}


def test_the_resolution_is_remembered_through_undo(three):
    _, worktree = stop(three, *PORT)
    resolve(three, worktree, MERGED)
    trees = three("log", "--format=%T", "ported")
    three.portkit("undo")

    again = three.portkit(*PORT, "--at-once", "--json").json

    assert three("log", "--format=%T", "ported") == trees
    assert {done["by"] for record in again["commits"] for done in record["resolved"]} == {"memory"}


def test_abort_remembers_the_files_that_were_finished(three):
    _, worktree = stop(three, *PORT)
    worktree.write({"a.py": MERGED["a.py"]})
    three.portkit("abort")

    conflict, _ = stop(three, *PORT)

    assert conflict["files"] == ["b.py"]


def test_what_was_resolved_step_by_step_is_reused(three):
    worktree = Git(three.portkit(*PORT, "--json").json["conflict"]["worktree"])
    first = numbered(line3="line3 = str('xpu')", line4="line4 = int(4)")
    for files in ({"a.py": first}, {"a.py": MERGED["a.py"]}, {"b.py": MERGED["b.py"]}):
        worktree.write(files)
        three.portkit("continue")

    assert three.portkit(*PORT, "--at-once", "--force").code == 0


def test_a_killed_continue_keeps_the_resolution(three):
    _, worktree = stop(three, *PORT)
    worktree.write(MERGED)
    for _ in islice(each_fault(three, ["continue"], kill), 5):
        three.portkit("continue")
        assert added(three, "ported~1") == ["line4 = int(128)"]


def test_a_report_of_the_stop_calls_no_commit_ported(tmp_path):
    vendor = {"Clean": {"b.py": "b = 1\n"}, "Tune": {"a.py": numbered(line3="v = 1")}}
    repo = build(tmp_path, vendor, {"a.py": numbered(line3="u = 1")})

    stop(repo, *PORT, "--report", "port.md")

    assert "Clean" in (repo.path / "port.md").read_text().partition("Waiting:")[2]


def test_skip_is_refused_and_the_stop_stays(three):
    _, worktree = stop(three, *PORT)

    refused = three.portkit("skip")

    assert refused.code == 2
    assert "--no-at-once" in refused.err
    resolve(three, worktree, MERGED)


def test_a_stepwise_conflict_counts_the_stops_ahead_and_names_the_flag(three):
    done = three.portkit(*PORT)

    assert "2 more stops ahead" in done.out
    assert "--at-once" in done.out


@pytest.mark.parametrize(("flags", "files"), [((), 2), (("--no-at-once",), 1)])
def test_init_turns_it_on_and_a_flag_turns_it_off(three, flags, files):
    three.portkit("init")

    assert len(three.portkit(*PORT, *flags, "--json").json["conflict"]["files"]) == files


def random_edit(rng, files, word):
    """Edit a few statements. A file is a list of statements, some of several lines."""
    files = {path: list(statements) for path, statements in files.items()}
    for _ in range(rng.randint(1, 3)):
        path, name = rng.choice(["a.py", "b.py", "c.py"]), f"{word}{rng.randrange(1000)}"
        statements = files.setdefault(path, [])
        at = rng.randint(0, len(statements))
        new = rng.choice([f"{name} = 1", f"if {name}:\n    go({at})", f"{name} = [\n    {at},\n]"])
        statements[at : at + rng.randrange(3)] = [new] * (rng.random() < 0.8)
        if rng.random() < 0.05 and len(files) > 1:
            del files[path]
    return files


def texts(files, before=()):
    content = {path: "".join(f"{line}\n" for line in lines) for path, lines in files.items()}
    return dict.fromkeys(before) | content


def conflicts_in_git(repo, branch):
    repo.run("merge", "--no-commit", "--no-ff", branch)
    paths = repo("diff", "--name-only", "--diff-filter=U").splitlines()
    repo.run("merge", "--abort")
    return set(paths)


@pytest.mark.parametrize("seed", [0, 1, 2, 26])
def test_any_resolution_of_a_random_stack_becomes_modules_that_rebuild_it(tmp_path, seed):
    rng = random.Random(seed)
    base = {path: numbered(12).replace("line", path[0]).splitlines() for path in ("a.py", "b.py")}
    vendor, top = {}, base
    for number in range(5):
        before, top = top, random_edit(rng, top, "vendor")
        vendor[f"Change {number}"] = texts(top, before)
    repo = build(tmp_path, vendor, {}, texts(base))
    extract(repo)
    repo("branch", "ported", "vendor")
    # The second move starts from modules with different bases, as not all were refreshed.
    for _ in range(2):
        before, base = base, random_edit(rng, base, "upstream")
        repo.commit("Upstream moves on", texts(base, before))
        by_git = conflicts_in_git(repo, "ported")

        conflict = repo.portkit(*APPLY, "--discard", "--at-once", "--json").json["conflict"]
        if conflict:
            worktree = Git(conflict["worktree"])
            sides = {path: rng.choice([top, base]).get(path) for path in ("a.py", "b.py", "c.py")}
            top = random_edit(rng, {path: side for path, side in sides.items() if side}, "user")
            resolve(repo, worktree, texts(top, [path.name for path in worktree.path.glob("*.py")]))
        refreshed = repo.portkit("refresh", "--branch", "ported")
        repo.portkit("resolutions", "forget", "--all")
        again = repo.portkit(*APPLY[:4], "--dry-run", "--no-check", "--json")

        assert set(conflict["files"] if conflict else ()) <= by_git
        for commit in repo("rev-list", "main..ported").split():
            for path in repo("ls-tree", "--name-only", commit).split():
                assert compiles(repo.read(commit, path))
        assert refreshed.code == 0, refreshed.text
        assert again.code == 0, again.text
        assert repo.tree(again.json["head"]) == repo.tree("ported")
