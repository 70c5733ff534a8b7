"""Each way of writing a monkeypatch is found. These read the plugin alone."""

import pytest

from portkit.python.plugin.scan import scan_plugin
from portkit.python.replacements import VendorSource
from portkit.settings import PatchHelper

HEAD = "import importlib, sys\nfrom engine import ops\ndef ours(x): pass\n"
SCALE, FORWARD = "engine.ops.scale", "engine.ops.Model.forward"


@pytest.fixture
def scan(tmp_path):
    def run(source, helpers=(), other=""):
        (tmp_path / "other.py").write_text(other)
        (tmp_path / "patch.py").write_text(HEAD + source)
        vendor = VendorSource([str(tmp_path)])
        files = [vendor.read(str(tmp_path / "patch.py"))]
        return scan_plugin(files, vendor, "engine".__eq__, helpers).patches

    return run


def targets(patches):
    return [[target.name for target in patch.targets] for patch in patches]


@pytest.mark.parametrize(
    ("source", "form", "target"),
    [
        ("ops.scale = ours", "attribute", SCALE),
        ("import engine.ops\nengine.ops.scale = ours", "attribute", SCALE),
        ("import engine.ops as o\no.scale: object = ours", "attribute", SCALE),
        ("from engine.ops import Model as M\nM.forward = ours", "attribute", FORWARD),
        ("from engine.ops import *\nModel.forward = ours", "attribute", FORWARD),
        (
            "def f():\n    if ours:\n        c = ops.Model\n        c.forward = ours",
            "attribute",
            FORWARD,
        ),
        ("class P:\n    def go(self):\n        ops.scale = ours", "attribute", SCALE),
        ("importlib.import_module('engine' + '.ops').scale = ours", "attribute", SCALE),
        ("sys.modules['engine.ops'].scale = ours", "attribute", SCALE),
        ("getattr(ops, 'Model').forward = ours", "attribute", FORWARD),
        ("ops.__dict__['scale'] = ours", "attribute", SCALE),
        ("vars(ops).update(scale=ours)", "attribute", SCALE),
        ("ops.scale.__code__ = ours.__code__", "attribute", SCALE),
        ("ops.scale, x = ours, 1", "attribute", SCALE),
        ("__import__('engine.ops', fromlist=['x']).scale = ours", "attribute", SCALE),
        ("__import__('engine.ops').ops.scale = ours", "attribute", SCALE),
        ("importlib.import_module('.ops', 'engine').scale = ours", "attribute", SCALE),
        ("def f(*, owner=ops):\n    owner.scale = 1", "attribute", SCALE),
        ("later = lambda: setattr(ops, 'scale', ours)", "setattr", SCALE),
        ("ops.REGISTRY.__setitem__('npu', ours)", "item", "engine.ops.REGISTRY"),
        ("ops.REGISTRY.pop('cpu')", "item", "engine.ops.REGISTRY"),
        ("del ops.REGISTRY['cpu']", "item", "engine.ops.REGISTRY"),
        ("ops.HOOKS.append(ours)", "item", "engine.ops.HOOKS"),
        ("del ops.scale", "attribute", SCALE),
        ("NAME = 'scale'\nsetattr(ops, NAME, ours)", "setattr", SCALE),
        ("for k, v in {'scale': ours}.items():\n    setattr(ops, k, v)", "setattr", SCALE),
        ("def swap(o, n, v):\n    setattr(o, n, v)\nswap(ops, 'scale', ours)", "setattr", SCALE),
        ("ops.REGISTRY['npu'] = ours", "item", "engine.ops.REGISTRY"),
        ("ops.REGISTRY.update({'npu': ours})", "item", "engine.ops.REGISTRY"),
        ("sys.modules['engine.ops'] = ours", "sys.modules", "engine.ops"),
        ("def go(m):\n    m.register_patch('engine.ops.scale', ours)", "call", SCALE),
        ("def go(m):\n    m.override('engine.ops:scale', ours)", "call", SCALE),
        ("patch('engine.ops', 'Model.forward', ours)", "call", FORWARD),
        ("patch.object(ops, 'scale', ours)", "call", SCALE),
        ("@patch('engine.ops', 'scale')\ndef f(x): pass", "decorator", SCALE),
        ("@patch(ops.Model)\ndef forward(self): pass", "decorator", FORWARD),
    ],
)
def test_a_site_is_found(scan, source, form, target):
    patches = scan(source)

    assert targets(patches) == [[target]]
    assert patches[0].form == form


@pytest.mark.parametrize(
    "source",
    [
        "def f(name):\n    setattr(ops, name, ours)",
        "def f(name):\n    importlib.import_module(name).scale = 1",
        "def f(name):\n    sys.modules[name] = ours",
        "def f(model):\n    type(model).forward = ours",
        "def f(model):\n    model.forward = ours",
        "def f(name):\n    register_patch(name, ours)",
        "ops.REGISTRY['a']['b'] = ours",
        "def f():\n    ops.REGISTRY['a'].size = 3",
        "ops.config().size = 3",
        "class P:\n    def go(self):\n        self.module.scale = ours",
        "class P:\n    def go(self):\n        setattr(self.owner, self.name, self.new)",
        "import chip\ndef f(module):\n    module.scale = chip.npu_scale",
        "exec('ops.scale = ours')",
        "def owner(): pass\nowner().scale = ours",
    ],
)
def test_a_site_that_cannot_be_followed_is_kept(scan, source):
    assert targets(scan(source)) == [[]]


@pytest.mark.parametrize(
    "source",
    [
        "import os\nos.environ['A'] = '1'",
        "class A:\n    def f(self):\n        self.g = ours",
        "def f(config):\n    config.size = 3",
        "def f(ops):\n    ops.size = 3",
        "ours.marker = True",
        "ops.add(1, 2)",
        "def f(self, name):\n    setattr(self, name, 1)\n    self.__dict__.update(a=ours)",
        "log = get_logger('engine.ops')",
        "def f(self):\n    self.dispatch('a.b', ours)",
    ],
)
def test_the_plugins_own_business_is_no_site(scan, source):
    assert scan(source) == []


def test_each_row_of_a_table_is_a_site(scan):
    patches = scan(
        "def swap(path, new):\n"
        "    module, name = path.rsplit('.', 1)\n"
        "    setattr(importlib.import_module(module), name, new)\n"
        "for name in ('scale', 'shift'):\n"
        "    swap(f'engine.ops.{name}', ours)\n"
    )

    assert targets(patches) == [[SCALE], ["engine.ops.shift"]]
    assert {patch.position.line for patch in patches} == {8}


def test_an_import_hook_gives_a_site_for_each_key(scan):
    source = "MAP = {'engine.a': 1, 'engine.b': 2}\ndef hook(name):\n    if name in MAP:\n"

    patches = scan(source + "        sys.modules[name] = ours\n")

    assert targets(patches) == [["engine.a"], ["engine.b"]]


def test_an_owner_is_followed_through_the_plugins_files(scan):
    patches = scan(
        "from other import M\nM.forward = ours", other="from engine.ops import Model as M"
    )

    assert targets(patches) == [[FORWARD]]


def test_a_setting_describes_a_helper(scan):
    helper = PatchHelper("swap", ["module", "name"], 0)

    patches = scan("swap(ours, module='engine.ops', name='scale')", [helper])

    assert targets(patches) == [[SCALE]]
    assert patches[0].values[0].node.name == "ours"


def test_code_that_takes_too_many_turns_is_kept_as_unknown(scan):
    loops = "".join(f"{' ' * depth}for x in N:\n" for depth in range(9))

    patches = scan(f"N = {list('abcdefghij')}\n{loops}          pass\n")

    assert targets(patches) == [[]]
