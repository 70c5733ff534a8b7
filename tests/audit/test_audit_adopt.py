import sys

import pytest

from tests.support import portkit, portkit_process
from tests.wheel_support import unpack, write_files

COPY = """\
import operator
from chip import Mask
from engine import ops
from engine.ops import scale, shift
from .kernels import fast

STEP = 7

def bump(y: "Tensor"):
    return operator.add(y, STEP)

def forward(self, x, mask: Mask = None):
    y = scale(x)
    y = shift(y)
    y = fast(bump(y))
    return y

ops.Model.forward = forward
"""
KERNELS = {"plugin/kernels.py": "from engine.ops import LIMIT\ndef fast(y): return y * LIMIT\n"}


def test_the_module_does_what_the_monkeypatch_did(audit, tmp_path, wheels):
    audit(COPY, "--adopt", "patches", files=KERNELS)
    unpack(wheels[0], tmp_path / "site")
    code = "from engine.ops import Model; print(Model().forward(1))"
    env = {"PYTHONPATH": f"{tmp_path / 'site'}:{tmp_path}"}

    ran = portkit_process(
        "run",
        "ops",
        "--patches",
        "patches",
        "--",
        sys.executable,
        "-c",
        code,
        cwd=tmp_path,
        env=env,
    )

    assert ran.out.split() == ["64"], ran.err


def test_the_patch_holds_only_the_edit_and_follows_upstream(audit, tmp_path, wheels):
    outcome = audit(COPY, "--adopt", "patches", "--json", files=KERNELS)
    patch = (tmp_path / "patches/ops/0001-ops.patch").read_text().partition("@@")[2]
    removed = [line for line in patch.splitlines() if line.startswith("-  ")]

    forecast = portkit("forecast", "--all", "--onto", wheels[0], "--onto", wheels[1], cwd=tmp_path)

    assert [it["module"] for it in outcome.json["adopted"]] == ["ops"]
    assert removed == ["-    def forward(self, x):"]
    assert 'base = "engine==1.0"' in (tmp_path / "patches/ops/patch.toml").read_text()
    assert forecast.code == 0


def test_a_decorated_copy_loses_the_decorator_that_installed_it(audit, tmp_path):
    source = "@patch('engine.ops', 'shift')\ndef ours(x):\n    x *= 2\n    return x + 1\n"

    audit(source, "--adopt", "patches")

    patch = (tmp_path / "patches/ops/0001-ops.patch").read_text().partition("@@")[2]
    assert [line for line in patch.splitlines() if line.startswith("+")] == ["+    x *= 2"]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("ops.Model.forward =", "if STEP:\n    ops.Model.forward =", "only if STEP"),
        ("= forward", "= staticmethod(forward)", "not bound as upstream's"),
        ("ops.Model.forward =", "def f():\n if STEP: return\n ops.Model.forward =", "if not STEP"),
        ("ops.Model.forward =", "match STEP:\n case 7: ops.Model.forward =", "STEP matches 7"),
        ("ops.Model.forward = forward", "with patch(ops.Model, 'forward', forward): 0", "`with`"),
        ("= forward", "= __import__('functools').cache(forward)", "through a decorator"),
        ("= forward", "= forward\nforward.tag = 1", "also sets forward.tag"),
        ("= forward", "= forward\nops.shift = None", "imports shift by value"),
        ("bump", "min", "upstream's file has another"),
        ("STEP = 7", "STEP = []", "it uses STEP"),
        ("bump(y))", "self.__cache)", "private name"),
        ("bump(y))", "nowhere)", "what nowhere stands for"),
        ("bump", "math", "upstream's file has another"),
        ("y = fast(bump(y))", "y = ops.Model.forward(self, y)", "wraps"),
        ("= forward", "= forward\nops.Model.forward = lambda self, x: 0", "more than one"),
    ],
)
def test_a_copy_that_could_change_its_meaning_is_left(audit, tmp_path, old, new, reason):
    outcome = audit(COPY.replace(old, new), "--adopt", "patches", "--json", files=KERNELS)

    assert reason in outcome.json["left"][0]["reason"]
    assert not (tmp_path / "patches").exists()


def test_a_default_that_upstream_defines_later_is_left(audit):
    source = (
        "from engine.ops import Model\n"
        "@patch('engine.ops', 'shift')\ndef ours(x, kind=Model):\n    return x + 1\n"
    )

    (left,) = audit(source, "--adopt", "patches", "--json").json["left"]

    assert "needs Model before" in left["reason"]


def test_an_import_hides_no_builtin_from_upstreams_other_functions(audit, tmp_path):
    source = (
        "from numpy import min\n"
        "@patch('engine.ops', 'shift')\ndef ours(x):\n    x = min(x)\n    return x + 1\n"
    )

    audit(source, "--adopt", "patches")

    assert "+    from numpy import min\n" in (tmp_path / "patches/ops/0001-ops.patch").read_text()


def test_a_patch_of_an_importers_name_alone_is_left(audit):
    source = "from engine import runner\ndef f(x):\n    return x + 2\nrunner.shift = f"

    (left,) = audit(source, "--adopt", "patches", "--json").json["left"]

    assert "other callers would change" in left["reason"]


def test_adopting_again_overwrites_nothing(audit):
    audit(COPY, "--adopt", "patches", files=KERNELS)

    (left,) = audit(COPY, "--adopt", "patches", "--json", files=KERNELS).json["left"]

    assert "already exists" in left["reason"]


def test_the_audit_and_its_warnings_come_before_what_was_adopted(tmp_path, wheels):
    write_files(tmp_path, {"plugin/__init__.py": "", "plugin/patch.py": COPY, **KERNELS})
    command = "audit", "plugin/patch.py", "--onto", wheels[0], "--adopt", "patches"

    outcome = portkit(*command, cwd=tmp_path)

    assert "without --base" in outcome.err
    assert outcome.out.startswith("1 site: 1 ok.\n\nplugin/patch.py:18: adopted: ")
    assert outcome.out.endswith("when you activate its module.\n")
