"""Forks that each grow in one way, for bench_growth.

Each has four branches. `vendor` holds the commits `Change 2`, `Change 3` and so on, above `base`.
The first edits two files or more, and the second does not depend on it. `main` is an upstream on
which they all apply, and `next` is one above that on which some conflict.
"""

import random
from pathlib import Path

from tests.benchmarks.bench_port import FUNCTIONS, build, content, path_of, run

CORE = "pkg0/core.py"
_SMALL = {f"pkg0/{name}.py": "VALUE = 1\n" for name in ("small", "tiny")}


def _import(folder, branch, parent, commits):
    """Add commits to a branch. Each maps paths to text or bytes, or to None for a deletion."""
    stream = []
    for number, files in enumerate(commits, 2):
        who = f"Vendor <vendor@example.com> {1_700_000_000 + number} +0000"
        message = f"Change {number}\n" if branch == "vendor" else f"On {branch}, {number}\n"
        stream.append(f"commit refs/heads/{branch}\ncommitter {who}\n")
        stream.append(f"data {len(message)}\n{message}")
        stream += [f"from {parent}\n"] if parent and number == 2 else []
        for path, data in files.items():
            if data is None:
                stream.append(f"D {path}\n")
            else:
                stream += [f"M 644 inline {path}\ndata {len(data)}\n", data, "\n"]
    data = b"".join(part.encode() if isinstance(part, str) else part for part in stream)
    run(["git", "fast-import", "--quiet"], folder, input=data)


def _fork(folder, base, vendor, main, conflicting):
    run(["git", "init", "-q", "-b", "main", folder], ".")
    run(["git", "config", "gc.auto", "0"], folder)
    run(["git", "config", "maintenance.auto", "false"], folder)
    first, *others = vendor
    small, tiny = ({path: "VALUE = 2\n"} for path in _SMALL)
    packages = {f"{path.partition('/')[0]}/__init__.py": "" for path in base}
    _import(folder, "base", None, [packages | _SMALL | base])
    _import(folder, "vendor", "refs/heads/base", [first | small, tiny, *others])
    _import(folder, "main", "refs/heads/base", [main])
    _import(folder, "next", "refs/heads/main", [conflicting])


def _built(folder, files, commits, upstream):
    build(folder, files, commits, upstream)
    edited = run(["git", "diff", "--name-only", "base", "vendor"], folder).split()
    numbers = [int(Path(path).stem.removeprefix("mod")) for path in edited[::10]]
    edits = dict.fromkeys(range(FUNCTIONS // 2), 0)
    _import(folder, "next", "refs/heads/main", [{path_of(n): content(n, edits) for n in numbers}])


def commits(folder, scale):
    """30 commits of three files each, and 10 of upstream's, in 300 files"""
    _built(folder, 300 * scale, 30 * scale, 10 * scale)


def tree(folder, scale):
    """3,000 files, of which ten commits edit a few"""
    _built(folder, 3000 * scale, 10, 10)


def stack(folder, scale):
    """40 commits in one file of 1,600 lines, of which half rewrite one line and four conflict"""

    def text(edits):
        return "\n".join(
            f"def f{n}():\n    x = {n}\n    return {edits.get(n, 1)}\n" for n in places
        )

    places, edits, vendor = range(404), {}, []
    for number in range(40 * scale):
        edits[number if number % 2 == 0 else 401] = number + 2
        vendor.append({CORE: text(edits)})
    conflicts = dict.fromkeys(range(0, 40 * scale, 10 * scale), 0)
    main, conflicting = ({CORE: text({403: 0} | more)} for more in ({}, conflicts))
    _fork(folder, {CORE: text({})}, vendor, main, conflicting)


def wide(folder, scale):
    """one commit that edits 100 files, of which half conflict"""
    numbers = range(100 * scale)

    def files(edits, step=1):
        return {path_of(n): content(n, edits) for n in numbers[::step]}

    _fork(folder, files({}), [files({1: 2})], files({18: 2}), files({1: 3, 18: 2}, 2))


def moves(folder, scale):
    """one commit that edits 100 files and moves 100; upstream edits and moves the first"""
    ours, theirs = range(100 * scale), range(100 * scale, 300 * scale)

    def moved(numbers, edits):
        gone = {path_of(n): None for n in numbers}
        return gone | {f"pkg0/moved/mod{n}.py": content(n, edits) for n in numbers}

    base = {path_of(n): content(n, {}) for n in (*ours, *theirs)}
    vendor = {path_of(n): content(n, {1: 2}) for n in theirs} | moved(ours, {1: 2})
    _fork(folder, base, [vendor], moved(theirs, {18: 2}), moved(theirs[::10], {1: 3, 18: 2}))


def _one_file(folder, text, entries):
    """Two commits and upstream each edit a tenth of the entries; `next` edits half the first's."""
    scattered = random.Random(1).sample(range(entries), 3 * entries // 10)
    first, second, upstream = (dict.fromkeys(scattered[at::3], 2) for at in range(3))
    conflicts = dict.fromkeys(scattered[::6], 3)
    versions = {}, first, first | second, upstream, upstream | conflicts
    base, one, two, main, conflicting = ({CORE: text(edits)} for edits in versions)
    _fork(folder, base, [one, two], main, conflicting)


def lock(folder, scale):
    """a lock file of 10,000 lines, four in five of them repeated, with 200 hunks a commit"""
    entries = 2000 * scale

    def text(edits):
        rows = (
            f'    "package-{n}": {{\n        "version": "{n % 7}.{edits.get(n, 1)}",\n'
            f'        "license": "MIT",\n        "dev": {n % 3 == 0},\n    }},\n'
            for n in range(entries)
        )
        return f"LOCK = {{\n{''.join(rows)}}}\n"

    _one_file(folder, text, entries)


def table(folder, scale):
    """a table of 10,000 lines, of which none is unique, with 200 hunks a commit"""
    entries, rng = 2000 * scale, random.Random(1)
    values = [[rng.randrange(200) for _ in range(5)] for _ in range(entries)]

    def text(edits):
        rows = (
            f"    {-edits[n] if n in edits and place == 2 else value},\n"
            for n, row in enumerate(values)
            for place, value in enumerate(row)
        )
        return f"TABLE = [\n{''.join(rows)}]\n"

    _one_file(folder, text, entries)


def binary(folder, scale):
    """binary files of 2 MB: two bytes change in one, and one is new"""
    rng = random.Random(1)
    old, added = (b"\0" + rng.randbytes(2_000_000 * scale) for _ in range(2))
    edited = {"pkg0/a.bin": old[:1000] + b"ab" + old[1002:], "pkg0/b.bin": added}
    main, conflicting = {"README": "More\n"}, {"pkg0/a.bin": old + b"c"}
    _fork(folder, {"pkg0/a.bin": old}, [edited], main, conflicting)


FORKS = {it.__name__: it for it in (commits, tree, stack, wide, moves, lock, table, binary)}
