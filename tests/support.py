"""Real git repositories for tests, and the command line run in process."""

import csv
import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest

from portkit.cli.main import run

IDENTITY = {
    "GIT_AUTHOR_NAME": "Vendor",
    "GIT_AUTHOR_EMAIL": "vendor@example.com",
    "GIT_COMMITTER_NAME": "Porter",
    "GIT_COMMITTER_EMAIL": "porter@example.com",
}


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        return self.out + self.err


def portkit(*args, cwd="."):
    """Run the command line in this process."""
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    before = os.getcwd()
    os.chdir(cwd)
    try:
        with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
            code = run([str(arg) for arg in args])
    finally:
        os.chdir(before)
    return Outcome(code, *(stream.buffer.getvalue().decode() for stream in streams))


def portkit_process(*args, cwd=".", env=None):
    """Run the command line as a process of its own."""
    command = [sys.executable, "-m", "portkit", *map(str, args)]
    done = subprocess.run(command, cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True)
    return Outcome(done.returncode, done.stdout.decode(), done.stderr.decode())


def numbered(count=20, **changed):
    """A file of distinct lines that is valid Python; `line3="x = 1"` replaces the third."""
    return "".join(changed.get(f"line{n}", f"line{n} = {n}") + "\n" for n in range(1, count + 1))


class Git:
    """A repository to build history in. Call it to run git: `repo("switch", "main")`."""

    def __init__(self, path):
        self.path = Path(path)
        self._clock = 1_700_000_000

    @classmethod
    def init(cls, path, *options):
        Path(path).mkdir(parents=True, exist_ok=True)
        repo = cls(path)
        repo("init", "-q", "--template=", "-b", "main", *options)
        return repo

    def run(self, *args, input=None, env=None):
        self._clock += 1
        date = f"{self._clock} +0800"
        dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        return subprocess.run(
            ["git", *map(str, args)],
            cwd=self.path,
            input=input.encode() if isinstance(input, str) else input,
            env={**os.environ, **dates, **(env or {})},
            capture_output=True,
        )

    def __call__(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout.decode("utf-8", "surrogateescape").removesuffix("\n")

    def write(self, files):
        """Write text or bytes to each path; None deletes it."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, message, files=None, author=None):
        """Write `files`, commit them with whatever is staged, and return the commit."""
        self.write(files or {})
        if files:
            self("--literal-pathspecs", "add", "-f", "--", *files)
        by = [f"--author={author}"] if author else []
        self("commit", "-q", "--allow-empty", "--cleanup=whitespace", *by, "-F-", input=message)
        return self.rev("HEAD")

    def switch(self, branch, start=None):
        """Switch to `branch`, creating it at `start` if that is given."""
        self("switch", "-q", *(["-c", branch, start] if start else [branch]))

    def rev(self, name):
        return self("rev-parse", "--verify", name)

    def has(self, name):
        return self.run("rev-parse", "--verify", "-q", name).returncode == 0

    def tree(self, name):
        return self.rev(f"{name}^{{tree}}")

    def read(self, revision, path):
        return self.run("cat-file", "blob", f"{revision}:{path}").stdout

    def subjects(self, span):
        return self("log", "--reverse", "--format=%s", span).splitlines()

    def clone(self, path, *options):
        self("clone", "-q", *options, self.path.as_uri(), path)
        return Git(path)

    def portkit(self, *args):
        return portkit(*args, cwd=self.path)


def real_clone(name, destination):
    """A private bare copy of a repository in PORTKIT_CLONES, borrowing its objects."""
    folder = os.environ.get("PORTKIT_CLONES")
    source = Path(folder or "", name.rpartition("/")[2])
    if not folder or not source.exists():
        pytest.skip(f"set PORTKIT_CLONES to a folder that holds a clone of {name}")
    subprocess.run(["git", "clone", "-q", "--mirror", "--shared", source, destination], check=True)
    repo = Git(destination)
    repo("config", "--remove-section", "remote.origin")
    return repo


def table(name):
    """The rows of a table in tests/tables. A variable such as PORTKIT_SYNCS names another file."""
    path = os.environ.get(f"PORTKIT_{name.upper()}") or Path(__file__).parent / f"tables/{name}.tsv"
    with open(path, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
