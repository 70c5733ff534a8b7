"""Stops with many hunks or files, which must not cost a process or a pass over the file each."""

from portkit import parallel
from portkit.git import process
from portkit.git.merge.messages import conflict_messages
from portkit.model import ConflictFile, Merge
from tests.support import numbered


def test_each_of_many_hunks_names_its_own_upstream_commits(git, monkeypatch):
    def edits(numbers, who):
        return {f"line{10 * n}": f"line{10 * n} = '{who}'" for n in numbers}

    odd, even = edits(range(1, 61, 2), "odd"), edits(range(2, 61, 2), "even")
    git.commit("Start", {"core.py": numbered(605)})
    git.switch("vendor", "main")
    git.commit("Tune", {"core.py": numbered(605, **edits(range(1, 61), "vendor"))})
    git.switch("main")
    git.commit("Odd", {"core.py": numbered(605, **odd)})
    git.commit("Even", {"core.py": "import os\n" + numbered(605, **odd, **even)})
    last = even | edits([60], "again")
    git.commit("Again", {"core.py": "import os\nimport re\n" + numbered(605, **odd, **last)})
    assert git.portkit("port", "--from", "vendor", "--onto", "main", "--branch", "v2").code == 3
    monkeypatch.setattr(parallel, "_cores", lambda: 1)  # A helper's processes would go uncounted.
    started, run = [], process.subprocess.run
    monkeypatch.setattr(
        process.subprocess, "run", lambda *a, **k: started.append(a) or run(*a, **k)
    )
    hunks = git.portkit("conflicts", "--json").json["hunks"]
    subjects = [[commit["subject"] for commit in hunk["commits"]] for hunk in hunks]
    assert subjects == [*[["Odd"], ["Even"]] * 29, ["Odd"], ["Again", "Even"]]
    assert 20 <= len(started) < 50


def test_a_message_names_whole_paths_only():
    paths = ["a", "a b", "a b.txt", " lead", "dir/a", "c"]
    texts = ["CONFLICT (content): Merge conflict in a b.txt", "Moved  lead to dir/a.", "c: no fit"]
    merge = Merge("", [ConflictFile(path) for path in paths], texts)
    named = [message.paths for message in conflict_messages(merge)]
    assert named == [["a", "a b.txt"], [" lead", "dir/a"], ["c"]]
