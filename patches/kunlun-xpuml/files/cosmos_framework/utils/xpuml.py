"""The part of `pynvml` that cosmos-framework uses, answered by Kunlun's XPUML.

`nvmlDeviceGetMemoryInfo_v2` is left out on purpose: callers fall back when it is missing.
"""

import importlib
import os
import threading
from typing import Any, NamedTuple

_lock = threading.RLock()
_users = 0
"""Inits not yet shut down. NVML counts them and callers rely on it; XPUML may not."""
_last_split: tuple[list[int], list[int]] = ([], [])
"""The CPUs last given to a device, and those they were taken from."""


class NVMLError(Exception):
    """Any failure of XPUML, its absence included."""


class NVMLError_NotSupported(NVMLError):
    """For callers to catch. XPUML's errors cannot be told apart, so it is never raised here."""


class Handle(NamedTuple):
    """A device. XPUML's own handle is fetched for each query, as a shutdown may void it."""

    device: int


class Memory(NamedTuple):
    """A device's global memory, in bytes."""

    total: int
    free: int
    used: int


def nvmlInit() -> None:
    global _users
    with _lock:
        # Some builds raise, and others return a code: a number, or an enum whose 0 may be true.
        code = None if _users else _call("xpumlInit")
        if code is not True and getattr(code, "value", code):
            raise NVMLError(f"xpumlInit failed with code {code}")
        _users += 1


def nvmlShutdown() -> None:
    """Does nothing after a failed init, since callers shut down in `finally`."""
    global _users
    with _lock:
        if _users:
            _users -= 1
            if not _users:
                _call("xpumlShutdown")


def nvmlDeviceGetCount() -> int:
    return int(_query("xpumlDeviceGetCount"))


def nvmlDeviceGetHandleByIndex(index: int) -> Handle:
    count = nvmlDeviceGetCount()
    if not 0 <= index < count:
        raise NVMLError(f"no device {index}: XPUML reports {count}")
    return Handle(index)


def nvmlDeviceGetName(handle: Handle) -> str:
    name = _query_device("xpumlDeviceGetName", handle)
    return name.decode(errors="replace") if isinstance(name, bytes) else str(name)


def nvmlDeviceGetMemoryInfo(handle: Handle) -> Memory:
    """Builds of XPUML call the fields `total` or `totalGlobalMemory`, and so on."""
    info = _query_device("xpumlDeviceGetMemoryInfo", handle)
    suffix = "GlobalMemory" if hasattr(info, "totalGlobalMemory") else ""
    try:
        return Memory(*(int(getattr(info, field + suffix)) for field in Memory._fields))
    except (AttributeError, TypeError) as error:
        raise NVMLError(f"xpumlDeviceGetMemoryInfo gave no sizes: {error}") from error


def nvmlDeviceGetCpuAffinity(handle: Handle, words: int) -> list[int]:
    """The device's share of the CPUs, as 64-bit words: bit b of word w is CPU 64w + b."""
    global _last_split
    allowed = sorted(os.sched_getaffinity(0))
    # A process that has pinned itself to its share must not get a share of that share.
    if allowed == _last_split[0]:
        allowed = _last_split[1]
    share = even_share(allowed, handle.device, nvmlDeviceGetCount())
    _last_split = (share, allowed)
    mask = sum(1 << cpu for cpu in share)
    # Callers size `words` by the number of CPUs, which is too few when some are offline.
    return [(mask >> 64 * word) % 2**64 for word in range(max(words, share[-1] // 64 + 1))]


def even_share(cpus: list[int], device: int, devices: int) -> list[int]:
    """Equal runs, the last device taking the remainder. With too few CPUs, all share them."""
    if not 0 < devices < len(cpus):
        return cpus
    size = len(cpus) // devices
    end = len(cpus) if device == devices - 1 else (device + 1) * size
    return cpus[device * size : end]


def _query_device(name: str, handle: Handle) -> Any:
    with _lock:
        return _query(name, _query("xpumlDeviceGetHandleByIndex", handle.device))


def _query(name: str, *args: object) -> Any:
    """Some callers query with no init of their own."""
    with _lock:
        if not _users:
            nvmlInit()
        return _call(name, *args)


def _call(name: str, *args: object) -> Any:
    try:
        return getattr(importlib.import_module("torch_xmlir._XMLIRC"), name)(*args)
    except Exception as error:
        raise NVMLError(f"{name} failed: {error}") from error
