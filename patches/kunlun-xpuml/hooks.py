"""Stands in for `pynvml`. An overlay would miss conftest.py, which pytest loads by itself."""

from types import ModuleType

from portkit_runtime import PatchError, after_import, stand_in

# Not by its name in cosmos_framework: torch imports pynvml too, and may do so in a process that
# cannot import cosmos_framework, such as torchrun's launcher.
stand_in("pynvml", ".files.cosmos_framework.utils.xpuml")


@after_import("cosmos_framework.utils.device")
def confirm_use(device: ModuleType) -> None:
    """A stand-in that upstream no longer imports would do nothing, and say nothing."""
    library = vars(device).get("pynvml")
    if library is None or not library.__name__.endswith(".xpuml"):
        raise PatchError(
            "does not reach its devices through `import pynvml`",
            "Update the module for this version of cosmos-framework.",
        )
