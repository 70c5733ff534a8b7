"""Un-padding Kunlun's log-sum-exp, beside the per-sample loop that it replaces.

Runs on CUDA where there is one. A CPU has no device to wait for, so there the loop's reads cost
nothing, and `host reads` is the figure that carries over to an accelerator.
"""

import runpy
import time
from itertools import pairwise
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from portkit_runtime._format.selection import bundled_folder

SOURCE = "kunlun-flash2-varlen/files/cosmos_framework/model/attention/flash2/lse.py"
HEADS = 16
SHAPES = [(4, 8192), (32, 1024), (256, 128), (2048, 16)]


class HostReads(TorchDispatchMode):
    """Counts the values that the host asks a tensor for: each is a sync on a device."""

    count = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.count += func is torch.ops.aten._local_scalar_dense.default
        return func(*args, **(kwargs or {}))


def per_sample_loop(out, lse, offsets, longest):
    lengths = [(end - start).item() for start, end in pairwise(offsets)]
    pieces = [lse[sample, :, :length] for sample, length in enumerate(lengths)]
    return out, torch.cat(pieces, dim=1)


def packed_batch(samples, longest, device):
    lengths = torch.randint(longest // 2, longest + 1, (samples,))
    offsets = torch.nn.functional.pad(lengths.cumsum(0), (1, 0)).int()
    out = torch.empty(int(offsets[-1]), HEADS, 1)
    return out, torch.randn(samples, HEADS, longest).to(device), offsets.to(device), longest


def best_microseconds(function, arguments, device):
    times = []
    for _ in range(30):
        start = time.perf_counter()
        function(*arguments)
        getattr(torch, device).synchronize()
        times.append(time.perf_counter() - start)
    return min(times) * 1e6


def main():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    unpad_lse = runpy.run_path(str(Path(bundled_folder(), SOURCE)))["unpad_lse"]
    print(f"{device}, torch {torch.__version__}, {HEADS} heads, best of 30")
    print(f"{'samples x longest':>18}  {'way':<16}{'microseconds':>13}{'host reads':>12}")
    for samples, longest in SHAPES:
        arguments = packed_batch(samples, longest, device)
        _, expected = per_sample_loop(*arguments)
        for function in (per_sample_loop, unpad_lse):
            with HostReads() as reads:
                _, result = function(*arguments)
            assert torch.equal(result, expected)
            took = best_microseconds(function, arguments, device)
            shape = f"{samples} x {longest}"
            print(f"{shape:>18}  {function.__name__:<16}{took:>13.0f}{reads.count:>12}")


if __name__ == "__main__":
    main()
