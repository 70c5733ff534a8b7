"""Does the job of portkit.pth for an interpreter that portkit is not installed in.

Any Python may find this file on PYTHONPATH, so it keeps to syntax that every Python 3 reads.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


def _start() -> None:
    from importlib.util import module_from_spec, spec_from_file_location

    # By location, since the folder above holds packages built for another interpreter.
    if "portkit_runtime" not in sys.modules:
        spec = spec_from_file_location("portkit_runtime", os.path.join(_HERE, "..", "__init__.py"))
        assert spec
        assert spec.loader
        spec.submodule_search_locations = [os.path.dirname(_HERE)]
        sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
    from portkit_runtime.startup import from_environment

    from_environment()


def _run_next_sitecustomize() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if os.environ.get("PORTKIT_PATCHES"):
    try:
        if sys.hexversion < 0x030A0000:
            raise RuntimeError("it needs Python 3.10 or newer")
        _start()
    except Exception as problem:
        _warns = os.environ.get("PORTKIT_ON_ERROR") == "warn"
        _words = ("portkit:", "warning:" if _warns else "error:", "cannot patch", sys.executable)
        sys.stderr.write(" ".join(_words) + ": " + str(problem) + "\n")
        sys.stderr.flush()
        if not _warns:
            os._exit(2)
_run_next_sitecustomize()
