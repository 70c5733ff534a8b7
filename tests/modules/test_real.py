import re

import pytest

from tests.modules.helpers import add_module, apply, run
from tests.support import table

pytestmark = pytest.mark.real


@pytest.mark.parametrize("name", ["vllm-gaudi", "vllm-ascend"])
def test_clean_backports_give_gits_tree_through_modules(clone, tmp_path, name):
    rows = [
        r for r in table("backports") if r["repo"].endswith(name) and r["git_result"] != "conflict"
    ]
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


@pytest.mark.parametrize(
    ("source", "landed"), [("f0060fc822", "627f20ce26"), ("4a3663327b", "7c210225a2")]
)
def test_a_class_that_is_still_there_is_not_called_deleted(clone, tmp_path, source, landed):
    git = clone("vllm-ascend")
    deleted = git("diff", "--name-only", "-G^class ", f"{source}^", source).split()
    diffs = {path: git("diff", f"{source}^", source, "--", path) + "\n" for path in deleted}
    diffs = {path: diff for path, diff in diffs.items() if "\n-class " in diff}
    assert diffs
    for number, diff in enumerate(diffs.values()):
        # Without its ids the patch has no base.
        add_module(git, f"m{number}", files={"x.patch": re.sub(r"(?m)^index .*\n", "", diff)})
        options = ("--onto", f"{landed}^", "--patches", git.path / "patches", "--json")
        outcome = git.portkit("apply", f"m{number}", "--dry-run", "--no-check", *options)
        assert outcome.json["commits"][0]["kind"] == "vendor"


def test_a_backport_onto_itself_says_that_it_doubles_a_block(clone):
    words = ("--pick", "77b96da5e0dc", "--onto", "c0f56f7eccd3", "--dry-run", "--no-check")
    assert "now has them twice" in run(clone("apex"), "port", *words).err
