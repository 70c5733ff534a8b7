"""The job's steps, each in a fresh clone as on a runner, against local bare remotes."""

import json

import pytest

from tests.support import IDENTITY, numbered

PORTED, UPDATE = "portkit/ported", "portkit/update"


def results(outcome):
    return [push["result"] for push in outcome.json["branches"]]


def test_nights_in_a_row_keep_one_pull_request_and_one_branch(team, requests):
    first = team.upstream.commit("Work", {"core.py": numbered(line15="line15 = 0")})
    night = team.night("--pull-request")
    assert (night.code, night.json["pull_request"]["result"]) == (0, "opened")
    assert team.origin.rev(f"{PORTED}^") == first
    assert team.origin.subjects(f"{first}..{PORTED}") == ["Tune $(the) `core`"]
    assert team.origin.read(UPDATE, "patches/pin") == f"{first}\n".encode()
    assert team.origin.rev(f"{UPDATE}^") == team.origin.rev("main")

    before = team.origin("for-each-ref"), requests.read_text()
    assert team.night("--pull-request").json["pull_request"]["result"] == "unchanged"
    assert (team.origin("for-each-ref"), requests.read_text()) == before

    second = team.upstream.commit("More", {"core.py": numbered(line5="line5 = 0")})
    assert results(team.night("--pull-request")) == ["pushed", "pushed"]
    (request,) = json.loads(requests.read_text())
    assert (request["head"], request["base"]) == (UPDATE, "main")
    assert second[:10] in request["title"]
    assert team.origin.rev(PORTED)[:10] in request["body"]
    assert "## Validation" in request["body"]

    team.merge()
    before = team.origin("for-each-ref")
    quiet = team.night("--pull-request")
    assert (results(quiet), quiet.json["pull_request"]) == (["unchanged"], None)
    assert team.origin("for-each-ref") == before


def test_the_pull_request_says_what_changed_in_the_patches(team):
    team.upstream.commit("Work", {"core.py": numbered(line15="line15 = 0")})
    team.night()
    body = (team.folder / "out/pull-request.md").read_text()
    assert "## Changes to the patches\n\n1 module is the same" in body


def test_a_closed_pull_request_stays_closed_until_there_is_news(team, requests):
    team.origin("tag", "main", "main")
    team.night("--pull-request")
    (request,) = json.loads(requests.read_text())
    assert request["base"] == "main", "a tag of the same name must not change it"
    request.update(state="CLOSED", headRefOid=team.origin.rev(UPDATE))
    requests.write_text(json.dumps([request]))
    assert team.publish("--pull-request").json["pull_request"]["result"] == "declined"
    team.upstream.commit("Work", {"new.txt": "new\n"})
    assert team.night("--pull-request").json["pull_request"]["result"] == "opened"


def test_the_pin_stops_before_the_commit_that_breaks_a_module(team):
    good = team.upstream.commit("Work", {"new.txt": "new\n"})
    team.upstream.commit("Rework the core", {"core.py": numbered(line3="line3 = 0")})
    assert team.night().code == 0
    assert team.origin.rev(f"{PORTED}^") == good
    body = (team.folder / "out/pull-request.md").read_text()
    assert "Rework the core" in body
    assert f"onto `{good[:10]}`" in body


@pytest.mark.parametrize("branch", [PORTED, UPDATE])
def test_a_persons_commit_is_never_pushed_over(team, branch):
    team.night()
    theirs = team.commit_on(branch, {"fix.txt": "fix\n"})
    assert team.publish().code == 0
    team.upstream.commit("Work", {"new.txt": "new\n"})
    night = team.night()
    assert night.code == 1
    (refused,) = [push for push in night.json["branches"] if push["result"] == "refused"]
    assert (refused["branch"], refused["kept"]) == (branch, [theirs])
    assert team.origin.rev(branch) == theirs


def test_the_job_goes_on_once_a_persons_commit_is_in_a_module(team):
    team.night()
    team.merge()
    team.commit_on(PORTED, {"fix.txt": "first try\n"})
    team.commit_on(PORTED, {"fix.txt": "fix\n"})
    team.desk("fetch", "-q", "origin", f"{PORTED}:{PORTED}")
    assert team.desk.portkit("refresh", "--branch", PORTED).code == 0
    team.save("Take the fix in")
    team.upstream.commit("Work", {"new.txt": "new\n"})
    assert results(team.night()) == ["pushed", "pushed"]
    assert team.origin.read(PORTED, "fix.txt") == b"fix\n"


def test_the_job_goes_on_after_its_request_was_rebased_and_squashed(team):
    team.night()
    team.desk("fetch", "-q", "origin")
    team.desk("cherry-pick", f"origin/{UPDATE}")
    team.desk("push", "-qf", "origin", f"HEAD:refs/heads/{UPDATE}")
    team.desk("commit", "-q", "--amend", "-m", "Squashed")
    team.desk("push", "-q", "origin", "HEAD:main")
    team.upstream.commit("Work", {"new.txt": "new\n"})
    assert results(team.night()) == ["pushed", "pushed"]


def test_rules_and_taken_modules_need_no_git_identity(team, monkeypatch):
    rule = '[[rules]]\npaths = "util.py"\npattern = "line2 = 2"\nrewrite = "line2 = 0"\n'
    team.desk.write({"patches/rule/patch.toml": f'format = 1\nsummary = "Zero"\n{rule}'})
    team.save("Add a rule")
    pin = team.upstream.commit("Take it", {"core.py": numbered(line3="line3 = 'vendor'")})
    for name in IDENTITY:
        monkeypatch.delenv(name)
    assert results(team.night()) == ["pushed", "pushed"]
    assert team.origin.subjects(f"{pin}..{PORTED}") == ["Zero"]
    assert "`portkit drop tune`" in (team.folder / "out/pull-request.md").read_text()
    assert results(team.night()) == ["unchanged", "unchanged"]


def test_a_failed_check_leaves_nothing_to_publish(team):
    assert team.prepare().code == 0
    team.desk.write({"portkit.toml": '[[checks]]\nname = "tests"\ncommand = "exit 1"\n'})
    team.save("Add a check")
    assert team.prepare().code == 1
    assert "nothing to publish" in team.publish().err
    assert not team.origin.has(PORTED)


def test_the_pin_never_moves_back(team):
    clash = team.upstream.commit("Rework", {"core.py": numbered(line3="line3 = 0")})
    team.desk.write({"patches/pin": f"\ufeff{clash}\r\n"})
    team.save("Pin by hand")
    assert team.prepare().code == 1
    assert not (team.folder / "out/proposal.json").exists()


@pytest.mark.parametrize("at_once", [False, True])
def test_the_build_follows_the_at_once_setting(team, at_once):
    clash = team.upstream.commit("Rework", {"core.py": numbered(line3="line3 = 0")})
    team.desk.write({"patches/pin": clash, "portkit.toml": f"at_once = {json.dumps(at_once)}"})
    team.save("Pin by hand")
    assert team.prepare().code == 1
    assert json.loads((team.folder / "out/port.json").read_text())["conflict"]["at_once"] is at_once


def test_publish_runs_no_check(team):
    ran = team.folder / "ran"
    team.desk.write({"portkit.toml": f'[[checks]]\nname = "t"\ncommand = ["touch", "{ran}"]\n'})
    team.save("Add a check")
    assert team.prepare().code == 0
    ran.unlink()
    assert results(team.publish()) == ["pushed", "pushed"]
    assert not ran.exists()


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--patches=other", "outside other/"),
        ("--branch=main", "cannot push to 'main'"),
        ("--update-branch=--all", "cannot push to '--all'"),
    ],
)
def test_publish_refuses_what_the_job_should_not_write(team, option, cause):
    team.prepare()
    outcome = team.publish(option)
    assert outcome.code == 2
    assert cause in outcome.err
    assert team.origin("branch", "--format=%(refname:short)") == "main"


def test_upstreams_tags_cannot_replace_the_teams(team):
    team.upstream("tag", "v1")
    runner = team.runner()
    assert runner.rev("upstream/v1") == team.upstream.rev("main")
    assert not runner.has("v1")
