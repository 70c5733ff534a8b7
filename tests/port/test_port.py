import pytest

from tests.support import Git, numbered, portkit

PORT = ("port", "--from", "vendor", "--onto", "main", "--branch", "v2")


def test_a_fork_becomes_the_commits_that_cherry_pick_makes(fork):
    fork.switch("vendor")
    fork.commit(
        "[NPU][Bugfix] 修复 é\n\nBody\n---\nFrom: x\n\nSigned-off-by: Vendor <vendor@example.com>",
        {"dökümen 1.txt": "x\n"},
        author="Véndor 供应商 <v@example.com>",
    )
    fork.switch("by-git", "main")
    fork("cherry-pick", "-x", "-s", "main..vendor")

    done = fork.portkit(*PORT, "--signoff", "--json")

    assert (done.code, done.json["status"]) == (0, "ported")
    log = ("log", "--format=%T %an %ae %ad %cn%n%B", "--date=raw")
    assert fork(*log, "main..v2") == fork(*log, "main..by-git")
    assert [c["ported"] for c in done.json["commits"]] == fork(
        "rev-list", "--reverse", "main..v2"
    ).split()
    assert done.json["head"] == fork.rev("v2")
    assert fork.run("fsck", "--strict").returncode == 0


def test_a_dirty_checkout_is_left_as_it_was(fork):
    fork.write({"core.py": "staged\n", "device.py": "untracked\n"})
    fork("add", "core.py")
    fork.write({"core.py": "unstaged\n"})
    index = (fork.path / ".git/index").read_bytes()

    assert fork.portkit(*PORT).code == 0

    assert (fork.path / ".git/index").read_bytes() == index
    assert (fork.path / "core.py").read_text() == "unstaged\n"
    assert fork.read("v2", "device.py") == b"NAME = 'xpu'\n"


def test_the_main_job_fixes_whitespace_checks_and_reports(fork):
    fork.switch("vendor")
    source = fork.commit("Add a kernel", {"kernel.py": "x = 1  \n"})

    done = fork.portkit(*PORT, "--fix-whitespace", "--report", "pr.md")

    assert done.code == 0
    assert fork.read("v2", "kernel.py") == b"x = 1\n"
    report = (fork.path / "pr.md").read_text()
    for text in ("Summary", "Ported commits", "Scope", "Validation", source[:7]):
        assert text in report


def test_a_failed_check_keeps_the_branch(fork):
    fork.switch("vendor")
    fork.commit("Break", {"broken.py": "def (\n"})

    done = fork.portkit(*PORT, "--json")

    assert (done.code, done.json["status"]) == (1, "checks-failed")
    assert done.json["head"] == fork.rev("v2")


@pytest.mark.parametrize("conflicting", [False, True])
def test_a_dry_run_answers_alike_and_leaves_nothing(fork, conflicting):
    if conflicting:
        fork.commit("Clash", {"core.py": numbered(line3="line3 = 'upstream'")})
    refs = fork("for-each-ref")

    dry = fork.portkit(*PORT[:-2], "--dry-run", "--json")

    assert fork("for-each-ref") == refs
    assert not (fork.path / ".git/portkit").exists()
    assert not (fork.path / ".git/worktrees").exists()
    real = fork.portkit(*PORT, "--json")
    assert (dry.code, dry.json["status"]) == (real.code, real.json["status"])
    if not conflicting:
        assert fork.tree(dry.json["head"]) == fork.tree("v2")


def test_with_nothing_to_port_the_head_is_the_target(fork):
    fork("cherry-pick", "main..vendor")

    done = fork.portkit(*PORT, "--json").json

    assert done["head"] == done["onto"] == fork.rev("v2")
    assert [commit["kind"] for commit in done["commits"]] == ["upstream", "upstream"]


def test_picks_and_pull_requests_keep_the_order_given(fork):
    fork.switch("topic", "main")
    fork("update-ref", "refs/pull/7/head", fork.commit("Pull", {"pull.txt": "x\n"}))
    fork.switch("main")

    sources = ("--pick", "vendor", "--pr=7", "--pick", "vendor~")
    assert fork.portkit("port", *sources, *PORT[3:]).code == 0

    assert [s.split()[0] for s in fork.subjects("main..v2")] == ["Add", "Pull", "Tune"]


def test_undo_deletes_a_new_branch_and_restores_a_replaced_one(fork):
    fork.portkit(*PORT)
    assert fork.portkit("undo").code == 0
    assert not fork.has("v2")
    assert fork.portkit("undo").code == 2

    fork("branch", "v2", only := fork("commit-tree", "-m", "Only here", "main^{tree}"))
    fork("reflog", "expire", "--expire=now", "--all")
    fork.portkit(*PORT, "--force")
    fork("gc", "-q", "--prune=now")
    assert fork.portkit("undo", "--json").json["head"] == only == fork.rev("v2")


def test_undo_refuses_to_discard_later_work(fork):
    fork.portkit(*PORT)
    fork.switch("v2")
    later = fork.commit("Later")
    fork.switch("main")

    done = fork.portkit("undo")

    assert (done.code, fork.rev("v2")) == (2, later)
    assert "has changed since" in done.err


def test_status_shows_the_last_port_and_can_write_its_report(fork):
    assert fork.portkit("status", "--json").json["operation"] is None
    fork.portkit(*PORT)

    status = fork.portkit("status", "--json", "--report", "again.md").json

    assert status["head"] == fork.rev("v2")
    assert not status["in_progress"]
    assert "Tune the core" in (fork.path / "again.md").read_text()


def test_subjects_cannot_steer_the_terminal(fork):
    fork.switch("vendor")
    fork.commit("[bold]x[/x] \x1b[2J\x07 é", {"a.txt": "x\n"})

    assert "[bold]x[/x] \\x1b[2J\\x07 é" in fork.portkit(*PORT).out


def test_a_message_in_another_encoding_becomes_utf8(fork):
    fork.switch("vendor")
    fork.write({"util.py": "x = 1\n"})
    fork("-c", "i18n.commitEncoding=latin1", "commit", "-qaF-", input="Café".encode("latin1"))

    fork.portkit(*PORT)

    assert fork.subjects("v2~..v2") == ["Café"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--from", "vendr", "--onto", "main", "--branch", "x"), "Did you mean vendor?"),
        (("--from", "vendor", "--onto=--all", "--branch", "x"), "'--all' is not a branch"),
        (("--from", "vendor", "--onto", "@{u}", "--branch", "x"), "'@{u}' cannot be read"),
        (("--from", "vendor", "--onto", "main^{tree}", "--branch", "x"), "is not a branch"),
        (("--from", "vendor", "--onto", "main", "--branch", "vendor"), "already exists"),
        (("--from", "vendor", "--onto", "main", "--branch", "vendor/x"), "beside vendor"),
        (("--from", "vendor", "--onto", "main", "--branch", "main", "--force"), "checked out"),
        (("--from", "vendor", "--onto", "main", "--branch=-x"), "not a valid branch name"),
        (("--from", "vendor", "--onto", "main", "--branch", "a..b"), "not a valid branch name"),
        (("--from", "vendor", "--onto", "main"), "--branch"),
        (("--onto", "main", "--branch", "x"), "--from"),
        (("--from", "vendor", "--branch", "x"), "--onto"),
        (("--frm", "vendor"), "--frm"),
    ],
)
def test_bad_input_exits_2_with_one_json_object_and_changes_nothing(fork, arguments, cause):
    refs = fork("for-each-ref")

    done = fork.portkit("port", *arguments, "--json")

    assert (done.code, done.json["format"], done.json["status"]) == (2, 1, "error")
    assert cause in " ".join(done.json["error"].values())
    assert done.json["error"]["hint"]
    assert fork("for-each-ref") == refs
    assert not (fork.path / ".git/portkit").exists()


def test_a_name_that_is_both_a_branch_and_a_tag_is_refused(fork):
    fork("tag", "vendor", "main~")

    done = fork.portkit(*PORT)

    assert done.code == 2
    assert "heads/vendor or tags/vendor" in done.err
    assert fork.portkit("port", "--from", "heads/vendor", *PORT[3:]).code == 0
    assert len(fork.subjects("main..v2")) == 2


def test_a_branch_being_rebased_counts_as_checked_out(fork):
    fork.switch("v2", "vendor")
    assert fork.run("rebase", "--exec", "false", "main").returncode

    assert "checked out" in fork.portkit(*PORT, "--force").err


def test_outside_a_repository(tmp_path):
    done = portkit(*PORT, cwd=tmp_path)

    assert done.code == 2
    assert "not a git repository" in done.err
    assert "-C DIR" in done.err


def test_without_an_identity(fork, monkeypatch):
    fork("config", "user.useConfigOnly", "true")
    monkeypatch.delenv("GIT_COMMITTER_EMAIL")

    done = fork.portkit(*PORT)

    assert done.code == 2
    assert not fork.has("v2")
    assert "git config user.email" in done.err


def test_variables_that_aim_git_elsewhere_are_ignored(fork, tmp_path, monkeypatch):
    other = Git.init(tmp_path / "other")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(other.path / ".git"))
        patch.setenv("GIT_INDEX_FILE", str(tmp_path / "index"))
        assert portkit("-C", fork.path, *PORT).code == 0

    assert fork.has("v2")
