"""`init --ci gitlab`, run against a bare repository and a stand-in for GitLab's API."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

import pytest
import yaml

from portkit.ci.gitlab import GitLab
from portkit.ci.pull_request import open_or_update
from portkit.errors import PortkitError
from portkit.scaffold.workflow import gitlab_pipeline

TOKEN = "the-token"


class Api(BaseHTTPRequestHandler):
    def answer(self):
        rows, url = self.server.rows, urlsplit(self.path)
        fields = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        call = self.command, url.path.removeprefix("/api/v4/projects/7/merge_requests")
        status, reply = 200, None
        if self.headers["PRIVATE-TOKEN"] != TOKEN:
            status = 401
        elif call == ("GET", ""):
            query = dict(parse_qsl(url.query))
            branches = "source_branch", "target_branch"
            reply = [row for row in rows if all(row[key] == query[key] for key in branches)]
        elif call == ("POST", ""):
            number = len(rows) + 1
            reply = dict(fields, iid=number, web_url=f"mr/{number}", state="opened", sha="head")
            rows.append(reply | {"source_project_id": 7, "target_project_id": 7})
        elif call == ("PUT", f"/{len(rows)}"):
            rows[-1].update(fields)
        else:
            status = 404
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def do_GET(self):
        url = urlsplit(self.path)
        page = dict(parse_qsl(url.query)).get("page", "")
        file = self.server.files.get(url.path.removeprefix("/api/v4/projects/7/") + page)
        if not file or self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.answer()
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(file)

    do_POST = do_PUT = answer


@pytest.fixture
def files():
    """What the API gives for a path below the project."""
    return {}


@pytest.fixture
def merge_requests(monkeypatch, files):
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.rows, server.files = [], files
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("CI_API_V4_URL", f"http://127.0.0.1:{server.server_port}/api/v4")
        monkeypatch.setenv("CI_PROJECT_ID", "7")
        monkeypatch.setenv("PORTKIT_TOKEN", TOKEN)
        yield server.rows
        server.shutdown()


def night(head="head", body="Body"):
    return open_or_update(GitLab("portkit/update", "main"), head, "Title", body).result


def run_job(document, name, folder, pip=":", **variables):
    shared, job = document[".portkit"], document[name]
    env = os.environ | shared["variables"] | {"CI_PROJECT_DIR": str(folder)} | variables
    env["CI_ENVIRONMENT_NAME"] = job.get("environment", {}).get("name", "")
    programs = f'portkit() {{ "{sys.executable}" -m portkit "$@"; }}; pip() {{ {pip}; }}'
    programs += f'; python() {{ "{sys.executable}" "$@"; }}'
    script = "\n".join([programs, *shared["before_script"], *job["script"]])
    command = ["bash", "-eo", "pipefail", "-c", script]
    return subprocess.run(command, cwd=folder, env=env, text=True, capture_output=True)


def test_one_merge_request_is_kept_and_a_closed_one_waits_for_news(merge_requests):
    assert [night(), night(), night(body="News")] == ["opened", "unchanged", "updated"]
    assert [row["description"] for row in merge_requests] == ["News"]
    merge_requests[0]["state"] = "closed"
    assert [night(), night(head="newer")] == ["declined", "opened"]


def test_a_strangers_merge_request_from_a_branch_of_the_same_name_is_left(merge_requests):
    night()
    merge_requests[0]["source_project_id"] = 8
    assert night() == "opened"


def test_no_line_becomes_a_quick_action(merge_requests):
    night(body="/merge\ntext\n\r/close")
    assert merge_requests[0]["description"] == " /merge\ntext\n /close"


def test_no_words_close_an_issue(merge_requests):
    night(body="Fixes #1, closing: issue a/b#2, implements KUN-3. Fix the rest")
    shown = merge_requests[0]["description"].replace("\N{NO-BREAK SPACE}", "~")
    assert shown == "Fixes~#1, closing:~issue a/b#2, implements~KUN-3. Fix the rest"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("PORTKIT_TOKEN", "expired", "refused the login: 401"),
        ("PORTKIT_TOKEN", "", "needs PORTKIT_TOKEN"),
        ("CI_PROJECT_ID", "8", "answered 404"),
    ],
)
def test_a_failure_names_its_cause(merge_requests, monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(PortkitError, match=message):
        night()


def test_the_ported_code_never_runs_beside_the_token(repo, tmp_path):
    document = yaml.safe_load(gitlab_pipeline(repo, "patches")[0])
    done = run_job(document, "portkit-port", tmp_path, PORTKIT_TOKEN=TOKEN)
    assert (done.returncode, done.stderr[:32]) == (1, "Limit the variable PORTKIT_TOKEN")


def test_an_expired_token_is_named_before_anything_is_installed(repo, tmp_path, merge_requests):
    if not shutil.which("curl"):
        pytest.skip("curl is not on PATH")
    document = yaml.safe_load(gitlab_pipeline(repo, "patches")[0])
    variables = {"PORTKIT_TOKEN": "expired", "TMPDIR": str(tmp_path)}
    done = run_job(document, "portkit-publish", tmp_path, "exit 9", **variables)
    assert done.returncode == 1
    assert "refused the login" in done.stderr.splitlines()[-1]


def test_the_runners_certificate_is_trusted_beside_the_usual_ones(repo, tmp_path):
    (tmp_path / "usual").write_text("public")
    (tmp_path / "runner").write_text("private")
    document = yaml.safe_load(gitlab_pipeline(repo, "patches")[0])
    show = 'cat "$SSL_CERT_FILE" "$CURL_CA_BUNDLE" "$GIT_SSL_CAINFO" "$PIP_CERT"; exit'
    variables = {"SSL_CERT_FILE": "usual", "CI_SERVER_TLS_CA_FILE": "runner", "PIP_CERT": ""}
    variables |= {"PORTKIT_REQUIREMENT": "portkit", "TMPDIR": str(tmp_path)}
    done = run_job(document, "portkit-port", tmp_path, show, **variables)
    assert done.stdout == "public\nprivate\n" * 4


def test_no_job_of_the_project_comes_after_the_ported_code(repo):
    shared, *jobs = yaml.safe_load(gitlab_pipeline(repo, "patches")[0]).values()
    assert [(shared | job)["stage"] for job in jobs] == ["test", ".post", ".post", ".post"]


def test_a_name_cannot_become_a_variable(repo):
    with pytest.raises(PortkitError, match="plain text"):
        gitlab_pipeline(repo, "patches", upstream_branch="$PORTKIT_TOKEN")


def test_a_projects_own_pipeline_is_kept(git):
    git.commit("Start", {".gitlab-ci.yml": "test: {script: make}\n"})
    result = git.portkit("init", "--ci", "gitlab", "--json").json
    assert ".gitlab/portkit.yml" in result["written"]
    assert "add .gitlab/portkit.yml to the `include:` list of .gitlab-ci.yml" in result["next"]


def test_the_pipelines_own_shell_lines_do_the_job(
    tmp_path, team, merge_requests, files, monkeypatch
):
    if not shutil.which("curl"):
        pytest.skip("curl is not on PATH")
    monkeypatch.delenv("PORTKIT_TOKEN")
    team.desk("remote", "add", "upstream", team.upstream.path)
    assert team.desk.portkit("init", "--ci", "gitlab").code == 0
    assert team.desk.portkit("init", "--ci", "gitlab", "--json").json["written"] == []
    check = '[[checks]]\nname = "no-token"\ncommand = "! env | grep job-secret"\n'
    team.desk.write({"portkit.toml": check, "portkit.whl": ""})
    team.save("Add the job")
    tip = team.upstream.commit("Work", {"new.txt": "new\n"})
    document = yaml.safe_load((team.desk.path / ".gitlab-ci.yml").read_text())
    (tmp_path / "project.git").symlink_to(team.origin.path)
    variables = {
        "PORTKIT_REQUIREMENT": "portkit.whl",
        "CI_JOB_TOKEN": "job-secret",
        "REF": "main",
        "SHARD": "1/1",
        "CI_JOB_ID": "1",
        "CI_COMMIT_BRANCH": "main",
        "CI_COMMIT_SHA": team.origin.rev("main"),
        "CI_SERVER_URL": "https://lab.invalid",
        "CI_PROJECT_URL": str(tmp_path / "project"),
        "TMPDIR": str(tmp_path),
    }
    for name in list(document)[1:]:
        folder, secrets = tmp_path / name, {}
        if name == "portkit-publish":
            secrets = {"PORTKIT_TOKEN": TOKEN, "CI_PIPELINE_ID": "3"}
            folder.mkdir()
            archive = tmp_path / "artifacts.zip"
            shutil.make_archive(
                archive.with_suffix(""), "zip", tmp_path / "portkit-port", ".portkit-results"
            )
            files["jobs/2/artifacts"] = archive.read_bytes()
            files["pipelines/3/jobs1"] = b'[{"id": 4, "name": "x"}]'
            files["pipelines/3/jobs2"] = b'[{"id": 2, "name": "portkit-port"}]'
        else:
            team.origin.clone(folder)("switch", "-q", "--detach")
            for needed in document[name].get("needs", []):
                (path,) = document[needed]["artifacts"]["paths"]
                shutil.copytree(tmp_path / needed / path, folder / path, dirs_exist_ok=True)
        done = run_job(document, name, folder, 'test -f "$2"', **variables, **secrets)
        assert done.returncode == 0, done.stdout + done.stderr
    assert team.origin.rev("portkit/ported^") == tip
    (request,) = merge_requests
    assert (request["source_branch"], request["target_branch"]) == ("portkit/update", "main")
    assert tip[:10] in request["title"]
    junit = folder / document["portkit-report"]["artifacts"]["reports"]["junit"]
    assert len(ElementTree.parse(junit).getroot()) == 2
