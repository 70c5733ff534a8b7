import pytest

from tests.modules.helpers import apply, run
from tests.support import backports

pytestmark = pytest.mark.real


@pytest.mark.parametrize("name", ["vllm-gaudi", "vllm-ascend"])
def test_clean_backports_give_gits_tree_through_modules(clone, tmp_path, name):
    rows = [r for r in backports() if r["repo"].endswith(name) and r["git_result"] != "conflict"]
    git = clone(name)
    wrong = []
    for number, row in enumerate(rows):
        source, onto, folder = row["source"], row["onto"], tmp_path / f"patches{number}"
        # Kept on its own parent, so that it is `apply` that carries it to the target.
        run(git, "extract", "--pick", source, "--onto", f"{source}^", "--patches", folder)
        result = apply(git, "--all", "--dry-run", "--json", "--patches", folder, onto=onto).json
        if git.tree(result["head"]) != cherry_pick_tree(git, source, onto):
            wrong.append(source)
    assert rows
    assert wrong == []


def cherry_pick_tree(git, source, onto):
    """A commit with the target's tree on the source's parent makes git merge as a pick does."""
    ours = git("commit-tree", "-p", f"{source}^", "-m", "target", git.tree(onto))
    return git("merge-tree", "--write-tree", ours, source)
