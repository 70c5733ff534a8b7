"""Short ways to run the module commands and look at a folder."""

import os
from pathlib import Path

from portkit_runtime._format.manifest import load_module
from tests.support import Git

RULE = '[[rules]]\npaths = "*.py"\npattern = "old($A)"\nrewrite = "new($A)"\n'


def run(git, *args, code=0):
    outcome = git.portkit(*args)
    assert outcome.code == code, outcome.text
    return outcome


def extract(git, *args, code=0):
    return run(git, "extract", "--from", "vendor", "--onto", "main", *args, code=code)


def apply(git, *args, onto="main", branch="out", code=0):
    selection = args or ["--all"]
    return run(
        git, "apply", *selection, "--onto", onto, "--branch", branch, "--no-check", code=code
    )


def refresh(git, *args, branch="out", code=0):
    return run(git, "refresh", "--branch", branch, *args, code=code)


def commit_on(git, branch, message, files):
    git.switch(branch)
    oid = git.commit(message, files)
    git.switch("main")
    return oid


def resolve(git, files):
    """Settle the conflict in progress with these files, and continue."""
    worktree = Path(git.portkit("status", "--json").json["conflict"]["worktree"])
    for name, text in files.items():
        (worktree / name).write_text(text)
    Git(worktree)("add", *files)
    return run(git, "continue")


def add_module(git, name, manifest="", files=None, folder="patches"):
    text = f'format = 1\nsummary = "About {name}"\n{manifest}'
    everything = {"patch.toml": text, **(files or {})}
    git.write({f"{folder}/{name}/{path}": data for path, data in everything.items()})


def module(git, name, folder="patches"):
    return load_module(str(git.path / folder / name))


def snapshot(folder):
    return {
        str(Path(top, name).relative_to(folder)): Path(top, name).read_bytes()
        for top, _, names in os.walk(folder)
        for name in names
    }


def changed(before, after):
    """The first part of each path that differs between two snapshots."""
    return {path.split("/")[0] for path, _ in before.items() ^ after.items()}


def upstream_clone(git, tmp_path, name="clone"):
    """A clone that has `main` and the patches folder, but none of the vendor's objects."""
    clone = git.clone(tmp_path / name, "--single-branch", "--branch", "main")
    clone.write({f"patches/{p}": data for p, data in snapshot(git.path / "patches").items()})
    return clone
