"""The sample repository: upstream on `main`, `next` and `v2`, and a fork on `kunlun`.

On `kunlun-merged`, the fork has gone on to merge `next`, which broke it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from portkit.git.commits import write_commit
from portkit.git.refs import set_ref
from portkit.git.repo import Repo, create_repo
from portkit.git.scratch import check_out
from portkit.git.trees import edit_tree
from portkit.model import Entry

UPSTREAM = "Upstream <upstream@example.com>"
VENDOR = "Vendor <vendor@example.com>"
EPOCH = 1_767_225_600

_DEVICE, _CACHE, _SAMPLER = "engine/device.py", "engine/cache.py", "engine/sampler.py"
_MOVED_CACHE = "engine/kv_cache.py"
_XPU = "engine/xpu.py"
_XPU_TEXT = (
    "from engine.cache import blocks_for\n\n\n"
    "def xpu_blocks(tokens):\n    return blocks_for(tokens, 16)\n"
)
_FIRST_FILES = {
    "README.md": "# engine\n\nA very small inference engine.\n",
    "serve.py": (
        "from engine import cache, device\n\n"
        'print("backends:", device.backends(), "block sizes:", cache.block_sizes())\n'
    ),
    "engine/__init__.py": 'VERSION = "1.0"\n',
    _DEVICE: (
        'def backends():\n    found = ["cpu", "cuda"]\n    return found\n\n\n'
        'def default_dtype():\n    return "float32"\n'
    ),
    _CACHE: (
        '"""How the cache of keys and values is cut into blocks."""\n\n\n'
        "def block_sizes():\n    return [128]\n\n\n"
        "def blocks_for(tokens, size):\n    return tokens // size\n"
    ),
    _SAMPLER: "def scale(logits, temperature):\n    return [x / temperature for x in logits]\n",
}

_TextEdit = tuple[str, str, str]
"""A path, some of its text, and what replaces that."""

_BFLOAT = (_DEVICE, '"float32"', '"bfloat16"')
_ROUND_UP = (_CACHE, "tokens // size", "-(-tokens // size)")
_GREEDY = (_SAMPLER, "x / temperature", "x / (temperature or 1)")
_LOGGING = (_SAMPLER, "    return", '    print("scaling")\n    return')


@dataclass
class _Branch:
    repo: Repo
    clock: count[int]
    who: str
    files: dict[str, str]
    tip: str | None = None

    def commit(self, subject: str, *edits: _TextEdit, merging: str | None = None) -> str:
        for path, old, new in edits:
            self.files[path] = self.files[path].replace(old, new)
        entries = {
            path: Entry("100644", self.repo.objects.write("blob", text.encode()))
            for path, text in self.files.items()
        }
        stamp = f"{self.who} {next(self.clock)} +0000"
        parents = [parent for parent in (self.tip, merging) if parent]
        tree = edit_tree(self.repo, None, entries)
        self.tip = write_commit(
            self.repo, tree, parents, f"{subject}\n", author=stamp, committer=stamp
        )
        return self.tip


def build_sample(folder: str, env: Mapping[str, str]) -> None:
    """Make the repository in the empty `folder`, with `main` checked out."""
    with create_repo(folder, env) as repo:
        for name, tip in _history(repo).items():
            set_ref(repo, f"refs/heads/{name}", tip)
        check_out(repo, folder, "main", env)


def _history(repo: Repo) -> dict[str, str]:
    clock = count(EPOCH, 3600)
    upstream = _Branch(repo, clock, UPSTREAM, dict(_FIRST_FILES))
    start = upstream.commit("Release 1.0")
    fork = _Branch(repo, clock, VENDOR, dict(upstream.files), start)

    # The trailing spaces are for --fix-whitespace to find.
    xpu = (_DEVICE, "    return found", '    found.append("xpu")  \n    return found')
    fork.commit("Add the XPU backend", xpu)
    fork.commit("Log the sampler", _LOGGING)
    synced = upstream.commit("Default to bfloat16", _BFLOAT)
    fork.commit("Sync with upstream", _BFLOAT, merging=synced)
    fork.commit("Remove debug output", (_SAMPLER, _LOGGING[2], _LOGGING[1]))
    upstream.commit("Say what it is for", ("README.md", "engine.", "engine, for trying portkit."))
    upstream.commit("Allow temperature 0", _GREEDY)
    fork.commit("Backport the sampler fix", _GREEDY)
    fork.commit("Count a partial block", _ROUND_UP)
    kunlun = fork.commit("Accept block size 16", (_CACHE, "[128]", "[16, 128]"))

    main = upstream.commit("Release 1.1", _ROUND_UP, ("engine/__init__.py", "1.0", "1.1"))
    upstream.files[_MOVED_CACHE] = upstream.files.pop(_CACHE)
    upstream.commit("Rename the cache", ("serve.py", "import cache,", "import kv_cache as cache,"))
    following = upstream.commit("Release 1.2", ("engine/__init__.py", "1.1", "1.2"))
    next_files = dict(upstream.files)

    # Each of these two conflicts with one of the fork's changes.
    tpu = (_DEVICE, "    return found", '    found.append("tpu")\n    return found')
    upstream.commit("Add the TPU backend", tpu)
    upstream.commit("Allow larger blocks", (_MOVED_CACHE, "[128]", "[128, 256]"))
    major = upstream.commit("Release 2.0", ("engine/__init__.py", "1.2", "2.0"))

    # This merge has no conflict, but the new file imports what `next` has renamed.
    fork.files[_XPU] = _XPU_TEXT
    fork.commit("Count the XPU's blocks")
    small = (_MOVED_CACHE, "[128]", "[16, 128]")
    fork.files = next_files | {_XPU: _XPU_TEXT}
    merged = fork.commit("Merge release 1.2", xpu, small, merging=following)
    return {"kunlun": kunlun, "kunlun-merged": merged, "main": main, "next": following, "v2": major}
