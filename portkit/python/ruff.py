"""Ask ruff which of many sources are worth pyflakes' time.

Ruff has pyflakes' rules, and takes a twentieth of the time. It only clears files: every finding
is still pyflakes', and without a ruff that works every file goes to pyflakes.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence

_TIME_LIMIT = 600
_OPTIONS = (
    *("--isolated", "--no-cache", "--no-respect-gitignore", "--ignore-noqa"),
    *("--select", "E902,F405,F811,F821,F822,F823", "--output-format", "json"),
    *("--config", "lint.dummy-variable-rgx='^$'"),
    *("--target-version", f"py{sys.version_info.major}{sys.version_info.minor}"),
)
# A ruff that does not report this file's fault has not looked, whatever else it says.
_PROBE = b"# ruff: noqa\nundefined  # noqa\n"
_DOTTED_IMPORT = re.compile(rb"import( [\w, ]+\.[\w, .]+)")
_PACKAGE = re.compile(rb"[ ,](\w+)\.")
_GLOBAL = re.compile(rb"global +(\w+(?:, *\w+)*) *(?:[\r\n#;]|, *\\)")
_ASSIGNED = re.compile(rb"\n(\w+)(?:: [^=\n]+)? = ")
_DEFINED = re.compile(rb"def +(\w+)"), re.compile(rb"class +(\w+)")


def cleared(sources: Sequence[bytes]) -> list[bool]:
    """For each source, whether ruff read it and found no undefined or doubled name."""
    try:
        suspects = _suspects([*sources, _PROBE])
    except (ImportError, OSError, subprocess.SubprocessError, ValueError, LookupError, TypeError):
        suspects = set()
    return [
        len(sources) in suspects and at not in suspects and not _may_be_overlooked(source)
        for at, source in enumerate(sources)
    ]


def _may_be_overlooked(source: bytes) -> bool:
    """Whether it may have a fault that only pyflakes minds.

    These are a deleted name in `__all__`, a `global` name that lost its first value, and an `a`
    defined over `import a.b`.
    """
    shared = set(b" ".join(_GLOBAL.findall(source)).replace(b",", b" ").split())
    if shared and not shared.issubset(_ASSIGNED.findall(b"\n" + source)):
        return True
    if b"__all__" in source and b"del " in source:
        return True
    packages = {name for line in _DOTTED_IMPORT.findall(source) for name in _PACKAGE.findall(line)}
    return bool(packages) and any(not packages.isdisjoint(one.findall(source)) for one in _DEFINED)


def _suspects(sources: Sequence[bytes]) -> set[int]:
    from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

    with tempfile.TemporaryDirectory(prefix="portkit-") as folder:
        for at, source in enumerate(sources):
            with open(os.path.join(folder, f"{at}.py"), "wb") as file:
                file.write(source)
        done = subprocess.run(
            [find_ruff_bin(), "check", *_OPTIONS, "."],
            cwd=folder,
            env={},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIME_LIMIT,
        )
    if done.returncode != 1 or done.stderr:  # It warns there of a file that it gave up on.
        return set()
    paths = {item["filename"] for item in json.loads(done.stdout)}
    return {int(os.path.basename(path).removesuffix(".py")) for path in paths}
