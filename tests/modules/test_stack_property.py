"""After any sequence of edits, absorbed fixes, moves and merges, the folder rebuilds the branch.

The expected files come from a model that knows nothing of patches: a file is a row of slots, each
with some lines. The vendor and upstream write to different slots, which are each other's context.
Set STACK_SEEDS to run more sequences.
"""

import os
import random
from itertools import count

import pytest

from portkit_runtime._format.series import module_names
from tests.modules.helpers import apply, extract, refresh, resolve, run, snapshot, upstream_clone

FILES = ("a.py", "b.py", "sub/c.py")
SLOTS = 16
VENDOR, UPSTREAM = range(2, SLOTS, 4), range(0, SLOTS, 4)
STEPS = 6


def render(slots):
    paths = {path for path, _ in slots}
    return {path: "".join(slots.get((path, n), "") for n in range(SLOTS)) for path in paths}


class Team:
    """Upstream is `main`, the published branch `pub`, and the folder is on `meta`."""

    def __init__(self, git, seed):
        self.git, self.random, self.numbers = git, random.Random(seed), count()
        self.upstream = {(path, n): f"{path[-4]}{n} = 0\n" for path in FILES for n in range(SLOTS)}
        self.vendor = {}
        git.commit("Start", render(self.upstream))
        git.switch("vendor", "main")
        for number in range(5):
            self.vendor |= self.change(VENDOR)
            git.commit(f"Feature {number}", self.files())
        git.switch("meta", "main")
        extract(git, "--tag", "x", *self.random.choice([[], ["--files"]]))
        self.save()
        apply(git, branch="pub")

    def files(self, more=None):
        return render(self.upstream | self.vendor | (more or {}))

    def change(self, places):
        """New lines for a few slots; the vendor may add a file."""
        pick = self.random
        paths = [*FILES, "new.py"] if places is VENDOR else FILES
        slots = [(pick.choice(paths), pick.choice(places)) for _ in range(pick.randint(1, 3))]
        return {
            slot: "".join(f"v{next(self.numbers)} = 1\n" for _ in range(pick.randint(1, 2)))
            for slot in slots
            if slot[0] in FILES or slot[1] == places[0]
        } or self.change(places)

    def save(self):
        self.git("add", "-A", "patches")
        self.git.commit("Save the modules")

    def commit(self, branch, files):
        self.git.switch(branch)
        self.git.commit(f"Work {next(self.numbers)}", files)
        self.git("switch", "-q", "-")

    def publish(self):
        run(self.git, "apply", "--all", "--onto", "main", "--merge-into", "pub", "--no-check")

    def try_edit(self):
        """Edit the stack at random, and say whether it was a rename."""
        folder, pick = self.git.path / "patches", self.random
        names, new = module_names(str(folder)), f"m{next(self.numbers)}"
        one, other = pick.choice(names), pick.choice(names)
        words = pick.choice(
            [
                ["rename", one, new],
                ["move", one, pick.choice(["--before", "--after"]), other],
                ["join", one, other, "--name", pick.choice([new, one])],
                ["split", one, "--paths", pick.choice(FILES), "--name", new],
            ]
        )
        before = snapshot(folder)
        outcome = self.git.portkit("edit", *words)
        print(*words, outcome.text)
        if outcome.code:
            assert outcome.code == 2
            assert "bug" not in outcome.err
            assert "would not apply" not in outcome.err
            assert snapshot(folder) == before
        return words[0] == "rename"

    def edit(self):
        renames = [self.try_edit() for _ in range(3)]
        if not all(renames):
            if self.random.random() < 0.5:
                refresh(self.git, "--absorb", branch="pub")
            self.publish()

    def absorb(self):
        self.vendor |= self.change(VENDOR)
        self.commit("pub", self.files())
        refresh(self.git, "--absorb", branch="pub")

    def release(self):
        self.upstream |= self.change(UPSTREAM)
        self.commit("main", render(self.upstream))

    def move(self):
        self.release()
        self.publish()
        refresh(self.git, branch="pub")

    def merge_upstream(self):
        self.release()
        self.git.switch("pub")
        self.git("merge", "-q", "--no-edit", "main")
        self.git.switch("meta")
        refresh(self.git, "--absorb", branch="pub")

    def work_alone(self, person):
        """Change the folder on a branch of one's own, and return the slots that changed."""
        self.git.switch(person, "meta")
        slots = self.change(VENDOR) if self.random.random() < 0.8 else {}
        if slots:
            apply(self.git, branch=f"{person}-code")
            self.commit(f"{person}-code", self.files(slots))
            refresh(self.git, "--absorb", branch=f"{person}-code")
        if not slots or self.random.random() < 0.3:
            self.try_edit()
        self.save()
        return slots

    def merge_colleagues(self):
        git, people = self.git, [f"p{next(self.numbers)}" for _ in range(2)]
        first, second = map(self.work_alone, people)
        self.vendor |= first | second
        stopped = git.run("merge", "--no-edit", people[0]).returncode
        # Two new modules merge in git even if they change the same lines.
        clash = first.keys() & second.keys()
        if stopped or clash or git.portkit("list").code:
            outcome = git.portkit("refresh", "--from-merge")
            print(outcome.text)
            assert outcome.code == (3 if clash else 0), outcome.text
            if outcome.code:
                resolve(git, self.files())
            git.commit("Merge")
        git("switch", "-q", "-C", "meta")
        self.publish()

    def check(self, git):
        apply(git, "--tag", "x", "--force", "--discard")
        expected = self.files()
        assert git("ls-tree", "-r", "--name-only", "out").split() == sorted(expected)
        assert {path: git.read("out", path).decode() for path in expected} == expected
        assert git.tree("out") == self.git.tree("pub")


@pytest.mark.parametrize("seed", range(int(os.environ.get("STACK_SEEDS", "2"))))
def test_the_folder_always_rebuilds_the_branch(git, tmp_path, seed):
    team = Team(git, seed)
    steps = [team.edit, team.absorb, team.move, team.merge_upstream, team.merge_colleagues]
    for step in team.random.choices(steps, [3, 2, 1, 1, 3], k=STEPS):
        print("--", step.__name__)
        step()
        team.save()
        team.check(git)
    team.check(upstream_clone(git, tmp_path))
