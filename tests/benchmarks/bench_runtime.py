"""What the run time costs: at start-up, at import, and per call beside wrapt."""

import compileall
import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import wrapt

import portkit_runtime
from tests.runtime.lab import Lab, diff, up

FUNCTIONS = "".join(f"def f{n}(x, y=1):\n    return x\n" for n in range(10))
METHODS = "class C:\n" + "".join(
    f"    def m{n}(self, x, y=1):\n        return x\n" for n in range(4)
)
PASS_ON = (
    '@wrap("up.core:{}")\ndef hook(original, *args, **kwargs): return original(*args, **kwargs)\n'
)
TEN = ",".join(f"hook{n}" for n in range(10))
CALL_HOOKS = f"""
@replace("up.core:f1")
def f1(x, y=1): return x
@wrap("up.core:f2")
def f2(original, x, y=1): return original(x, y)
@wrap("up.core:C.m2")
def m2(original, self, x, y=1): return original(self, x, y)
{PASS_ON.format("f3")}{PASS_ON.format("C.m3")}
"""


def process_milliseconds(lab, cases, rounds=25):
    """The least CPU time of each (script, modules) case. Taking turns shares out the noise."""
    best = dict.fromkeys(cases, float("inf"))
    for _ in range(rounds):
        for name, (script, patches) in cases.items():
            env = lab.environment(PORTKIT_PATCHES=patches, PORTKIT_PATH=str(lab.patches))
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run([sys.executable, "-c", script], env=env, check=True)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            spent = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            best[name] = min(best[name], spent * 1000)
    return best


def start_up(lab):
    for n in range(10):
        lab.module(f"hook{n}", PASS_ON.format(f"f{n}"), 'package = "up"\nversions = ">=1"')
    for n in range(50):
        hooks = "".join(PASS_ON.format(f"f{(n + more) % 10}") for more in range(3))
        lab.module(f"many{n}", hooks, 'tags = ["fifty"]\npackage = "up"\nversions = ">=1"')
    lab.module("overlay", files={"1.patch": diff("up/other.py", "N = 1\n", "N = 2\n")})
    for folder in (lab.root, Path(portkit_runtime.__file__).parent):
        compileall.compile_dir(folder, quiet=1)
    times = process_milliseconds(
        lab,
        {
            "bare interpreter": ("pass", ""),
            "ten hook modules, activated": ("pass", TEN),
            "ten hook modules, activated and applied": ("import up.core", TEN),
            "fifty hook modules, activated": ("pass", "tag:fifty"),
            "an overlay, applied from the cache": ("import up.other", "overlay"),
            "import wrapt": ("import wrapt", ""),
        },
    )
    bare = times.pop("bare interpreter")
    print(f"CPU milliseconds added to a bare interpreter's {bare:.1f}")
    for name, spent in times.items():
        print(f"  {name:44}{spent - bare:7.1f}")
    ours = lab.output("import sys; print(*(m for m in sys.modules if m.startswith('portkit')))")
    print(f"  modules of ours imported with none activated: {len(ours)}")


def per_call(lab):
    lab.module("calls", CALL_HOOKS)
    lab.activate("calls", "overlay-call")
    core = up()
    for name in ("f4", "C.m1"):
        wrapt.wrap_function_wrapper(core, name, lambda wrapped, _, a, k: wrapped(*a, **k))
    names = {**vars(core), "c": core.C(), "overlaid": up("called").f}
    names["forward"] = eval("lambda x, y=1: f0(x, y)", names)
    cases = {
        "unpatched function": "f0({})",
        "overlay": "overlaid({})",
        "one forwarding call": "forward({})",
        "replace": "f1({})",
        "wrap, named parameters": "f2({})",
        "wrap, *args and **kwargs": "f3({})",
        "wrapt, function": "f4({})",
        "unpatched method": "c.m0({})",
        "wrap method, named parameters": "c.m2({})",
        "wrap method, *args and **kwargs": "c.m3({})",
        "wrapt, method": "c.m1({})",
    }
    print(f"{'Nanoseconds a call':46}{'f(1)':>7}{'f(1, y=2)':>11}")
    for name, call in cases.items():
        plain, keyword = (nanoseconds(call.format(text), names) for text in ("1", "1, y=2"))
        print(f"  {name:44}{plain:7.0f}{keyword:11.0f}")
    portkit_runtime.deactivate()


def nanoseconds(statement, names, number=50_000):
    timer = timeit.Timer(statement, timer=time.process_time, globals=names)
    return min(timer.repeat(15, number)) / number * 1e9


def main():
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder))
        os.environ["PORTKIT_CACHE"] = str(lab.root / "cache")
        sys.path.insert(0, str(lab.site))
        old = "def f(x, y=1):\n    return y\n"
        lab.install(FUNCTIONS + METHODS, version="1.0", other="N = 1\n", called=old)
        patch = diff("up/called.py", old, old.replace("return y", "return x"))
        lab.module("overlay-call", files={"1.patch": patch})
        start_up(lab)
        per_call(lab)


if __name__ == "__main__":
    main()
