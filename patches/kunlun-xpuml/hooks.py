"""Stands in for `pynvml`. An overlay would miss conftest.py, which pytest loads by itself."""

from portkit_runtime import stand_in

stand_in("pynvml", "cosmos_framework.utils.xpuml")
