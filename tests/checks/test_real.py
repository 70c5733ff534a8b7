"""Real changes that merge cleanly and leave broken Python."""

import pytest

from portkit.git.commits import write_commit
from portkit.git.merge.trees import merge_trees
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree

pytestmark = pytest.mark.real


def names_findings(done):
    assert done.code == 1, done.text
    return next(check for check in done.json["checks"] if check["name"] == "names")["findings"]


@pytest.mark.parametrize(
    ("name", "change", "onto", "said"),
    [
        (
            "vllm-ascend",
            "4573c855b7f8903321573470388c723aab41c8d8",
            "9c6d0b422c6d24e3d7e895d7a5cf2d5cc5c313d1",
            "undefined name",
        ),
        (
            "vllm-gaudi",
            "22dc879b6771f40309f36df1c91a4ff96e18e1ef",
            "8b9cffff92dab27f4deb79c1990001d10f22491b",
            "cannot import name",
        ),
    ],
)
def test_a_clean_backport_that_is_broken(clone, name, change, onto, said):
    done = clone(name).portkit("port", "--pick", change, "--onto", onto, "--dry-run", "--json")
    findings = names_findings(done)
    assert all(finding["message"].startswith(said) for finding in findings)
    assert {finding["commit"] for finding in findings} == {done.json["head"]}


def test_a_sync_after_upstream_moved_a_class(clone):
    """The fork's net change goes onto its next base; files in conflict take upstream's side."""
    git = clone("vllm-fork")
    onto = "a79e5229843e2800956956d0668b1b4858dbb61e"
    base, fork = (
        "c66c7f86aca956014d9ec6cc7a3e6001037e4655",
        "9bb65b727b37030ed0d2ae489a7d46b8ab72d217",
    )
    with Repo(str(git.path)) as repo:
        merge = merge_trees(repo, git.tree(base), git.tree(onto), git.tree(fork))
        tree = edit_tree(repo, merge.tree, {file.path: file.ours for file in merge.files})
        head = write_commit(repo, tree, [onto])
        repo.objects.flush()
    findings = names_findings(git.portkit("check", f"{onto}..{head}", "--json"))
    moved = [f for f in findings if "'SamplerOutput' from 'vllm.sequence'" in f["message"]]
    assert moved
    assert all("vllm.model_executor.layers.sampler" in finding["message"] for finding in moved)


@pytest.mark.parametrize(
    ("merge", "said", "count"),
    [
        ("c49d0338901c09336558ccd28dd8e81df311f253", "HabanaAttentionImpl.forward does not fit", 1),
        ("c49d0338901c09336558ccd28dd8e81df311f253", "HabanaExecutor lacks the abstract", 4),
        ("bf1b786787e3484c45f2ca6ad0b9763e43616453", "unknown argument 'prompt'; changed by", 1),
    ],
)
def test_a_merge_that_broke_an_interface(clone, merge, said, count):
    done = clone("vllm-fork").portkit("check", "--merge", merge, "--only=interfaces", "--json")
    [check] = done.json["checks"]
    assert sum(said in finding["message"] for finding in check["findings"]) == count
