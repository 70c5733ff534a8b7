"""Random histories of small trees."""

from portkit.git.commits import write_commit
from portkit.git.trees import edit_tree
from portkit.model import Entry

WHO = "Vendor <vendor@example.com> 1700000000 +0000"
FOLDERS = ["", "a/", "a/b/", "c/", "é d/"]


def mutate(rng, files):
    """One random step on {path: (mode, lines)}."""
    path = rng.choice(sorted(files))
    mode, lines = files[path]
    fresh = rng.choice(FOLDERS) + rng.choice(["f", "g", "h", "a", "b"])
    kind = rng.choice(["edit"] * 7 + ["add", "add", "delete", "rename", "move", "mode", "link"])
    new = {}
    if kind == "edit":
        at = rng.randrange(len(lines) + 1)
        text = [rng.choice(["", "pass", f"edit {rng.randrange(3)}"])] * rng.randint(0, 2)
        new = {path: (mode, lines[:at] + text + lines[at + rng.randint(0, 2) :])}
    elif kind == "add":
        new = {fresh: ("100644", [f"{fresh} {n}" for n in range(rng.choice([1, 9]))])}
    elif kind in ("delete", "rename") and len(files) > 2:
        new = {fresh: files[path]} if kind == "rename" else {}
        del files[path]
    elif kind == "move":
        old, to = rng.choice(FOLDERS[1:]), rng.choice(["m/", "c/", "a/m/"])
        new = {to + p[len(old) :]: files.pop(p) for p in sorted(files) if p.startswith(old)}
    elif kind in ("mode", "link"):
        new = {path: ("100755", lines) if kind == "mode" else ("120000", ["target"])}
    for name, value in new.items():
        for other in [p for p in files if p.startswith(f"{name}/") or name.startswith(f"{p}/")]:
            del files[other]
        files[name] = value


def grow(repo, rng, parents, files, count):
    commits = []
    for _ in range(count):
        for _ in range(rng.randint(1, 3) if parents else 0):
            mutate(rng, files)
        entries = {
            path: Entry(mode, repo.objects.write("blob", "\n".join([*lines, "end"]).encode()))
            for path, (mode, lines) in files.items()
        }
        tree = edit_tree(repo, None, entries)
        parents = [write_commit(repo, tree, parents, "Step\n", author=WHO, committer=WHO)]
        commits += parents
    return commits
