"""The Python in docs/runtime.md runs as written."""

import re
from pathlib import Path

from tests.runtime.lab import write

PAGE = (Path(__file__).parents[2] / "docs/runtime.md").read_text()
ACTIVATION, HOOKS, *_ = re.findall(r"```python\n(.*?)```", PAGE, re.S)


def test_the_activation_example(lab):
    assert lab.output(ACTIVATION) == ["waiting"]


def test_the_hooks_example(lab):
    engine = {
        "engine/layers.py": "class Norm:\n    def forward(self, x): return x",
        "engine/device.py": "def device_count(): return 0",
        "engine/config.py": "BLOCK_SIZE = 128\nBACKENDS = {}",
        "engine/select.py": "import functools\nchoose_backend = functools.cache(lambda: 0)",
    }
    write(lab.site, engine)
    lab.module("fast-norm", HOOKS, files={"facade.py": ""})
    script = """
        import portkit_runtime, pynvml
        from engine import config, device, layers, select
        print(*{target["state"] for target in portkit_runtime.status()["fast-norm"]["targets"]})
    """
    assert lab.output(script, patches="fast-norm") == ["applied"]
