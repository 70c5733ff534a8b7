"""Having pip fetch a release's wheel, once."""

from __future__ import annotations

import glob
import hashlib
import os
import re
import shutil
import sys
import tempfile

from portkit.errors import PortkitError
from portkit.interpreter import unpatched_environment
from portkit.process import run_command
from portkit.upstreams.members import open_wheel, wheel_members
from portkit_runtime._format.baked import NOTE

_PATIENCE = 3600
# Building a source archive would run its code, even just to read its metadata.
_DOWNLOAD = ("download", "--no-deps", "--only-binary=:all:", "--ignore-requires-python")
_QUIETLY = ("--quiet", "--no-input", "--disable-pip-version-check")


def download_wheel(release: str, python: str, cache: str) -> str:
    """Return the path in `cache` of the wheel that pip chooses for `NAME==VERSION`."""
    name, _, version = release.partition("==")
    # Another interpreter may need another wheel.
    interpreter = hashlib.sha256(os.fsencode(os.path.realpath(python))).hexdigest()[:12]
    folder = os.path.join(cache, f"{re.sub(r'[-_.]+', '_', name).lower()}-{version}-{interpreter}")
    if kept := _wheel_in(folder):
        return kept
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        wheel = _pip_download(release, python, scratch)
        if _is_baked(wheel) and "+" not in version:
            # To pip, `==1.0` is best met by `1.0+vendor`, which is not upstream's.
            public = os.path.basename(wheel).split("-")[1].partition("+")[0]
            os.remove(wheel)
            wheel = _pip_download(f"{name}==={public}", python, scratch)
        os.makedirs(folder, exist_ok=True)
        kept = os.path.join(folder, os.path.basename(wheel))
        os.replace(wheel, kept)
    return kept


def _wheel_in(folder: str) -> str | None:
    return min(glob.glob(os.path.join(glob.escape(folder), "*.whl")), default=None)


def _is_baked(wheel: str) -> bool:
    with open_wheel(wheel) as archive:
        return any(it.name.endswith(f".dist-info/{NOTE}") for it in wheel_members(archive))


def _pip_download(requirement: str, python: str, folder: str) -> str:
    # An environment that uv made has no pip of its own.
    pips = [[each, "-m", "pip"] for each in dict.fromkeys((python, sys.executable))]
    pips += [[found] for found in map(shutil.which, ("pip", "pip3")) if found]
    for pip in pips:
        command = [*pip, *_DOWNLOAD, *_QUIETLY, "--dest", folder, requirement]
        outcome = run_command(command, ".", _PATIENCE, env=unpatched_environment())
        if outcome.exit_code == 0 and (wheel := _wheel_in(folder)):
            return wheel
        if "No module named pip" not in outcome.output:
            errors = [line for line in outcome.output.splitlines() if line.startswith("ERROR: ")]
            said = "; ".join(line.removeprefix("ERROR: ") for line in errors[-2:])
            raise PortkitError(
                f"pip found no wheel for {requirement}: {said or outcome.reason}",
                "Check the version and pip's index settings, or name a wheel file or a folder.",
            )
    raise PortkitError(
        f"pip is needed to download {requirement}", "Install pip, or name a wheel file."
    )
