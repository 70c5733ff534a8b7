"""The built-in checks on awkward ranges, at one size and at ten times that.

Prints the CPU seconds of each, and exits 1 if the larger takes over twenty times as long.
Arguments choose ranges.
"""

import json
import os
import sys
import tempfile

from tests.support import Git, portkit_process

SIZES = 200, 2000
MOST_GROWTH = 20


def repeated(text, count):
    return "".join(text.replace("#", str(n)) for n in range(count))


def files(path, text, count):
    """`#` stands for each file's number, and `%` for that of its folder."""

    def fill(pattern, n):
        return pattern and pattern.replace("#", str(n)).replace("%", str(n // 50))

    return {fill(path, n): fill(text, n) for n in range(count)}


FUNCTION = "def f#(x):\n    return x\n"
WIDER = FUNCTION.replace("(x)", "(x, y)")
BASE = "class B:\n    def m(self): ...\n"
SUBCLASS = "class C#(B):\n    def m(self):\n        self.x# = B()\n        return self.x#\n"


def package(n, text=FUNCTION, name="pkg"):
    return files(f"{name}/p%/m#.py", text, n)


def used(n):
    users = files("use/p%/u#.py", "from pkg.p%.m# import f#\nf#(1)\n", n)
    return package(n) | users | {"pkg/__init__.py": ""}


def each_by_itself(edits):
    return [{path: text} for path, text in edits.items()]


# Each gives upstream's files, and then what each commit changes.
RANGES = {
    "moved": lambda n: [used(n), package(n, None) | package(n, name="new")],
    "deleted": lambda n: [used(n), package(n, None)],
    "emptied": lambda n: [used(n), package(n, "")],
    "calls": lambda n: [used(n), package(n, WIDER)],
    "never-existed": lambda n: [used(n), files("use/p%/v#.py", "import pkg.no#\n", n)],
    "commits": lambda n: [used(n), *each_by_itself(package(n, FUNCTION + "undefined# \n"))],
    "stars": lambda n: [
        {f"s{at}.py": f"from s{at + 1} import *\nfrom s{at + 2} import *\n" for at in range(n)}
        | {f"s{n}.py": "", f"s{n + 1}.py": ""},
        files("u#.py", "from s# import *\nundefined\n", n),
    ],
    "huge-lost": lambda n: [
        {"a.py": repeated(FUNCTION, n), "b.py": repeated("from a import f#\n", n)},
        {"a.py": repeated(FUNCTION.replace("f#", "g#"), n)},
    ],
    "huge-undefined": lambda n: [{"a.py": "u\n" * n}, {"a.py": repeated("[u, v#]\n", 2 * n)}],
    "huge-overrides": lambda n: [
        {"a.py": BASE, "b.py": "from a import B\n" + repeated(SUBCLASS, n)},
        {"a.py": BASE.replace("self", "self, y")},
    ],
    "lost-attributes": lambda n: [
        {"a.py": BASE + repeated("    def m#(self): ...\n", n)}
        | files("use/p%/u#.py", "from a import B\nB().m#()\n", n),
        {"a.py": BASE},
    ],
    "unknown-attributes": lambda n: [
        used(n) | {"a.py": BASE},
        files("use/p%/v#.py", "from a import B\nB().m#()\n", n),
    ],
}


def history(steps):
    for mark, edits in enumerate(steps, 1):
        yield f"commit refs/heads/{'main' if mark > 1 else 'base'}\nmark :{mark}\n"
        yield f"committer Vendor <vendor@example.com> {1_700_000_000 + mark} +0000\ndata 1\nx\n"
        yield f"from :{mark - 1}\n" if mark > 1 else ""
        for path, text in edits.items():
            gone = text is None
            yield f"D {path}\n" if gone else f"M 644 inline {path}\ndata {len(text)}\n{text}\n"


def measure(steps):
    """The seconds of CPU, and the number of findings."""
    with tempfile.TemporaryDirectory() as folder:
        Git.init(folder)("fast-import", "--quiet", input="".join(history(steps)))
        started = sum(os.times()[2:4])
        done = portkit_process("check", "base..main", "--json", cwd=folder)
        seconds = sum(os.times()[2:4]) - started
    checks = done.json["checks"]
    assert all(check["result"] != "unavailable" for check in checks), json.dumps(checks)
    return seconds, sum(len(check["findings"]) for check in checks)


def main(chosen):
    too_slow = False
    for name in chosen or RANGES:
        (small, _), (large, findings) = (measure(RANGES[name](size)) for size in SIZES)
        print(f"{name:20} {small:5.1f} s {large:6.1f} s {findings:6} findings", flush=True)
        too_slow |= large > MOST_GROWTH * small
    return int(too_slow)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
