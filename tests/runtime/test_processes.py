"""Start-up, child processes, and real torch."""

import pytest

from tests.runtime.lab import diff, needs_torch, write

ONE = "def f(x=0):\n    return 1\n"
TWO = '@replace("up.core:f")\ndef f(x=0): return 2\n'
ACTIVATE = "portkit_runtime.activate('fix', path=os.environ['LAB_PATCHES'])"
SHOW = "import up.core; print(up.core.f())"


@pytest.fixture
def hooked(lab):
    lab.install(ONE)
    lab.module("fix", TWO)
    return lab


def test_with_nothing_activated_nothing_of_ours_is_imported(lab):
    assert lab.output("import sys; print(*(m for m in sys.modules if 'portkit' in m))") == []


def test_hook_modules_import_no_library(hooked):
    hooked.install(ONE, version="1.0")
    hooked.module("fix", TWO, 'package = "up"\nversions = ">=1"')
    script = """
        import sys, up.core
        print(*{name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names)
    """
    added = set(hooked.output(script, patches="fix")) - set(hooked.output(script))
    toml_reader = {name for name in added if name == "tomli" or name.endswith("__mypyc")}
    assert added - toml_reader == {"portkit_runtime", "portkit_patches"}


def test_hook_modules_import_nothing_slow_from_the_standard_library(hooked):
    script = "import sys, up.core; print(*sys.modules)"
    added = set(hooked.output(script, patches="fix")) - set(hooked.output(script))
    assert not added & {"inspect", "json", "hashlib", "importlib.metadata"}


def test_a_program_that_imports_no_target_loads_no_reader_and_no_patching_code(hooked):
    script = "import sys; print(*sys.modules)"
    hooked.output(script, patches="fix")
    added = set(hooked.output(script, patches="fix")) - set(hooked.output(script))
    assert not added & {"tomllib", "tomli", "portkit_runtime._objects", "portkit_patches"}


def test_the_signature_is_kept_for_an_inspect_that_is_imported_later(hooked):
    hooked.module("fix", 'replace("up.core:f")(lambda *args: 2)')
    script = "import up.core, inspect; print(inspect.signature(up.core.f))"
    assert hooked.output(script, patches="fix") == ["(x=0)"]


@pytest.mark.parametrize("way", ["environment", "activate", "overlay"])
def test_every_kind_of_worker_is_patched(hooked, way):
    if way == "overlay":
        (hooked.patches / "fix/hooks.py").unlink()
        hooked.module("fix", files={"1.patch": diff("up/core.py", ONE, ONE.replace("1", "2"))})
    script = f"""
        import multiprocessing, os, subprocess, sys, portkit_runtime
        if __name__ == "__main__":
            {ACTIVATE if way != "environment" else ""}
            from up.core import f
            for method in ("fork", "spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*pool.map(f, [0]), flush=True)
            subprocess.run([sys.executable, "-c", {SHOW!r}], cwd="/")
    """
    assert hooked.output(script, patches="fix" if way == "environment" else None) == ["2"] * 4


def test_a_fork_server_from_before_activation_is_not_reused(hooked):
    script = f"""
        import multiprocessing, os, portkit_runtime
        from up.core import f
        def ask():
            with multiprocessing.get_context("forkserver").Pool(1) as pool:
                print(pool.apply(f))
        if __name__ == "__main__":
            ask()
            {ACTIVATE}
            ask()
            portkit_runtime.deactivate("fix")
            ask()
    """
    assert hooked.output(script) == ["1", "2", "1"]


@pytest.mark.parametrize(
    ("patches", "hooks", "message"),
    [
        ("fxi", TWO, "unknown module 'fxi'"),
        ("fix", "raise SystemExit(0)", "SystemExit"),
        ("fix", 'wrap("up.core:gone")(print)', "fix: up.core:gone"),
    ],
)
def test_a_failure_stops_the_program_whatever_it_catches(hooked, patches, hooks, message):
    hooked.module("fix", hooks)
    script = "try:\n    import up.core\nexcept BaseException:\n    pass\nprint('went on')"
    done = hooked.python(script, patches=patches)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_modules_never_come_from_the_working_directory(hooked):
    manifest = 'format = 1\nsummary = "x"'
    planted = {
        "fix/patch.toml": manifest,
        "patches/fix/patch.toml": manifest,
        "x-1.dist-info/entry_points.txt": "[portkit.patches]\nx = patches",
    }
    write(hooked.root / "work", planted)
    assert "unknown module" in hooked.python("", patches="fix", PORTKIT_PATH=":").stderr
    assert (
        "unknown module" in hooked.python("import portkit_runtime as r; r.activate('fix')").stderr
    )


def test_an_installed_package_declares_modules(hooked):
    (hooked.site / "acme").mkdir()
    hooked.patches.rename(hooked.site / "acme/modules")
    points = "[console_scripts]\na = b\n[portkit.patches]\nacme = acme.modules\n[other]\nc = d"
    write(hooked.site, {"acme-1.dist-info/entry_points.txt": points})
    assert hooked.output(SHOW, patches="fix", PORTKIT_PATH="") == ["2"]


def test_a_relative_path_still_holds_in_a_child_elsewhere(hooked):
    script = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {SHOW!r}], cwd='/')"
    assert hooked.output(script, patches="fix", PORTKIT_PATH="../patches") == ["2"]


@needs_torch
def test_torch_compile_before_and_after_patching(lab):
    lab.install("""
        import torch
        def scale(x, by=1): return x * by
        def shift(x): return x
        class Base(torch.nn.Module):
            def forward(self, x): return shift(scale(x))
        class Net(Base): pass
        class Block(torch.nn.Module):
            def forward(self, x): return self.helper(x)
            def helper(self, x): return x * 1
        @torch.compile(backend="eager")
        def fused(x): return x * 1
        @torch.library.custom_op("up::kernel", mutates_args=())
        def kernel(x: torch.Tensor) -> torch.Tensor: return x * 1
        kernel.register_fake(lambda x: torch.empty_like(x))
    """)
    lab.module(
        "fix",
        """
        @wrap("up.core:scale")
        def scale(original, *args, **kwargs): return original(*args, **kwargs) * 2
        @replace("up.core:shift")
        def shift(value): return value + 1
        @wrap("up.core:Net.forward")
        def forward(original, self, x): return original(self, x) * 10
        @wrap("up.core:Block.helper")
        @wrap("up.core:Block.helper")
        def helper(original, self, x): return original(self, x) * 2
        @wrap("up.core:fused")
        @wrap("up.core:kernel")
        def fivefold(original, x): return original(x) * 5
    """,
    )
    script = f"""
        import os, portkit_runtime, torch
        from up.core import Block, Net, fused, scale, shift
        def compiled():
            targets = [scale, lambda x: shift(scale(x)), Net(), Block()]
            targets += [lambda x: fused(x) + 0, lambda x: torch.ops.up.kernel(x)]
            return [torch.compile(it, backend="eager", fullgraph=True) for it in targets]
        def show(functions):
            print(",".join(str(int(function(torch.ones(1)))) for function in functions))
        before = compiled()
        show(before)
        {ACTIVATE}
        show(before)
        show(compiled())
        show([torch.compile(fused, backend="eager")])
        try:
            torch.jit.script(scale)
        except portkit_runtime.PatchError:
            print("refused")
        portkit_runtime.deactivate()
        show(before)
    """
    plain, patched = "1,1,1,1,1,1", "2,3,30,4,5,5"
    assert lab.output(script) == [plain, patched, patched, "5", "refused", plain]
