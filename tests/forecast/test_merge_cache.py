import random

from portkit.forecast.merge_cache import MergeCache
from portkit.git.merge.renames import Renames
from portkit.git.trees import edit_tree, read_file
from portkit.model import Change, Entry
from portkit.replay.loop import merge_change
from tests.replay.test_agreement import FOLDERS, grow


def test_a_remembered_merge_is_the_merge_itself(repo):
    merges, outcomes = MergeCache(repo), set()
    for seed in range(25):
        rng = random.Random(seed)
        files = {f"{f}f": ("100644", [f"{f} {n}" for n in range(9)]) for f in FOLDERS}
        root = grow(repo, rng, [], files, 1)
        commits = [*root, *grow(repo, rng, root, dict(files), 1)]
        change = Change("Step", None, *(repo.objects.commit(oid).tree for oid in commits))
        for onto in grow(repo, rng, root, dict(files), 6):
            tree = repo.objects.commit(onto).tree
            merge = merges.merge(change, tree, Renames(repo))
            assert merge == merge_change(repo, change, tree), f"seed {seed}"
            outcomes.add(merge.clean)

    assert outcomes == {True, False}


def test_a_folders_attributes_still_shape_the_markers(repo):
    def tree(text):
        files = {"a/.gitattributes": b"f conflict-marker-size=9\n", "a/b/f": text, "other": b"x\n"}
        blobs = {path: repo.objects.write("blob", data) for path, data in files.items()}
        return edit_tree(repo, None, {path: Entry("100644", oid) for path, oid in blobs.items()})

    change, target = Change("Step", None, tree(b"1\n"), tree(b"2\n")), tree(b"3\n")

    merge = MergeCache(repo).merge(change, target, Renames(repo))

    assert merge == merge_change(repo, change, target)
    assert read_file(repo, merge.tree, "a/b/f").startswith(b"<" * 9)
