"""A small published stack, and ways to edit its branch as a team would."""

from tests.modules.helpers import apply, extract, refresh, run, snapshot
from tests.support import numbered


def three_modules(git):
    """alpha, beta and gamma on v1, applied as `out`. `main` is at v2, which edits every file."""
    git.commit("Start", dict.fromkeys(("a.py", "b.py", "c.py"), numbered(30)))
    git("tag", "v1")
    git.switch("vendor", "main")
    edit(git, "Alpha", a={5: "alpha"})
    edit(git, "Beta", b={5: "beta"}, c={5: "beta"})
    edit(git, "Gamma", a={20: "gamma"})
    git.switch("main")
    extract(git, "--tag", "x")
    apply(git)
    edit(git, "Release 2", a={1: "two"}, b={1: "two"}, c={1: "two"})
    git("tag", "v2")
    return git


def edit(git, message, **files):
    """Commit new values for numbered lines: `a={5: "x"}` gives a.py the line `line5 = 'x'`."""
    written = {}
    for stem, values in files.items():
        lines = (git.path / f"{stem}.py").read_text().splitlines(keepends=True)
        for number, value in values.items():
            lines[number - 1] = f"line{number} = {value!r}\n"
        written[f"{stem}.py"] = "".join(lines)
    return git.commit(message, written)


def edit_branch(git, message, **files):
    git.switch("out")
    oid = edit(git, message, **files)
    git.switch("main")
    return oid


def rebase(git, script, onto="v1"):
    """Run `git rebase -i` on the branch, with a sed script as the editor of its list."""
    editors = {"GIT_SEQUENCE_EDITOR": f"sed -i.old -e '{script}'", "GIT_EDITOR": "true"}
    git("rebase", "-qi", onto, "out", env=editors)
    git.switch("main")


def series(git):
    return (git.path / "patches/series").read_text().split()


def follows(git, *args, onto="v1"):
    """Refresh, and return the modules' states. The folder must then rebuild the branch."""
    found = refresh(git, *args, "--json").json
    after = snapshot(git.path / "patches")
    refresh(git, "--check")
    refresh(git, *args)
    assert snapshot(git.path / "patches") == after
    apply(git, "--all", "--discard", onto=onto, branch="again")
    assert git.tree("again") == git.tree("out")
    return {m["name"]: m["state"] for m in found["modules"] if m["state"] != "unchanged"}


def land(git, *args, onto="v2", code=0):
    selection = args or ["--all"]
    command = ["--onto", onto, "--merge-into", "out", "--no-check"]
    return run(git, "apply", *selection, *command, code=code)
