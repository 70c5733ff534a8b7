"""Forecasting on two vLLM wheels and baking one, beside unpacking them.

PORTKIT_WHEELS names a folder that holds the wheels of vLLM 0.27.1 and 0.28.0.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path


def measure(label, *command, cwd):
    """Print the CPU and the largest memory of a process and its children."""
    env = os.environ | {"PORTKIT_CACHE": os.path.join(cwd, "cache")}
    process = subprocess.Popen(command, cwd=cwd, env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, label
    print(f"{label}: {usage.ru_utime + usage.ru_stime:.1f} s CPU, {usage.ru_maxrss >> 10} MB")


def main():
    folder = Path(os.environ["PORTKIT_WHEELS"]).resolve()
    old, new = (next(folder.glob(f"vllm-{version}-*.whl")) for version in ("0.27.1", "0.28.0"))
    portkit = sys.executable, "-m", "portkit"
    forecast = *portkit, "forecast", "hf3fs-cpu-mock", "--onto", old, "--onto", new
    with tempfile.TemporaryDirectory() as cwd:
        Path(cwd, "portkit.toml").write_text('skip_checks = ["interfaces"]\n')
        measure("forecast on both, first time", *forecast, cwd=cwd)
        measure("forecast on both, again", *forecast, cwd=cwd)
        measure("bake", *portkit, "bake", "hf3fs-cpu-mock", "--onto", old, "--out", "d", cwd=cwd)
        measure("unpack one", sys.executable, "-m", "zipfile", "-e", old, "unpacked", cwd=cwd)


if __name__ == "__main__":
    main()
