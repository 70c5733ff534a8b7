"""Stands in for `pynvml`. An overlay would miss conftest.py, which pytest loads by itself."""

from portkit_runtime import stand_in

# Not by its name in cosmos_framework: torch imports pynvml too, and may do so in a process that
# cannot import cosmos_framework, such as torchrun's launcher.
stand_in("pynvml", ".files.cosmos_framework.utils.xpuml")
