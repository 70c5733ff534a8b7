"""Real conflicts between small trees, for the tests of the memory and the resolvers."""

from portkit.conflicts.auto_resolve import auto_resolve
from portkit.conflicts.memory.record import remember
from portkit.git.commits import write_commit
from portkit.git.merge.trees import merge_trees
from portkit.git.trees import edit_tree, list_files
from portkit.model import Change, Entry
from portkit.settings import Settings


def tree_with(repo, tree, files):
    """Text or bytes makes a file, an `Entry` stands as it is, and None deletes."""

    def entry(content):
        if content is None or isinstance(content, Entry):
            return content
        data = content.encode() if isinstance(content, str) else content
        return Entry("100644", repo.objects.write("blob", data))

    return edit_tree(repo, tree, {path: entry(content) for path, content in files.items()})


def files_of(repo, tree):
    return {
        path: repo.objects.read(entry.oid).decode("utf-8", "surrogateescape")
        for path, entry in list_files(repo, tree)
    }


class Clash:
    """`theirs` and `ours` are edits of the files `base`, and git must find them in conflict.

    With `behind`, the target did not edit `base`: it is the commit before it.
    """

    def __init__(self, repo, base, ours, theirs, label="change", behind=False, **settings):
        self.repo = repo
        self.settings = Settings(root=repo.cwd, **settings)
        start = tree_with(repo, None, base)
        self.onto = tree_with(repo, start, ours)
        first = write_commit(repo, self.onto if behind else start, (), "First\n")
        second = write_commit(repo, start if behind else self.onto, (first,), "Second\n")
        self.target, parent = (first, second) if behind else (second, first)
        self.change = Change("Change\n", None, start, tree_with(repo, start, theirs), parent=parent)
        self.merge = merge_trees(repo, start, self.onto, self.change.tree, label=label)
        assert not self.merge.clean

    def settle(self, resolve=False, base=None):
        given = self.repo, self.merge, self.change, self.onto, self.settings
        return auto_resolve(*given, resolve=resolve, onto=self.target, base=base)

    def by_hand(self, files, **options):
        merge = self.settle()
        resolved = tree_with(self.repo, merge.tree, files)
        remember(self.repo, merge, resolved, "Change", **options)
