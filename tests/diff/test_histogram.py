import random

from portkit.diff.histogram import merge_text
from portkit.git.merge.ort import merge_with_git
from portkit.git.merge.trees import merge_trees
from portkit.git.trees import edit_tree, read_file
from portkit.model import Entry
from tests.support import numbered


def random_versions(rng):
    """Repetitive files with copied and moved blocks, where diff algorithms disagree."""
    rarity = rng.choice([0.1, 0.4, 0.9])

    def line():
        return f"u{rng.randrange(300)}\n" if rng.random() < rarity else rng.choice("abc}") + "\n"

    def edited(lines):
        lines = list(lines)
        for _ in range(rng.randint(1, 3)):
            at, size, other = (
                rng.randint(0, len(lines)),
                rng.randint(0, 6),
                rng.randint(0, len(lines)),
            )
            block = lines[other : other + rng.randint(1, 12)]
            kind = rng.randrange(4)
            if kind == 0:
                del lines[other : other + len(block)]
            new = block if kind < 2 else [line() for _ in range(rng.randint(0, 4))]
            lines[at : at + (size if kind > 1 else 0)] = new
        return lines

    base = [line() for _ in range(rng.choice([8, 30, 90, 300]))]
    texts = ["".join(lines).encode() for lines in (base, edited(base), edited(base))]
    return [text.rstrip(b"\n") if rng.random() < 0.05 else text for text in texts]


def tree_of(repo, files):
    entries = {path: Entry("100644", repo.objects.write("blob", data)) for path, data in files}
    return edit_tree(repo, None, entries)


def compare_with_git(repo, seed, count):
    """Check `count` random merges in one call of git, and say how many were made in process."""
    rng = random.Random(seed)
    cases = {f"f{number}": random_versions(rng) for number in range(count)}
    merged = {path: merge_text(*versions) for path, versions in cases.items()}
    sure = [path for path in cases if merged[path] is not None]
    trees = [tree_of(repo, [(path, cases[path][side]) for path in sure]) for side in range(3)]

    by_git = merge_with_git(repo, *trees, "change")

    assert by_git.files == []
    assert [path for path in sure if read_file(repo, by_git.tree, path) != merged[path]] == []
    return len(sure)


def test_whatever_is_merged_in_process_is_what_git_gives(repo):
    assert compare_with_git(repo, seed=1, count=1500) > 400


def test_close_edits_and_binary_files_are_left_to_git():
    base = numbered().encode()
    ours = numbered(line3="ours").encode()

    assert merge_text(base, ours, numbered(line5="theirs").encode()) == (
        numbered(line3="ours", line5="theirs").encode()
    )
    assert merge_text(base, ours, numbered(line4="theirs").encode()) is None
    assert merge_text(base, ours, numbered(line9="\0").encode()) is None


def test_attributes_come_from_the_target(repo):
    def merge(attributes, theirs):
        base = tree_of(repo, [("a/f.txt", numbered().encode())])
        ours = [("a/f.txt", numbered(line3="ours").encode()), ("a/.gitattributes", attributes)]
        change = tree_of(repo, [("a/f.txt", theirs.encode())])
        return merge_trees(repo, base, tree_of(repo, ours), change)

    assert merge(b"*.txt merge=union\n", numbered(line3="theirs")).clean
    assert not merge(b"*.txt -merge\n", numbered(line9="theirs")).clean
    assert not merge(b"/[f].txt binary\n", numbered(line9="theirs")).clean
    assert merge(b"*.png binary\n", numbered(line9="theirs")).clean
