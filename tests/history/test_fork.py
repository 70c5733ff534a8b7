"""What `scan` says of each commit in a fork."""

import random

import pytest

from portkit.git import repo as repo_module
from portkit.git.commits import write_commit
from portkit.git.trees import diff_trees
from portkit.history.port_plan import Sources, plan_sources
from portkit.settings import Settings
from tests.conflicts.helpers import tree_with
from tests.support import Git, numbered


def scan(git, *args, onto="main"):
    done = git.portkit("scan", "--from", "vendor", "--onto", onto, "--json", *args)
    assert done.code == 0, done.text
    return done.json


def kinds(git, *args, **options):
    return {commit["subject"]: commit["kind"] for commit in scan(git, *args, **options)["commits"]}


def refusal(git, *args):
    done = git.portkit("scan", "--json", *args)
    assert done.code == 2, done.text
    return " ".join(done.json["error"].values())


@pytest.fixture
def start(git):
    git.commit("Start", {"core.py": numbered(), "util.py": numbered(5)})
    git.switch("vendor", "main")
    return git


def upstream(git, *commits):
    git.switch("main")
    made = [git.commit(subject, files) for subject, files in commits]
    git.switch("vendor")
    return made


def test_every_kind_is_told_by_content_not_title(start):
    git = start
    git.commit('Revert "nothing"', {"own.py": "own = 1\n"})
    git.commit("Try it", {"util.py": numbered(5, line2="tried = 1")})
    git.commit("Tidy up", {"util.py": numbered(5)})
    git.commit("Nothing")
    git.commit("Fix a bug", {"fix.py": "fixed = 1\n"})
    debug = git.commit("Debug", {"debug.py": "debug = 1\n"})
    upstream(git, ("Upstream one", {"one.py": "one = 1\n"}))
    git("merge", "-q", "-m", "Catch up", "main")
    (two,) = upstream(git, ("Upstream two", {"two.py": "two = 2\n"}))
    git("cherry-pick", two)
    upstream(git, ("Under another name", {"fix.py": "fixed = 1\n"}))

    assert kinds(git, "--exclude", debug) == {
        'Revert "nothing"': "vendor",
        "Try it": "reverted",
        "Tidy up": "reverted",
        "Nothing": "empty",
        "Fix a bug": "upstream",
        "Debug": "excluded",
        "Catch up": "merge",
        "Upstream two": "sync",
    }
    assert scan(git)["left_behind"] == []


def test_scan_prints_reasons_and_keeps_subjects_as_text(start):
    start.commit("[npu] \x1b[31mred", {"own.py": "own = 1\n"})
    start.commit("Nothing")
    out = start.portkit("scan", "--from", "vendor", "--onto", "main").out
    assert "[npu] \\x1b[31mred" in out
    assert "changes nothing" in out
    assert "1 commit to port onto main; left out: 1 empty." in out


def test_a_revert_of_a_revert_counts_once_as_the_original(start):
    start.commit("Feature", {"core.py": numbered(line3="on = 1")})
    start.commit("Off", {"core.py": numbered()})
    start.commit("On again", {"core.py": numbered(line3="on = 1")})
    assert kinds(start) == {"Feature": "vendor", "Off": "reverted", "On again": "reverted"}
    start.commit("Off again", {"core.py": numbered()})
    assert set(kinds(start).values()) == {"reverted"}


def test_a_revert_is_found_across_other_edits_to_the_file(start):
    start.commit("Feature", {"core.py": numbered(line3="on = 1")})
    start.commit("Other", {"core.py": numbered(line3="on = 1", line15="other = 1")})
    start.commit("Off", {"core.py": numbered(line15="other = 1")})
    assert kinds(start) == {"Feature": "reverted", "Other": "vendor", "Off": "reverted"}


def test_moving_a_line_in_two_commits_is_no_revert(start):
    start.commit("Remove", {"util.py": numbered(5).replace("line1 = 1\n", "")})
    start.commit("Add below", {"util.py": numbered(5).replace("line1 = 1\n", "") + "line1 = 1\n"})
    assert set(kinds(start).values()) == {"vendor"}


def test_excluding_a_revert_keeps_its_change(start):
    start.commit("Feature", {"own.py": "own = 1\n"})
    revert = start.commit("Off", {"own.py": None})
    assert kinds(start, "--exclude", revert) == {"Feature": "vendor", "Off": "excluded"}


def test_reverting_upstreams_latest_commit_is_the_vendors_change(git):
    git.commit("Start", {"core.py": numbered()})
    git.switch("vendor", "main")
    upstream(git, ("One", {"one.py": "one = 1\n"}), ("Two", {"core.py": numbered(line3="x = 1")}))
    git("merge", "-q", "--no-ff", "-m", "Sync", "main")
    git.commit("Not on our hardware", {"core.py": numbered()})
    assert kinds(git)["Not on our hardware"] == "vendor"
    assert scan(git)["base"] == git.rev("main")


def test_a_change_is_upstream_even_after_upstream_edited_it_further(start):
    start.commit("Fix", {"core.py": numbered(line3="fix = 1")})
    upstream(
        start,
        ("Other", {"core.py": numbered(line15="x = 1")}),
        ("Take it", {"core.py": numbered(line3="fix = 1", line15="x = 1")}),
        ("Improve it", {"core.py": numbered(line3="fix = 2", line15="x = 1")}),
    )
    assert kinds(start) == {"Fix": "upstream"}


def test_a_change_that_upstream_took_and_reverted_is_still_the_vendors(start):
    start.commit("Fix", {"core.py": numbered(line3="fix = 1")})
    upstream(
        start, ("Take", {"core.py": numbered(line3="fix = 1")}), ("No", {"core.py": numbered()})
    )
    assert kinds(start) == {"Fix": "vendor"}


def test_a_change_that_upstream_took_only_after_the_target_is_ported(start):
    start.commit("Both", {"a.py": "a = 1\n", "b.py": "b = 1\n"})
    upstream(start, ("First half", {"a.py": "a = 1\n"}), ("Second half", {"b.py": "b = 1\n"}))
    assert kinds(start, "--upstream", "main", onto="main~2") == {"Both": "vendor"}


def test_other_indentation_is_another_change(start):
    start.commit("Ours", {"f.py": "if x:\n    a()\n    b()\n"})
    upstream(start, ("Theirs", {"f.py": "if x:\n    a()\nb()\n"}))
    assert kinds(start) == {"Ours": "vendor"}


def test_a_change_inside_a_larger_upstream_commit_is_upstream(start):
    start.commit("Fix", {"core.py": numbered(line3="fix = 1")})
    upstream(start, ("Much", {"core.py": numbered(line3="fix = 1", line15="x = 1"), "a.py": "a\n"}))
    assert kinds(start) == {"Fix": "upstream"}


def test_undoing_part_of_an_earlier_commit_is_not_upstream(start):
    start.commit("Two edits", {"core.py": numbered(line3="a = 1", line15="b = 1")})
    start.commit("One back", {"core.py": numbered(line3="a = 1")})
    assert set(kinds(start).values()) == {"vendor"}


@pytest.mark.parametrize(
    "later",
    [[], [("Improve", {"core.py": numbered(line3="final = 2")})]],
    ids=["as it was", "edited since"],
)
def test_commits_that_upstream_squashed_are_upstream(start, later):
    start.commit("Draft", {"core.py": numbered(line3="draft = 1"), "scratch.txt": "x\n"})
    start.commit("Unrelated", {"own.py": "own = 1\n"})
    start.commit("Final", {"core.py": numbered(line3="final = 1"), "scratch.txt": None})
    start.commit("More", {"core.py": numbered(line3="final = 1", line15="more = 1")})
    upstream(start, ("Squash", {"core.py": numbered(line3="final = 1")}), *later)
    expected = {"Draft": "upstream", "Unrelated": "vendor", "Final": "upstream", "More": "vendor"}
    assert kinds(start) == expected


def test_a_squash_with_extras_is_found_for_forks_and_picks(start):
    start.commit("Draft", {"core.py": numbered(line3="draft = 1")})
    start.commit("Final", {"core.py": numbered(line3="final = 1")})
    upstream(start, ("Squash", {"core.py": numbered(line3="final = 1", line15="extra = 1")}))
    assert set(kinds(start).values()) == {"upstream"}
    picked = start.portkit("scan", "--pick", "main..vendor", "--onto", "main", "--json").json
    assert [commit["kind"] for commit in picked["commits"]] == ["upstream", "upstream"]


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        ({"hidden.py": "x = 1\n"}, ["hidden.py"]),
        ({"own.py": None}, ["own.py"]),
        ({"core.py": numbered(line15="up = 1", line3="sly = 1")}, ["core.py"]),
        ({"core.py": numbered()}, ["core.py"]),
    ],
    ids=["addition", "dropped vendor file", "edit", "dropped upstream edit"],
)
def test_a_change_inside_a_merge_is_left_behind(start, inside, expected):
    start.commit("Own", {"own.py": "own = 1\n"})
    upstream(start, ("Up", {"core.py": numbered(line15="up = 1")}))
    start("merge", "-q", "--no-commit", "main")
    start.commit("Sync", inside)
    assert scan(start)["left_behind"] == expected


def test_clean_merges_leave_nothing_behind_even_with_renames_or_many_parents(start):
    start.commit("Own", {"core.py": numbered(line3="own = 1")})
    for name in ("a", "b"):
        start.switch(name, "main")
        start.commit(name, {f"{name}.py": "x = 1\n"})
    start.switch("vendor")
    start("merge", "-q", "a", "b")
    upstream(start, ("Move", {"core.py": None, "moved.py": numbered(line15="up = 1")}))
    start("merge", "-q", "main")
    assert scan(start)["left_behind"] == []


def squash_sync(git, inside=None):
    git("merge", "-q", "--squash", "main")
    return git.commit("Housekeeping", inside)


@pytest.fixture
def behind(start):
    start.commit("Own", {"core.py": numbered(line3="own = 1")})
    upstream(
        start,
        ("One", {"core.py": numbered(line15="up = 1")}),
        ("Two", {"two.py": numbered(8)}),
        ("Three", {"core.py": numbered(line15="up = 3")}),
    )
    return start


def test_the_true_base_follows_a_squashed_sync(behind):
    synced = behind.rev("main")
    squash_sync(behind, {"hidden.py": "x = 1\n"})
    upstream(behind, ("Four", {"core.py": numbered(line15="up = 4")}))
    result = scan(behind)
    assert [commit["kind"] for commit in result["commits"]] == ["vendor", "sync"]
    assert result["base"] == synced
    assert "in 2 files" in result["base_evidence"][0]
    assert result["left_behind"] == ["hidden.py"]
    assert scan(behind, "--base", "main~4")["base"] == behind.rev("main~4")


def test_a_squashed_sync_is_found_when_the_vendor_edits_every_file(start):
    start.commit("Own", {"core.py": numbered(line3="own = 1")})
    edits = [numbered(line15="a = 1"), numbered(line15="a = 1", line18="b = 1")]
    _, synced = upstream(start, *(("Up", {"core.py": text}) for text in edits))
    squash_sync(start)
    upstream(start, ("Later", {"core.py": numbered(line15="a = 2", line18="b = 1")}))
    assert (scan(start)["base"], kinds(start)["Housekeeping"]) == (synced, "sync")


def test_a_long_squashed_sync_is_found_whatever_its_date(start):
    made = upstream(start, *((f"Up {n}", {f"up{n}.py": numbered()}) for n in range(11)))
    start("merge", "-q", "--squash", "main")
    start.write({"util.py": numbered(5, line2="own = 1")})
    start("commit", "-qam", "Work", env={"GIT_COMMITTER_DATE": "1000000000 +0000"})
    result = scan(start)
    assert (result["base"], result["left_behind"]) == (made[-1], ["util.py"])


def test_a_squashed_sync_that_was_reverted_and_put_back(behind):
    base, sync = behind.rev("main~3"), squash_sync(behind)
    behind("revert", "--no-edit", sync)
    assert scan(behind)["base"] == base
    behind("revert", "--no-edit", "HEAD")
    result = scan(behind)
    assert [c["kind"] for c in result["commits"]] == ["vendor", "sync", "reverted", "reverted"]
    assert result["base"] == behind.rev("main")


def test_the_true_base_goes_back_when_a_merged_sync_is_reverted(behind):
    behind("merge", "-q", "main")
    behind("revert", "--no-edit", "-m1", "HEAD")
    result = scan(behind)
    assert [commit["kind"] for commit in result["commits"]] == ["vendor", "merge", "reverted"]
    assert result["base"] == behind.rev("main~3")


def test_the_true_base_stays_when_a_merge_takes_nothing(behind):
    behind("merge", "-q", "-s", "ours", "main")
    assert scan(behind)["base"] == behind.rev("main~3")


def test_deleting_a_new_upstream_file_does_not_move_the_base(behind):
    behind("merge", "-q", "main")
    behind.commit("Not needed", {"two.py": None})
    assert (scan(behind)["base"], kinds(behind)["Not needed"]) == (behind.rev("main"), "vendor")


def test_a_large_vendor_commit_that_includes_upstreams_work_is_ported(behind):
    squash_sync(behind, {"feature.py": numbered(200)})
    assert kinds(behind)["Housekeeping"] == "vendor"


@pytest.fixture
def releases(git):
    """`vendor` is a fork of v1.0, whose last commit v2.0 does not have."""
    git.commit("Start", {"core.py": numbered()})
    git.switch("release/1", "main")
    git.commit("Release 1", {"version.txt": "1\n"})
    git("tag", "-am", "1", "v1.0")
    git.switch("vendor", "v1.0")
    git.commit("Own", {"own.py": "own = 1\n"})
    git.switch("main")
    git.commit("Release 2", {"version.txt": "2\n"})
    git("tag", "v2.0")
    return git


@pytest.mark.parametrize(
    "args", [["--upstream", "v*"], ["--upstream", "release/*"], ["--base", "v1.0"]]
)
def test_an_old_releases_commits_are_not_the_vendors(releases, args):
    assert kinds(releases, *args) == {"Own": "vendor"}
    assert scan(releases, *args)["base"] == releases.rev("release/1")


def test_upstream_defaults_to_the_remote_of_that_name_and_is_a_setting(releases):
    releases.write({"portkit.toml": 'upstream = ["v1.*"]\n'})
    assert kinds(releases) == {"Own": "vendor"}
    releases.write({"portkit.toml": None})
    releases("update-ref", "refs/remotes/upstream/release/1", "release/1")
    assert kinds(releases) == {"Own": "vendor"}


def test_a_glob_keeps_upstreams_branch_of_the_forks_name(releases):
    releases("update-ref", "refs/remotes/upstream/vendor", "v1.0")
    releases("update-ref", "refs/remotes/origin/vendor", "vendor")
    assert kinds(releases, "--upstream", "*/vendor") == kinds(releases, "--upstream", "v1.0")


def test_a_fork_may_be_a_branch_of_the_upstream_remote(fork):
    fork("update-ref", "refs/remotes/upstream/xpu", "vendor")
    done = fork.portkit("scan", "--from", "upstream/xpu", "--onto", "main", "--json")
    assert [commit["kind"] for commit in done.json["commits"]] == ["vendor", "vendor"]


def test_a_tag_in_the_targets_series_is_upstreams_with_a_warning(releases):
    assert kinds(releases, onto="v2.0") == {"Own": "vendor"}
    assert "took tag v1.0" in scan(releases, onto="v2.0")["warnings"][0]


def test_a_vendors_own_tag_is_only_pointed_out(releases):
    releases.switch("vendor")
    releases.commit("Theirs", {"a.py": "a = 1\n"}, author="Other <other@example.com>")
    releases("tag", "v1.1")
    releases.commit("Last", {"b.py": "b = 1\n"})
    result = scan(releases, onto="main")
    assert len(result["commits"]) == 4
    assert "--upstream v1.1" in result["warnings"][0]


def test_unrelated_history_is_refused_unless_the_base_is_given(git):
    git.commit("Start", {"core.py": numbered()})
    git("switch", "-q", "--orphan", "vendor")
    git.commit("Import", {"core.py": numbered()})
    git.commit("Own", {"own.py": "own = 1\n"})
    assert "unrelated" in refusal(git, "--from", "vendor", "--onto", "main")
    assert kinds(git, "--base", "main") == {"Import": "sync", "Own": "vendor"}


@pytest.mark.parametrize("source", ["--from", "--pick"])
def test_a_shallow_clone_without_the_base_is_refused(fork, tmp_path, source):
    shallow = fork.clone(tmp_path / "shallow", "--depth=1", "--no-single-branch")
    assert "git fetch --unshallow" in refusal(shallow, source, "origin/vendor", "--onto", "main")


def test_a_shallow_clone_that_has_the_base_works(fork, tmp_path):
    fork.switch("side", "main")
    for n in range(4):
        fork.commit("Side", {"side.py": f"side = {n}\n"})
    fork.switch("main")
    fork("merge", "-q", "--no-ff", "side")
    shallow = fork.clone(tmp_path / "shallow", "--bare", "--depth=3", "--no-single-branch")
    assert set(kinds(shallow).values()) == {"vendor"}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], "--from FORK"),
        (["--from=--all"], "not a branch"),
        (["--pick", "main...vendor"], "three dots"),
        (["--pick", "vendor", "--consolidate"], "--from FORK"),
        (["--from", "vendor", "--upstream", "nope/*"], "matches no branch"),
        (["--from", "vendor", "--exclude", "nope"], "--exclude 'nope'"),
    ],
)
def test_bad_sources_are_refused(fork, args, words):
    assert words in refusal(fork, "--onto", "main", *args)


def test_options_that_do_nothing_are_pointed_out(fork):
    assert "leaves nothing out" in scan(fork, "--exclude", "main")["warnings"][0]
    assert "the fork itself" in scan(fork, "--upstream", "vendor")["warnings"][0]
    assert "holds no commit" in scan(fork, "--pick", "vendor..vendor~1")["warnings"][0]


def test_sha256_repositories(tmp_path):
    git = Git.init(tmp_path, "--object-format=sha256")
    git.commit("Start", {"core.py": numbered()})
    git.switch("vendor", "main")
    git.commit("Own", {"core.py": numbered(line3="own = 1")})
    assert kinds(git) == kinds(git, "--consolidate") == {"Own": "vendor"}


def test_a_long_fork_is_read_in_order(git, repo):
    tree = tree_with(repo, None, {"core.py": "x = 0\n"})
    base = tip = write_commit(repo, tree, (), "Base\n")
    for n in range(120):
        tree = tree_with(repo, tree, {f"part{n % 7}.py": f"x = {n}\n"})
        tip = write_commit(repo, tree, (tip,), f"Change {n}\n")
    repo.objects.flush()
    plan = plan_sources(repo, Sources(tip), base, Settings())
    assert [record.subject for record in plan.commits] == [f"Change {n}" for n in range(120)]
    for change in (record.change for record in plan.commits):
        assert change.edits == diff_trees(repo, change.base, change.tree)


def test_a_plain_fork_takes_few_processes(fork, repo, monkeypatch):
    fork.switch("vendor")
    for n in range(10):
        fork.commit("More", {f"more{n}.py": "x = 1\n", "device.py": f"NAME = {n}\n"})
    calls, run_git = [], repo_module.run_git
    monkeypatch.setattr(repo_module, "run_git", lambda a, **k: calls.append(a) or run_git(a, **k))
    plan = plan_sources(repo, Sources("vendor"), "main", Settings())
    assert len(plan.commits) == 12
    assert len(calls) <= 5


@pytest.mark.parametrize("seed", range(6))
def test_porting_a_random_tangled_fork_gives_what_merging_it_gives(git, seed):
    """Each side keeps to its own lines, so nothing conflicts and no change may be lost."""
    rng = random.Random(seed)
    names = ["a.py", "b.py"]
    git.commit("Start", dict.fromkeys(names, numbered(40)))
    git.switch("vendor", "main")

    def edit(rows):
        name, row = rng.choice(names), rng.choice(rows)
        lines = (git.path / name).read_text().splitlines(keepends=True)
        lines[row] = rng.choice([f"line{row + 1} = {row + 1}\n", f"x{row} = 1\n", f"x{row} = 2\n"])
        return git.commit("Edit", {name: "".join(lines)})

    for _ in range(12):
        action = rng.choice(["own", "own", "own", "revert", "merge", "upstream"])
        if action == "own":
            edit([2, 6, 10])
        elif action == "revert":
            edit([2, 6, 10])
            git.run("revert", "--no-edit", "HEAD")
        else:
            git.switch("main")
            edit([25, 30, 35])
            git.switch("vendor")
            if action == "merge":
                git("merge", "-q", "main")
    done = git.portkit(
        "port", "--from", "vendor", "--onto", "main", "--dry-run", "--no-check", "--json"
    )
    git("merge", "-q", "main")
    assert git.tree(done.json["head"]) == git.tree("HEAD")
