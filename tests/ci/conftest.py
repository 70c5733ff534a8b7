import itertools
import os
import sys

import pytest

from tests.support import Git, numbered

# Stands in for GitHub: keeps the pull requests in a file.
GH = f"""#!{sys.executable} -S
import json, os, sys
path = os.environ["PULL_REQUESTS"]
requests = json.load(open(path))
options = dict(arg[2:].split("=", 1) for arg in sys.argv if arg.startswith("--"))
if sys.argv[2] == "list":
    print(json.dumps(requests))
    sys.exit()
if sys.argv[1:3] == ["pr", "create"]:
    number = len(requests) + 1
    url = f"https://hub.invalid/us/fork/pull/{{number}}"
    requests.append(dict(options, number=number, state="OPEN", url=url, headRefOid=""))
    requests[-1].update(body=sys.stdin.read(), isCrossRepository=False)
    print(url)
else:
    assert sys.argv[1:3] == ["api", f"repos/us/fork/pulls/{{len(requests)}}"], "needs read:org"
    assert options == dict(method="PATCH", hostname="hub.invalid", input="-")
    requests[-1].update(json.load(sys.stdin))
json.dump(requests, open(path, "w"))
"""


class Team:
    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()
        self.upstream = Git.init(folder / "upstream")
        self.upstream.commit("Start", {"core.py": numbered(), "util.py": numbered(5)})
        self.desk = self.upstream.clone(folder / "desk")
        self.desk.switch("vendor", "main")
        self.desk.commit("Tune $(the) `core`", {"core.py": numbered(line3="line3 = 'vendor'")})
        self.desk("switch", "-q", "--orphan", "patches")
        extract = "extract", "--from=vendor", "--onto=main", "--name=tune"
        assert self.desk.portkit(*extract).code == 0
        self.origin = Git.init(folder / "origin", "--bare")
        self.desk("remote", "set-url", "origin", self.origin.path)
        self.save("Keep the patches")

    def save(self, message):
        self.desk("add", "-A")
        self.desk.commit(message)
        self.desk("push", "-q", "origin", "HEAD:main")

    def merge(self):
        self.desk("pull", "-q", "--no-rebase", "origin", "portkit/update")
        self.desk("push", "-q", "origin", "HEAD:main")

    def runner(self):
        runner = self.origin.clone(self.folder / f"runner{next(self.numbers)}")
        assert runner.portkit("ci", "fetch", "--url", self.upstream.path).code == 0
        return runner

    def prepare(self):
        runner = self.runner()
        options = "--all", "--onto=upstream/main", f"--out={self.folder / 'out'}"
        outcome = runner.portkit("ci", "prepare", *options)
        assert runner("status", "--porcelain") == ""
        return outcome

    def publish(self, *options):
        return self.runner().portkit("ci", "publish", self.folder / "out", "--json", *options)

    def night(self, *options):
        prepared = self.prepare()
        assert prepared.code == 0, prepared.text
        return self.publish(*options)

    def commit_on(self, branch, files):
        person = self.origin.clone(self.folder / f"person{next(self.numbers)}", "-b", branch)
        commit = person.commit("By hand", files)
        person("push", "-q")
        return commit


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


@pytest.fixture
def requests(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/gh").write_text(GH)
    (tmp_path / "bin/gh").chmod(0o755)
    path = tmp_path / "requests.json"
    path.write_text("[]")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("PULL_REQUESTS", str(path))
    return path
