"""An installed upstream and a folder of modules, for use in this process or in new ones."""

import difflib
import importlib.util
import os
import subprocess
import sys
from textwrap import dedent

import pytest

import portkit_runtime

HEADER = "from portkit_runtime import *\n"
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
    importlib.invalidate_caches()


def diff(path, old, new):
    """A plain diff; None stands for an absent file."""
    lines = [dedent(text or "").splitlines(keepends=True) for text in (old, new)]
    names = [
        "/dev/null" if text is None else f"{side}/{path}"
        for side, text in zip("ab", (old, new), strict=True)
    ]
    return "".join(difflib.unified_diff(*lines, *names)).encode()


class Lab:
    def __init__(self, root):
        self.root, self.site, self.patches = root, root / "site", root / "patches"
        self.site.mkdir()
        self.patches.mkdir()

    def install(self, core="", version=None, **others):
        """The package `up`. `sub__x` stands for `up/sub/x.py`, and `init` for `__init__`."""
        files = {"up/__init__.py": others.pop("init", ""), "up/core.py": core}
        files |= {f"up/{name.replace('__', '/')}.py": text for name, text in others.items()}
        if version:
            files["Up_Stream-0.dist-info/METADATA"] = f"Name: up-stream\nVersion: {version}\n"
            files["Up_Stream-0.dist-info/RECORD"] = "up/__init__.py,,\n"
        write(self.site, files)

    def module(self, name, hooks=None, manifest="", files=None):
        files = {
            "patch.toml": f'format = 1\nsummary = "{name}"\n{dedent(manifest)}',
            **(files or {}),
        }
        if hooks is not None:
            files["hooks.py"] = HEADER + dedent(hooks)
        write(self.patches / name, files)
        series = self.patches / "series"
        if name not in (series.read_text().split() if series.exists() else ()):
            with series.open("a") as file:
                file.write(f"{name}\n")

    def activate(self, *selectors):
        portkit_runtime.activate(*selectors, path=self.patches)

    def hook(self, hooks, name="fix", **options):
        self.module(name, hooks, **options)
        self.activate(name)

    def environment(self, **variables):
        return {**os.environ, "PYTHONPATH": str(self.site), **variables}

    def python(self, script, *options, patches=None, **variables):
        """Run a script in a new process, with `patches` as PORTKIT_PATCHES."""
        write(self.root, {"work/script.py": script})
        if patches:
            variables = {"PORTKIT_PATCHES": patches, "PORTKIT_PATH": str(self.patches), **variables}
        return subprocess.run(
            [sys.executable, *options, "script.py"],
            cwd=self.root / "work",
            env=self.environment(LAB_PATCHES=str(self.patches), **variables),
            capture_output=True,
            text=True,
            timeout=240,
        )

    def output(self, script, *options, **variables):
        done = self.python(script, *options, **variables)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()


def state(name="fix"):
    return portkit_runtime.status()[name]["state"]


def up(name="core"):
    return importlib.import_module(f"up.{name}")
