"""Edits in the user's checkout that git has been told not to look for."""

import pytest

from portkit.git.repo import Repo
from portkit.git.worktree import has_uncommitted


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_a_mark_hides_no_edit(git, mark):
    git.commit("Start", {"patches/series": "a\n"})
    git("update-index", mark, "patches/series")
    with Repo(str(git.path)) as repo:
        assert not has_uncommitted(repo, "patches")
        git.write({"patches/series": "b\n"})
        assert has_uncommitted(repo, "patches")
