"""The `interfaces` check on vllm-fork: its findings on real merges, and its cost in a port.

Needs PORTKIT_CLONES. Each finding is looked up in tests/tables/interface_labels.tsv, whose labels
are model-labelled. Arguments choose merges.
"""

import os
import sys
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

from tests.benchmarks.bench_names import NEXT_BASE, clean_picks, spread, timed
from tests.support import portkit_process, real_clone, table

WHOLE_PORTS = 10


def judge_merges(path, merges):
    labels = {
        (row["merge"], row["place"], row["finding"]): row["label"]
        for row in table("interface_labels")
    }
    tally, results, seconds = Counter(), Counter(), []
    for merge in merges:
        started = sum(os.times()[:4])
        done = portkit_process("check", "--merge", merge, "--only=interfaces", "--json", cwd=path)
        seconds.append(sum(os.times()[:4]) - started)
        [check] = done.json["checks"]
        results[check["result"]] += 1
        print(f"{merge[:10]} {check['result']} {seconds[-1]:.1f} s {check['reason'] or ''}")
        for found in check["findings"]:
            place = f"{found['path']}:{found['line']}"
            label = labels.get((merge[:10], place, found["message"].partition("; ")[0]), "unread")
            tally[label] += 1
            print(f"  {label} {place} {found['message']}", flush=True)
    print(f"{len(merges)} merges: {dict(results)}; of CPU, {spread(seconds)}")
    print(f"{tally.total()} findings: {dict(tally)}")


def time_ports(path, folder):
    settings = Path(folder, "without.toml")
    settings.write_text('skip_checks = ["interfaces"]\n')
    extra = []
    for pick in islice(clean_picks(path), WHOLE_PORTS):
        port = "port", "--onto", NEXT_BASE, "--dry-run", "--pick", pick
        pairs = zip(timed(path, *port), timed(path, *port, "--config", settings), strict=True)
        extra.append([with_it - without for with_it, without in pairs])
    wall, cpu = zip(*extra, strict=True)
    print(f"{len(extra)} ports that change Python take more: {spread(wall)}; of CPU, {spread(cpu)}")


def main(chosen):
    syncs = table("syncs")
    merges = [row["merge"] for row in syncs if row["repo"].endswith("/vllm-fork")]
    with tempfile.TemporaryDirectory() as folder:
        path = real_clone("vllm-fork", Path(folder, "fork")).path
        judge_merges(path, chosen or merges)
        if not chosen:
            time_ports(path, folder)


if __name__ == "__main__":
    main(sys.argv[1:])
