"""`--pr` and `--pick`."""

import pytest

from tests.support import numbered

HELPER = "Helper <helper@example.com>"


def port(git, *args, onto="main", code=0):
    done = git.portkit("port", "--onto", onto, "--dry-run", "--no-check", "--json", *args)
    assert done.code == code, done.text
    return done.json


def changed(git, result):
    return git("diff", "--name-only", result["onto"], result["head"]).split()


def open_pull(git, number, start, *commits):
    git("switch", "-q", "--detach", start)
    for commit in commits:
        git.commit(*commit)
    git("update-ref", f"refs/pull/{number}/head", "HEAD")
    git.switch("main")
    return git.rev(f"refs/pull/{number}/head")


@pytest.fixture
def project(git):
    """PR 1 is aimed at `main`, and PR 2 at `release/1`."""
    git.commit("Start", {"core.py": numbered()})
    git.switch("release/1", "main")
    git.commit("Release only", {"version.txt": "1\n"})
    open_pull(
        git,
        1,
        "main",
        ("Add a\n\nWhy.\n\nSigned-off-by: Vendor <vendor@example.com>", {"a.py": "a = 1\n"}),
        (
            f"Add b\n\nSigned-off-by: {HELPER}\nCo-authored-by: Third <t@example.com>",
            {"b.py": "b = 1\n"},
            HELPER,
        ),
    )
    open_pull(git, 2, "release/1", ("Fix", {"fix.py": "fix = 1\n"}))
    git.commit("Upstream work", {"core.py": numbered(line15="up = 1")})
    return git


def test_a_pull_request_is_one_commit_that_credits_everyone(project):
    result = port(project, "--pr", 1)
    head = project.rev("refs/pull/1/head")
    assert [(c["source"], c["pull_request"]) for c in result["commits"]] == [(head, 1)]
    assert project("log", "-1", "--format=%an%n%B", result["head"]).splitlines() == [
        *("Vendor", "Add a", "", "Why.", "", "* Add b", ""),
        "Signed-off-by: Vendor <vendor@example.com>",
        f"Signed-off-by: {HELPER}",
        "Co-authored-by: Third <t@example.com>",
        f"Co-authored-by: {HELPER}",
        f"(cherry picked from commit {head})",
    ]


def test_it_is_measured_from_the_nearest_upstream_branch(project):
    named = port(project, "--pr", 2, "--upstream", "main", "--upstream", "release/*")
    assert changed(project, named) == ["fix.py"]
    assert changed(project, port(project, "--pr", 2)) == ["fix.py", "version.txt"]


def test_an_older_target_gets_none_of_the_commits_under_it(project):
    open_pull(project, 3, "main", ("New", {"new.py": "new = 1\n"}))
    assert changed(project, port(project, "--pr", 3, onto="main~1")) == ["new.py"]


def test_picks_and_pull_requests_keep_the_order_given(project):
    result = port(project, "--pr", 2, "--pick", "release/1", "--pr", 1, "--upstream", "release/1")
    assert [c["subject"] for c in result["commits"]] == ["Fix", "Release only", "Add a"]


def test_one_stacked_on_another_brings_only_its_own_commits(project):
    open_pull(project, 3, "refs/pull/1/head", ("On top", {"a.py": "a = 2\n"}))
    assert project.read(port(project, "--pr", 1, "--pr", 3)["head"], "a.py") == b"a = 2\n"


def test_it_is_fetched_afresh_with_its_branch_and_no_ref_moves(project, tmp_path):
    clone = project.clone(tmp_path / "clone", "--single-branch")
    refs = clone("for-each-ref")
    assert changed(clone, port(clone, "--pr", 2)) == ["fix.py"]
    project.commit("Newer upstream work", {"newer.py": "x = 1\n"})
    head = open_pull(project, 2, "main", ("Rewritten", {"again.py": "x = 1\n"}))
    result = port(clone, "--pr", 2, "--remote", "origin")
    assert (result["commits"][0]["source"], changed(clone, result)) == (head, ["again.py"])
    assert clone("for-each-ref") == refs


def test_offline_reads_the_local_ref(project, tmp_path):
    clone = project.clone(tmp_path / "clone")
    assert "git fetch origin" in port(clone, "--pr", 2, "--offline", code=2)["error"]["hint"]
    clone("fetch", "-q", "origin", "refs/pull/2/head:refs/pull/2/head")
    clone("remote", "set-url", "origin", tmp_path / "gone")
    assert changed(clone, port(clone, "--pr", 2, "--offline")) == ["fix.py"]
    assert "out of date" in port(clone, "--pr", 2)["warnings"][0]
    assert "gone" in port(clone, "--pr", 2, "--remote", "origin", code=2)["error"]["message"]


def test_an_unknown_pull_request_or_option_like_remote_is_refused(project, tmp_path):
    clone = project.clone(tmp_path / "clone")
    assert "no pull request 9" in port(clone, "--pr", 9, code=2)["error"]["message"]
    port(clone, "--pr", 1, "--remote=--upload-pack=touch ran", code=2)
    assert not (clone.path / "ran").exists()


def test_its_own_branch_or_a_merge_of_it_does_not_hide_it(project):
    project("branch", "topic", "refs/pull/1/head")
    project("merge", "-q", "--no-ff", "topic")
    result = port(project, "--pr", 1, "--upstream", "*", onto="release/1")
    assert changed(project, result) == ["a.py", "b.py"]
    assert port(project, "--pr", 1)["commits"][0]["kind"] == "upstream"


def test_a_commit_can_be_excluded_from_it(project):
    result = port(project, "--pr", 1, "--exclude", "refs/pull/1/head~1")
    assert [commit["kind"] for commit in result["commits"]] == ["excluded", "vendor"]
    assert changed(project, result) == ["b.py"]


def test_a_picked_merge_brings_what_it_merged(project):
    project("merge", "-q", "--no-ff", "refs/pull/1/head")
    assert changed(project, port(project, "--pick", "main", onto="release/1")) == ["a.py", "b.py"]
    ranged = port(project, "--pick", "main~1..main", onto="release/1")
    assert [commit["kind"] for commit in ranged["commits"]] == ["vendor", "vendor", "merge"]


def test_a_base_that_has_moved_on_is_not_undone(project):
    assert changed(project, port(project, "--pr", 1, "--base", "main")) == ["a.py", "b.py"]


def test_a_mirror_measures_it_from_its_own_branches(project, tmp_path):
    project("update-ref", "refs/remotes/origin/stray", "main")
    mirror = project.clone(tmp_path / "mirror", "--mirror")
    assert changed(mirror, port(mirror, "--pr", 2, "--offline")) == ["fix.py"]


def test_measured_from_head_it_points_out_a_nearer_branch(project):
    assert "holds 1 of the 2 commits" in port(project, "--pr", 2)["warnings"][0]
    assert port(project, "--pr", 1)["warnings"] == []


def test_a_merge_request_is_read_and_its_remote_named(project, tmp_path):
    ref = "refs/merge-requests/5/head"
    project("update-ref", ref, "refs/pull/2/head")
    clone = project.clone(tmp_path / "clone")
    result = port(clone, "--pr", 5)
    assert changed(clone, result) == ["fix.py"]
    assert result["commits"][0]["notes"] == [f"read from origin ({ref})"]
    for command in ("extract", "forecast", "scan"):
        assert f"read from origin ({ref})" in clone.portkit(command, "--pr=5", "--onto=main").text
    clone("fetch", "-q", "origin", f"{ref}:refs/remotes/origin/merge-requests/5")
    assert changed(clone, port(clone, "--pr", 5, "--offline")) == ["fix.py"]


@pytest.mark.parametrize("names", [("upstream", "origin"), ("lab", "hub"), ("origin", "hub")])
def test_two_remotes_with_one_number_need_a_choice(project, tmp_path, names):
    other = project.clone(tmp_path / "other", "--mirror")
    other("update-ref", "refs/merge-requests/1/head", "refs/pull/2/head")
    other("update-ref", "-d", "refs/pull/1/head")
    clone = project.clone(tmp_path / "clone", "--origin", names[0])
    clone("remote", "add", names[1], other.path)
    message = port(clone, "--pr", 1, code=2)["error"]["message"]
    assert f"{names[0]} (refs/pull/1/head)" in message
    assert f"{names[1]} (refs/merge-requests/1/head)" in message
    assert changed(clone, port(clone, "--pr", 1, "--remote", names[1])) == ["fix.py"]
    assert changed(clone, port(clone, "--pr", 2)) == ["fix.py"], "the same head is no choice"


def test_a_refused_login_says_so(project, tmp_path):
    clone = project.clone(tmp_path / "clone", "--origin", "upstream")
    clone("remote", "add", "origin", "git@lab.invalid:fork.git")
    clone("config", "core.sshCommand", "echo 'Permission denied (publickey).' >&2; false")
    error = port(clone, "--pr", 2, "--remote", "origin", code=2)["error"]
    assert error["message"].startswith("origin refused the login")
    assert "origin refused the login" in port(clone, "--pr", 2)["warnings"][0]


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ("ERROR: Repository not found.", "origin refused the login, or has no such repository"),
        ("could not read Password for https://s3cret@lab.invalid", "origin refused the login: "),
        ("Connection refused", "origin did not answer"),
    ],
)
def test_a_failure_names_its_cause_and_no_token(project, said, message):
    project("remote", "add", "origin", "git@lab.invalid:fork.git")
    project("config", "core.sshCommand", f"echo '{said}' >&2; false")
    error = port(project, "--pr", 9, code=2)["error"]["message"]
    assert error.startswith(message)
    assert "s3cret" not in error


def test_while_upstream_is_down_another_remotes_number_is_only_offered(project, tmp_path):
    clone = project.clone(tmp_path / "clone")
    clone("remote", "add", "upstream", tmp_path / "gone")
    error = port(clone, "--pr", 2, code=2)["error"]
    assert error["message"].startswith("upstream did not answer")
    assert "give --remote origin" in error["hint"]


@pytest.mark.parametrize("options", [(), ("--upstream", "upstream/main")])
def test_one_aimed_at_the_fork_does_not_bring_the_fork(project, tmp_path, options):
    clone = project.clone(tmp_path / "clone")
    upstream = project.clone(tmp_path / "upstream", "--bare", "--single-branch")
    clone("remote", "add", "-f", "upstream", upstream.path)
    assert changed(clone, port(clone, "--pr", 2, *options)) == ["fix.py"]


def test_a_named_upstream_does_not_hide_a_nearer_branch(project, tmp_path):
    clone = project.clone(tmp_path / "clone")
    (warning,) = port(clone, "--pr", 2, "--upstream", "main")["warnings"]
    assert "holds 1 of the 2 commits" in warning


def test_a_stale_copy_of_its_own_branch_hides_no_commit(project, tmp_path):
    project("branch", "topic", "refs/pull/1/head~1")
    clone = project.clone(tmp_path / "clone", "--origin", "upstream")
    project("branch", "-f", "topic", "refs/pull/1/head")
    assert changed(clone, port(clone, "--pr", 1)) == ["a.py", "b.py"]


def test_the_hosts_trial_merge_shows_the_target_unless_it_is_stale(project, tmp_path):
    project("branch", "backup", "refs/pull/1/head~1")
    for number, merged in (1, "refs/pull/1/head"), (2, "release/1"):
        merge = project("commit-tree", "-m", "Trial", "-p", "main", "-p", merged, "main^{tree}")
        project("update-ref", f"refs/pull/{number}/merge", merge)
    clone = project.clone(tmp_path / "clone", "--no-local")
    assert changed(clone, port(clone, "--pr", 1)) == ["a.py", "b.py"]
    assert changed(clone, port(clone, "--pr", 2)) == ["fix.py"]
