"""Auditing vllm-ascend's monkeypatches against two vLLM wheels, and adopting its copies.

Needs PORTKIT_CLONES, and PORTKIT_WHEELS: a folder with the wheels of vLLM 0.27.1, 0.28.0 and
0.30.0. Exits 1 above 10 CPU seconds or 500 MB, or if an adopted module does not fit 0.27.1.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

COMMIT = "182b75ea84ff13ece27b57391331ef8935410aea"
MOST_SECONDS, MOST_MEGABYTES = 10, 500


def measure(label, *arguments, cwd):
    """Run portkit. Return its JSON, and whether it and its children kept within the limits."""
    env = os.environ | {"PORTKIT_CACHE": os.path.join(cwd, "cache")}
    command = [sys.executable, "-m", "portkit", *arguments, "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=cwd, env=env, stdout=subprocess.PIPE) as process:
        answer = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    clock = time.perf_counter() - start
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10
    sites = answer.get("sites", ())
    tally = Counter(site["verdict"] for site in sites)
    tally["with a changed body"] = sum(bool(site["detail"]) for site in sites)
    print(f"{label}: {clock:.1f} s, {seconds:.1f} s CPU, {megabytes} MB", dict(+tally), flush=True)
    return answer, seconds < MOST_SECONDS and megabytes < MOST_MEGABYTES


def main():
    folder = Path(os.environ["PORTKIT_WHEELS"]).resolve()
    old, new, newest = (next(folder.glob(f"vllm-0.{it}-*.whl")) for it in ("27.1", "28.0", "30.0"))
    clone = Path(os.environ["PORTKIT_CLONES"], "vllm-ascend")
    audit = "audit", "vllm_ascend/patch", "--base", old, "--onto"
    with tempfile.TemporaryDirectory() as cwd:
        archive = subprocess.check_output(["git", "-C", clone, "archive", COMMIT, "vllm_ascend"])
        subprocess.run(["tar", "-x", "-C", cwd], input=archive, check=True)
        _, first_fits = measure("on 0.28.0, first time", *audit, new, cwd=cwd)
        _, again_fits = measure("on 0.28.0, again", *audit, new, cwd=cwd)
        answer, _ = measure("on 0.27.1, adopting", *audit, old, "--adopt", "patches", cwd=cwd)
        modules = {it["module"] for it in answer["adopted"]}
        print(f"{len(answer['adopted'])} sites adopted as {len(modules)} modules")
        forecast, _ = measure("forecast", "forecast", "--tag", "adopted", "--onto", old, cwd=cwd)
        print("forecast on 0.27.1:", forecast["status"], flush=True)
        measure("on 0.30.0", *audit, newest, cwd=cwd)
    return int(not (first_fits and again_fits and forecast["status"] == "ok"))


if __name__ == "__main__":
    sys.exit(main())
