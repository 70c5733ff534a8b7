"""What one file has held over time."""

from __future__ import annotations

from portkit.git.graph import shallow_commits
from portkit.git.process import to_text
from portkit.git.repo import Repo


def past_lines(repo: Repo, commit: str, path: str) -> list[str] | None:
    """Every line that `path` has had along `commit`'s first parents, under earlier names too.

    None if the clone lacks some of that history.
    """
    if shallow_commits(repo):
        return None
    walk = ("--first-parent", "--diff-merges=first-parent", "--follow", "--root", "--format=")
    plain = ("-p", "-U0", "--text", "--no-ext-diff", "--no-textconv", "--no-color")
    # A mark of its own tells an added line from the `+++` of a header.
    style = (*plain, "--no-show-signature", "--output-indicator-new=>")
    done = repo.run("log", *walk, *style, commit, "--", path, ok=None)
    if done.returncode:
        return None
    return [line[1:] for line in to_text(done.stdout).split("\n") if line.startswith(">")]
