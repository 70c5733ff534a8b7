import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from portkit.errors import PortkitError
from portkit.scaffold.workflow import WORKFLOW, github_workflow


@pytest.fixture
def workflow(git, repo):
    git("remote", "add", "upstream", "https://user:secret@example.com/up.git")
    return github_workflow(repo, "my patches")[0]


def test_the_workflow_passes_actionlint(workflow):
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on PATH")
    done = subprocess.run(["actionlint", "-"], input=workflow, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout


def test_only_the_job_that_runs_no_ported_code_can_write(workflow):
    document = yaml.safe_load(workflow)
    assert document["permissions"] == {}
    assert document["env"]["UPSTREAM_URL"] == "https://example.com/up.git"
    for name, job in document["jobs"].items():
        scripts = "".join(step.get("run", "") for step in job["steps"])
        assert "${{" not in scripts
        assert job["steps"][0]["with"]["persist-credentials"] is False
        if name == "publish":
            assert re.findall(r"(?m)portkit (ci \w+|\w+) ", scripts) == ["ci fetch", "ci publish"]
            assert ["token" in str(step) for step in job["steps"]].count(True) == 1
        else:
            assert job["permissions"] == {"contents": "read"}
            assert "token" not in str(job).lower()


@pytest.mark.parametrize(
    ("url", "warning"),
    [
        ("git@example.com:up.git", "SSH key"),
        ("ssh://git@example.com:2222/up.git", "SSH key"),
        ("work:up.git", "SSH key"),
        ("up.git", "local path"),
        ("file:///up.git", "local path"),
        ("git@github.com:up/up.git", None),
        ("https://user:secret@example.com/up.git", "without its login"),
        ("https://example.com:8443/up.git", None),
    ],
)
def test_an_upstream_that_the_job_cannot_reach_is_named(repo, url, warning):
    steps = [step for step in github_workflow(repo, "patches", url)[1] if "UPSTREAM_URL" in step]
    assert [warning in step for step in steps] == ([True] if warning else [])


@pytest.mark.parametrize("start", ["git@github.com:", "ssh://git@github.com:22/"])
def test_an_ssh_address_on_github_becomes_https(repo, start):
    document = yaml.safe_load(github_workflow(repo, "patches", f"{start}up/up.git")[0])
    assert document["env"]["UPSTREAM_URL"] == "https://github.com/up/up.git"


def test_a_name_cannot_become_an_expression(repo):
    with pytest.raises(PortkitError, match="plain text"):
        github_workflow(repo, "patches", upstream_branch="${{ github.token }}")


def test_the_workflows_own_shell_lines_do_the_job(tmp_path, team, requests):
    team.desk("remote", "add", "upstream", team.upstream.path)
    assert team.desk.portkit("init", "--ci", "github").code == 0
    team.save("Add the job")
    tip = team.upstream.commit("Work", {"new.txt": "new\n"})
    document = yaml.safe_load((team.desk.path / WORKFLOW).read_text())
    temp = tmp_path / "runner-temp"
    temp.mkdir()
    (temp / "results").symlink_to("port")
    env = os.environ | document["env"]
    env |= {"RUNNER_TEMP": str(temp), "GITHUB_STEP_SUMMARY": str(temp / "summary")}
    env |= {"REF": "main", "SHARD": "1/1", "INDEX": "0"}
    programs = f'portkit() {{ "{sys.executable}" -m portkit "$@"; }}; pip() {{ :; }}; gh() {{ :; }}'
    for name, job in document["jobs"].items():
        runner = team.origin.clone(tmp_path / name)
        if name == "report":
            (temp / "forecast-0.json").rename(temp / "results/forecast-0.json")
        for step in job["steps"]:
            script = f"{programs}\n{step.get('run', '')}"
            subprocess.run(["bash", "-ec", script], cwd=runner.path, env=env, check=True)
    assert team.origin.rev("portkit/ported^") == tip
    assert tip[:10] in requests.read_text()
    assert "## Forecast" in (temp / "summary").read_text()
    assert sorted(os.listdir(temp / "report")) == ["junit.xml", "report.html"]


def test_the_pre_commit_hook_fails_on_a_damaged_module(team):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    _, *arguments = hook["entry"].split()
    assert team.desk.portkit(*arguments).code == 0
    team.desk.write({"patches/tune/patch.toml": "format = 1\nsumary = 'x'\n"})
    assert team.desk.portkit(*arguments).code != 0
