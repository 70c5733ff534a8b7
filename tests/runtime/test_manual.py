"""The Python in docs/runtime-reference.md runs as written."""

import pytest

from tests.docs.manual import blocks
from tests.runtime.lab import write


@pytest.mark.parametrize(
    ("backends", "printed"), [(["cpu"], "applied 0"), (["xpu"], "already upstream 1")]
)
def test_the_hooks_example(lab, backends, printed):
    device = f"""
        import functools
        def backends(): return {backends}
        choose_backend = functools.cache(lambda: backends()[0])
        choose_backend()
    """
    write(lab.site, {"engine/device.py": device})
    lab.module("xpu", blocks("runtime-reference", "python")[0])
    script = """
        import portkit_runtime
        from engine.device import choose_backend
        print(portkit_runtime.status()["xpu"]["state"], choose_backend.cache_info().currsize)
    """
    assert lab.output(script, patches="xpu") == printed.split()
