"""`--consolidate` and `--group`."""

import ast
import random

import pytest

from portkit.errors import PortkitError
from portkit.history.group_file import Group, load_groups, path_groups
from portkit.history.port_plan import Sources, plan_sources
from portkit.settings import Settings
from portkit_runtime import PatchError
from tests.support import numbered

HELPER = "Helper <helper@example.com>"


def rebuild(git, *args, onto="main", code=0):
    words = ["--from", "vendor", "--consolidate", "--onto", onto, "--dry-run", "--no-check"]
    done = git.portkit("port", *words, "--json", *args)
    assert done.code == code, done.text
    return done.json


def patches(git, result):
    ported = [commit for commit in result["commits"] if commit["ported"]]
    return {
        commit["subject"]: git("show", "--name-only", "--format=", commit["ported"]).split()
        for commit in ported
    }


def assert_every_step_parses(git, result):
    for commit in filter(None, (commit["ported"] for commit in result["commits"])):
        for path in git("show", "--name-only", "--diff-filter=d", "--format=", commit).split():
            if path.endswith(".py"):
                ast.parse(git.read(commit, path))


@pytest.fixture
def start(git):
    git.commit("Start", {"core.py": numbered(), "util.py": numbered(5)})
    git.switch("vendor", "main")
    return git


@pytest.fixture
def tangled(start):
    git = start
    git.commit("Draft", {"core.py": numbered(line3="draft = 1")})
    git.commit("Attention", {"core.py": numbered(line3="a = 1"), "ops/attention.py": numbered(4)})
    git.commit("Cache", {"core.py": numbered(line3="a = 1", line9="c = 1")}, author=HELPER)
    git.commit("Polish", {"ops/attention.py": numbered(4, line2="p = 1")}, author=HELPER)
    git.commit("Trim", {"util.py": numbered(3)})
    git.switch("main")
    git.commit("Up", {"core.py": numbered(line3="up = 1")})
    git.switch("vendor")
    git("merge", "-q", "--no-commit", "-Xours", "main")
    git.commit("Merge main", {"hidden.py": "h = 1\n"})
    return git


def test_the_series_gives_the_forks_tree_a_patch_for_each_change(tangled):
    result = rebuild(tangled)
    assert tangled.tree(result["head"]) == tangled.tree("vendor")
    assert result["left_behind"] == []
    assert patches(tangled, result) == {
        "Attention": ["core.py", "ops/attention.py"],
        "Cache": ["core.py"],
        "Trim": ["util.py"],
        f"Carry the changes made inside merge {tangled.rev('vendor')[:10]}": ["hidden.py"],
    }


def test_each_patch_credits_its_commits_and_no_commit_goes_unlisted(tangled):
    commits = {commit["subject"]: commit for commit in rebuild(tangled)["commits"]}
    message = tangled("log", "-1", "--format=%B", commits["Attention"]["ported"])
    assert f'Consolidated-from: {tangled.rev("vendor~2")} ("Polish")' in message
    assert f"Co-authored-by: {HELPER}" in message
    assert tangled("log", "-1", "--format=%an", commits["Cache"]["ported"]) == "Helper"
    assert "superseded" in commits["Draft"]["reason"]
    listed = {oid for commit in commits.values() for oid in (commit["source"], *commit["sources"])}
    assert listed == set(tangled("rev-list", "main..vendor").split())


def test_definitions_appended_to_one_file_keep_their_own_patches(start):
    text = ""
    for name in "abc":
        text += f"\n\n@cached\ndef {name}():\n    return 1\n"
        start.commit(f"Add {name}", {"util.py": numbered(5) + text})
    assert list(patches(start, rebuild(start))) == ["Add a", "Add b", "Add c"]


def test_a_merged_topic_branch_is_one_patch(start):
    start.switch("topic", "vendor")
    start.commit("wip", {"a.py": "a = 1\n"})
    start.commit("more", {"b.py": "b = 1\n"})
    start.switch("vendor")
    start("merge", "-q", "--no-ff", "-m", "Add the feature (#7)", "topic")
    assert patches(start, rebuild(start)) == {"Add the feature (#7)": ["a.py", "b.py"]}


def merge_branch(git, message, *subjects):
    git("switch", "-q", "-C", "topic", "vendor")
    for subject in subjects:
        git.commit(subject, {f"{subject.split()[0]}.py": "x = 1\n"})
    git.switch("vendor")
    git("merge", "-q", "--no-ff", "-m", message, "topic")


def test_a_topic_takes_its_pull_requests_title_and_keeps_the_sign_off(start):
    sign_off = "Signed-off-by: Vendor <vendor@example.com>"
    merge_branch(start, "Merge pull request #7 from x\n\nThe feature", f"a\n\n{sign_off}", "b")
    result = rebuild(start)
    assert patches(start, result) == {"The feature": ["a.py", "b.py"]}
    assert sign_off in start("log", "-1", "--format=%B", result["head"])


def test_a_merge_of_finished_work_is_no_topic(start):
    merge_branch(start, "Merge branch 'vendor' of example.com:fork", "a", "b")
    merge_branch(start, "Release (#3)", "c (#1)", "d (#2)")
    assert list(patches(start, rebuild(start))) == ["a", "b", "c (#1)", "d (#2)"]


def test_a_squash_on_the_main_line_outranks_its_drafts(start):
    start.switch("drafts", "vendor")
    start.commit("wip", {"new.py": numbered()})
    start.commit("Later", {"new.py": numbered(line3="later = 1")})
    start.switch("vendor")
    start.commit("The feature", {"new.py": numbered()})
    start("merge", "-q", "-Xtheirs", "drafts")
    assert patches(start, rebuild(start)) == {"The feature": ["new.py"]}


def test_a_stub_does_not_own_the_file_that_replaced_it(start):
    start.commit("Stub", {"new.py": numbered(1)})
    start.commit("The feature", {"new.py": numbered()})
    assert patches(start, rebuild(start)) == {"The feature": ["new.py"]}


def test_a_base_that_is_ahead_of_the_fork_is_pointed_out(fork):
    fork.commit("More", {"more.py": "x = 1\n"})
    assert "on a wrong base" in rebuild(fork, "--base", "main")["warnings"][0]
    assert rebuild(fork, "--base", "main~2")["warnings"] == []


def test_edits_that_do_not_parse_apart_are_joined(start):
    def call(opening, closing, last="z = 0"):
        return f"x = {opening}\n    1,\n    2,\n    3,\n{closing}\ny = 0\n{last}\n"

    start.switch("main")
    start.commit("Call", {"call.py": call("[", "]")})
    start("branch", "-f", "vendor")
    start.switch("vendor")
    start.commit("Tuple", {"call.py": call("(", ")"), "a.py": "a = 1\n"})
    start.commit("Apart", {"call.py": call("(", ")", "z = 1")})
    start.commit("Comment", {"call.py": call("(", ")  # why", "z = 1"), "b.py": "b = 1\n"})
    result = rebuild(start)
    assert_every_step_parses(start, result)
    assert patches(start, result)["Apart"] == ["call.py"]


def test_every_kind_of_file_survives(start):
    start.commit(
        "Odd", {"blob.bin": b"\0\1", "crlf.txt": "a\r\nb", "é -x.txt": "", "bad.py": "def (\n"}
    )
    start.commit("Rename", {"core.py": None, "moved.py": numbered()})
    start.commit("Edit", {"moved.py": numbered(line9="x = 1") + "\n\ndef f():\n    pass\n"})
    start.commit("Remove", {"util.py": None})
    start.commit("Folder", {"util.py/inner.txt": "x\n"})
    (start.path / "link").symlink_to("moved.py")
    start("add", "link")
    start("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},sub")
    start("update-index", "--chmod=+x", "crlf.txt")
    start.commit("Modes")
    assert start.tree(rebuild(start)["head"]) == start.tree("vendor")


def test_a_rename_stays_in_one_patch_so_that_upstreams_edit_follows_it(start):
    start.commit("Copy", {"moved.py": numbered(line3="own = 1")})
    start.commit("Remove", {"core.py": None})
    start.switch("main")
    start.commit("Up", {"core.py": numbered(line15="up = 1")})
    text = start.read(rebuild(start)["head"], "moved.py").decode()
    assert text == numbered(line3="own = 1", line15="up = 1")


def test_a_file_that_upstream_took_whole_does_not_conflict_in_pieces(start):
    first = "def a():\n    pass\n"
    whole = f"{first}\n\ndef b():\n    pass\n"
    start.commit("A", {"new.py": first, "a.txt": "a\n"})
    start.commit("B", {"new.py": whole, "b.txt": "b\n"})
    start.switch("main")
    start.commit("Take", {"new.py": whole})
    assert patches(start, rebuild(start)) == {"A": ["a.txt"], "B": ["b.txt"]}


def test_a_blobless_clone_and_odd_settings_give_the_same_patches(tangled, tmp_path):
    tangled("config", "uploadpack.allowFilter", "true")
    clone = tangled.clone(tmp_path / "clone", "--bare", "--filter=blob:none")
    for setting in (
        "diff.noprefix=true",
        "diff.interHunkContext=9",
        "color.ui=always",
        "diff.external=false",
    ):
        clone("config", *setting.split("="))
    subjects = [[c["subject"] for c in rebuild(git)["commits"]] for git in (clone, tangled)]
    assert subjects[0] == subjects[1]


def test_an_excluded_commit_is_taken_out_or_refused(tangled):
    result = rebuild(tangled, "--exclude", "vendor~1")
    assert tangled("diff", "--name-only", result["head"], "vendor") == "util.py"
    assert "later commits" in rebuild(tangled, "--exclude", "vendor~4", code=2)["error"]["message"]


@pytest.mark.parametrize("seed", range(6))
def test_a_random_fork_is_rebuilt_exactly_and_merges_as_git_does(git, seed):
    rng = random.Random(seed)
    blocks = [
        "def f{0}():\n    return {0}\n",
        "x{0} = [\n    {0},\n]\n",
        "if x:\n    y = {0}\n",
        "\n",
    ]

    def block():
        return rng.choice(blocks).format(rng.randrange(50))

    def edit(files):
        name = rng.choice(sorted(files))
        for _ in range(2):
            place = rng.randrange(len(files[name]))
            files[name][place : place + rng.randrange(2)] = [
                block() for _ in range(rng.randrange(3))
            ]
        git.commit(f"Edit {rng.random()}", {name: "".join(files[name])})

    first = {name: [block() for _ in range(30)] for name in ("a.py", "b.py", "c.py")}
    base = git.commit("Start", {name: "".join(parts) for name, parts in first.items()})
    for branch, commits in (("next", 2), ("vendor", 8)):
        git.switch(branch, base)
        files = {name: list(parts) for name, parts in first.items()}
        for _ in range(commits):
            edit(files)
    result = rebuild(git)
    assert git.tree(result["head"]) == git.tree("vendor")
    assert_every_step_parses(git, result)
    git("switch", "-q", "--detach", "next")
    if git.run("merge", "vendor").returncode:
        stopped = rebuild(git, onto="next", code=3)["conflict"]["files"]
        assert set(stopped) <= set(git("diff", "--name-only", "--diff-filter=U").split())
    else:
        assert git.tree(rebuild(git, onto="next")["head"]) == git.tree("HEAD")


def grouped(repo, path, text):
    path.write_bytes(text.encode())
    return plan_sources(repo, Sources("vendor"), "main", Settings(), groups=load_groups(str(path)))


def test_groups_take_commits_before_paths_and_keep_the_proof(tangled, repo, tmp_path):
    text = f"""\ufeff# Our features
        [[group]]
        name = "attention"
        summary = "Attention for the XPU"
        paths = ["ops", "**/core.py"]
        [[group]]
        name = "cache"
        commits = ["{tangled.rev("vendor~3")[:12]}"]
        [[group]]
        name = "idle"
        paths = ["nothing/*"]
    """
    plan = grouped(repo, tmp_path / "groups.toml", text.replace("\n", "\r\n"))
    series = [record for record in plan.commits if record.change]
    assert [(r.module, [edit.path for edit in r.change.edits]) for r in series] == [
        ("attention", ["core.py", "ops/attention.py"]),
        ("cache", ["core.py"]),
        (None, ["util.py"]),
        (None, ["hidden.py"]),
    ]
    assert series[0].subject == "Attention for the XPU"
    assert series[-1].change.tree == tangled.tree("vendor")
    assert "path 'nothing/*' matches no changed file" in plan.warnings[0]
    assert "idle takes no change" in plan.warnings[1]
    assert "2 files" in plan.warnings[2]


@pytest.mark.parametrize(
    ("glob", "covered"),
    [
        *((glob, ["ops/[x]/a.py"]) for glob in ("./ops", "/ops/", "ops\\[x]", "**/ops/**/*.py")),
        (".", ["ops/[x]/a.py", "opsx.py"]),
        ("op", []),
    ],
)
def test_a_groups_paths_read_as_people_write_them(glob, covered):
    found, warnings = path_groups([Group("a", paths=[glob])], ["ops/[x]/a.py", "opsx.py"])
    assert (list(found), bool(warnings)) == (covered, not covered)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no .*table"),
        ("format = 2", "format 2"),
        ("[[group]]\nname = 'a'", "no paths"),
        ("[[group]]\nname = 'a'\npath = ['x']", "did you mean 'paths'"),
        ("[[group]]\nname = '../a'\npaths = ['x']", r"\.\./a"),
        ("[[group]]\nname = 'a'\npaths = ['x']\n" * 2, "two groups"),
        ("[[group]]\nname = 'a'\npaths = ['']", "empty path"),
        ("[[group]]\nname = 'a'\npaths = ['x']\nsummary = \"\\u0000\"", "NUL"),
        pytest.param(f"[[group]]\nname = 'a'\npaths = {['x'] * 2001}", "2,000", id="too many"),
        ("[[group]]\nname = 'a'\ncommits = ['--all']", "group a, commit '--all'"),
    ],
)
def test_a_bad_group_file_is_refused(fork, repo, tmp_path, text, words):
    with pytest.raises((PortkitError, PatchError), match=words):
        grouped(repo, tmp_path / "groups.toml", text)


def test_a_damaged_group_file_loads_or_is_refused(tmp_path):
    rng, path = random.Random(1), tmp_path / "groups.toml"
    good = b"format = 1\n[[group]]\nname = 'a'\ntags = ['t']\npaths = ['x/[a-z]*', '**/y']\n"
    outcomes = set()
    for _ in range(400):
        place = rng.randrange(len(good))
        noise = bytes(rng.choices(b"[]'=*-\\.\n\0\xff1a", k=rng.randrange(3)))
        path.write_bytes(good[:place] + noise + good[place + rng.randrange(4) :])
        try:
            outcomes.add("x/a" in path_groups(load_groups(str(path)), ["x/a"])[0])
        except (PortkitError, PatchError):
            outcomes.add("refused")
    assert outcomes == {True, False, "refused"}
