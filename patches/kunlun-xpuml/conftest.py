"""A stand-in for Kunlun's torch_xmlir. The rest is cosmos-framework's own code."""

import importlib
import sys
import typing
from types import ModuleType, SimpleNamespace

import pytest

GIB = 2**30


class Xpuml(ModuleType):
    """Four devices, read in the least forgiving way: one shutdown voids every init and handle."""

    session = None
    broken = False

    def xpumlInit(self):
        if self.broken:
            raise RuntimeError("no driver")
        self.session = object()

    def xpumlShutdown(self):
        self._check(self.session)
        self.session = None

    def xpumlDeviceGetCount(self):
        self._check(self.session)
        return 4

    def xpumlDeviceGetHandleByIndex(self, index):
        return SimpleNamespace(session=self._check(self.session), index=index)

    def xpumlDeviceGetName(self, handle):
        self._check(handle.session)
        return f"XPU {handle.index}"

    def xpumlDeviceGetMemoryInfo(self, handle):
        self._check(handle.session)
        used = (handle.index + 1) * GIB
        return SimpleNamespace(total=96 * GIB, used=used, free=96 * GIB - used)

    def _check(self, session):
        if self.broken or session is None or session is not self.session:
            raise RuntimeError("not initialised")
        return session


@pytest.fixture(scope="session", autouse=True)
def xpuml():
    library = Xpuml("torch_xmlir._XMLIRC")
    sys.modules.update({"torch_xmlir": ModuleType("torch_xmlir"), library.__name__: library})
    return library


@pytest.fixture(scope="session")
def load():
    """Imports a part of cosmos-framework. A missing pynvml is a failure, not a reason to skip."""
    if not hasattr(typing, "override"):  # all that inference.args needs of Python 3.12
        typing.override = lambda method: method

    def load(name):
        try:
            return importlib.import_module(f"cosmos_framework.{name}")
        except ModuleNotFoundError as error:
            if error.name.startswith(("pynvml", "cosmos_framework")):
                raise
            pytest.skip(f"cosmos-framework needs {error.name}: see test-requirements.txt")

    return load
