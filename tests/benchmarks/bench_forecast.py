"""50 modules against 10 refs, as a whole process, beside a loop of `git cherry-pick`.

Upstream has 3,000 Python files and 200 commits. Along the way it conflicts with six modules,
breaks three and takes three, so the time includes nine searches for the first bad commit. The git
loop finds only the conflicts, and searches for nothing.
"""

import os
import random
import tempfile
import time
from collections import Counter

from tests.support import IDENTITY, Git, portkit_process

FILES, COMMITS, MODULES, REFS = 3000, 200, 50, 10
CONFLICTS, BREAKS, TAKEN = range(6), range(6, 9), range(9, 12)


def path(number):
    return f"pkg/part{number % 30}/file{number}.py"


def source(number, values=(), head=""):
    values = dict(values)
    bodies = (
        f"def step{number}_{n}(x):\n    return x + {values.get(n, n)}\n\n\n" for n in range(50)
    )
    return (head + "".join(bodies)).rstrip("\n") + "\n"


def own_files(module):
    return range(module * 3, module * 3 + 3)


def helper_import(module):
    helper = 1000 + module
    return f"from pkg.part{helper % 30}.file{helper} import step{helper}_0\n\n\n"


def commit(branch, message, files, start=""):
    blobs = "".join(f"M 100644 inline {p}\ndata {len(text)}\n{text}\n" for p, text in files.items())
    who = "committer Vendor <vendor@example.com> 1700000000 +0000"
    return f"commit refs/heads/{branch}\n{who}\ndata {len(message)}\n{message}\n{start}{blobs}"


def history():
    files = {path(number): source(number) for number in range(FILES)}
    yield commit("main", "Start", files | {"pkg/__init__.py": ""})
    for module in range(MODULES):
        edits = {path(n): source(n, {5: -1}, helper_import(module)) for n in own_files(module)}
        yield commit(
            "vendor", f"Change {module}", edits, "" if module else "from refs/heads/main\n"
        )
    chance = random.Random(0)
    values = {number: {} for number in range(FILES)}
    heads = {}
    gone = set()
    for step in range(1, COMMITS + 1):
        touched = [chance.randrange(MODULES * 3), *chance.sample(range(FILES), 4)]
        for number in touched:
            values[number][chance.randrange(10, 50)] = 1000 + step
        module = step // 15 - 1 if step % 15 == 0 else None
        if module in CONFLICTS or module in TAKEN:
            for number in own_files(module):
                values[number][5] = -1 if module in TAKEN else -2
                heads[number] = helper_import(module) if module in TAKEN else ""
                touched.append(number)
        if module in BREAKS:
            gone.add(1000 + module)
            touched.append(1000 + module)
        edits = {path(n): source(n, values[n], heads.get(n, "")) for n in touched}
        for number in gone.intersection(touched):
            edits[path(number)] = edits[path(number)].replace(f"step{number}_0(", "renamed(")
        yield commit("main", f"Upstream {step}", edits)


def cherry_pick_loop(git, refs):
    picks = git("rev-list", "--reverse", "main..vendor").split()
    conflicts = 0
    for ref in refs:
        git("switch", "-q", "--detach", ref)
        for pick in picks:
            if git.run("cherry-pick", "--keep-redundant-commits", pick).returncode:
                conflicts += 1
                git("cherry-pick", "--abort")
    return conflicts


def timed(name, function):
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    value = function()
    print(
        f"{name:32}{time.perf_counter() - wall:6.1f} s, {sum(os.times()[:4]) - cpu:5.1f} s of CPU"
    )
    return value


def main():
    os.environ.update(IDENTITY, GIT_CONFIG_GLOBAL=os.devnull)
    with tempfile.TemporaryDirectory() as folder:
        git = Git.init(folder)
        git("fast-import", "--quiet", input="".join(history()))
        git("reset", "-q", "--hard")
        extracted = git.portkit("extract", "--from=vendor", f"--onto=main~{COMMITS}")
        assert extracted.code == 0, extracted.text
        refs = [f"main~{COMMITS // REFS * n}" for n in reversed(range(REFS))]
        command = "forecast", "--all", "--json", *(f"--onto={ref}" for ref in refs)
        answer = timed("portkit forecast", lambda: portkit_process(*command, cwd=folder)).json
        timed("  --no-first-bad", lambda: portkit_process(*command, "--no-first-bad", cwd=folder))
        conflicts = timed("git cherry-pick loop", lambda: cherry_pick_loop(git, refs))
    verdicts = Counter(cell["verdict"] for cell in answer["results"])
    print(dict(verdicts))
    assert verdicts["conflict"] == conflicts
    found = {cell["first_bad_subject"] for cell in answer["results"] if cell["first_bad"]}
    assert found == {f"Upstream {15 * (module + 1)}" for module in (*CONFLICTS, *BREAKS)}


if __name__ == "__main__":
    main()
