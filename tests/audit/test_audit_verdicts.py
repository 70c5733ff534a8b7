from xml.etree import ElementTree

import pytest

from tests.support import portkit
from tests.wheel_support import build_wheel, write_files

OPS = "from engine import ops\n"
COPY = """\
from engine import ops

def ours(x: int, factor=2):
  total = x*factor
  total += 100
  total += 2
  total += 3
  return min(total, ops.LIMIT * 100)

ops.scale = ours
""".replace("ops.LIMIT", "LIMIT").replace(OPS, OPS + "from engine.ops import LIMIT\n")
SUBCLASS = OPS + "class Ours(ops.Model):\n    def {}\nops.Model = Ours"
FACTORY = "def wrapper(f):\n    def inner(*a, **k): return f(*a, **k)\n    return inner\n"


def verdicts(outcome):
    return [site["verdict"] for site in outcome.json["sites"]]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("ops.shift = lambda x: 0", "ok"),
        ("ops.LIMIT = 8", "ok"),
        ("ops.gone = lambda x: 0", "missing"),
        ("ops.Model.gone = lambda self: 0", "missing"),
        ("if hasattr(ops, 'gone'):\n    print()\nops.gone = 1", "missing"),
        ("if not hasattr(ops, 'gone'):\n    raise OSError\nops.gone = 1", "missing"),
        ("assert hasattr(ops, 'gone')\nops.gone = 1", "missing"),
        ("def f():\n    if not hasattr(ops, 'gone'):\n        return\n    ops.gone = 1", "ok"),
        ("from engine.ops import gone\nops.gone = lambda: gone()", "missing missing"),
        ("import functools\nops.scale = functools.lru_cache(8)(lambda x, factor=2: 0)", "changed"),
        (
            "ops.Model.extra = lambda self: 0\nops.Model.forward = lambda self, x: self.extra()",
            "ok ok",
        ),
        ("class A:\n    def gone(self): pass\nops.Model.gone = A.gone", "missing"),
        ("ops.shift = lambda x, y: 0", "signature"),
        ("ops.scale = lambda x, factor=2: 0", "changed"),
        ("def f(self): return super(ops.Model, self).name()\nops.Model.name = f", "changed"),
        ("old = ops.scale\nops.scale = lambda x, factor=2: old(x)", "ok"),
        ("old = ops.scale\nops.scale = lambda x: old(x)", "signature"),
        (FACTORY + "ops.scale = wrapper(ops.scale)", "ok"),
        (FACTORY + "register_patch('engine.ops.scale', wrapper)", "ok"),
        ("M = ops.Model\nM._old_name = M.name\nM.name = lambda self: self._old_name()", "ok ok"),
        ("if hasattr(ops, 'gone'):\n    ops.gone = lambda: 0", "ok"),
        (
            "try:\n    from engine.ops import Gone\n    Gone.f = 1\nexcept ImportError:\n    pass",
            "ok",
        ),
        (
            "try:\n    import engine.ops as o\n    o.gone = 1\nexcept ImportError:\n    pass",
            "missing",
        ),
        ("if ops.__version__ == '0.9':\n    ops.gone = 1", "unknown"),
        ("import torch\ntorch.add = lambda: 0", "unknown"),
        ("import chip\nops.scale = chip.scale", "unknown"),
        ("import sys\nsys.modules['engine.ops'] = object()", "changed"),
        ("import sys\nsys.modules['engine.gone'] = object()", "missing"),
        ("from engine.ops import gone", "missing"),
        ("from engine.gone import a, b", "missing"),
        ("import sys\nsys.modules['engine.runner'] = ops\nfrom engine.runner import scale", "ok"),
        ("def f(:", "unknown"),
    ],
)
def test_a_site_gets_its_verdict(audit, source, expected):
    outcome = audit(OPS + source, "--json")

    assert verdicts(outcome) == expected.split()
    assert outcome.code == int(expected.split()[0] in ("missing", "signature", "changed"))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("forward(self, x): return 0", "ok"),
        ("name(self): return super().name()", "ok"),
        ("name(self): return 'ours'", "changed"),
    ],
)
def test_a_subclass_is_judged_by_what_it_overrides(audit, method, expected):
    assert verdicts(audit(SUBCLASS.format(method), "--json")) == [expected]


@pytest.mark.parametrize("body", ["name = ours", "pass\nOurs.name = ours"])
def test_a_method_that_a_subclass_gets_by_assignment_is_judged(audit, body):
    source = f"{OPS}def ours(self): pass\nclass Ours(ops.Model):\n    {body}\nops.Model = Ours"

    assert verdicts(audit(source, "--json")) == ["changed"]


def test_a_replacement_is_followed_into_other_files_and_nothing_runs(audit, tmp_path):
    other = "open('ran', 'w')\nfrom engine.ops import gone\ndef shift(x, extra): pass"
    source = OPS + "from .kernels import shift\nops.shift = shift"

    outcome = audit(source, "--json", files={"plugin/kernels.py": other})

    assert verdicts(outcome) == ["missing", "signature"]
    assert "plugin/kernels.py:3" in outcome.json["sites"][1]["message"]
    assert not (tmp_path / "ran").exists()


def test_a_package_may_import_its_submodule_by_its_full_name(audit, tmp_path):
    start = "from engine import ops\nalias = ops\n"
    files = {"engine/__init__.py": start, "engine/ops.py": "LIMIT = 1"}
    source = "import engine\nengine.alias.LIMIT = 2"

    assert verdicts(audit(source, "--json", onto=build_wheel(tmp_path, files, "3.0"))) == ["ok"]


def test_a_missing_target_says_where_it_went(audit, tmp_path):
    files = {"engine/__init__.py": "", "engine/ops.py": "", "engine/new.py": "def shift(x): pass\n"}

    outcome = audit(OPS + "ops.shift = 1", onto=build_wheel(tmp_path, files, "3.0"))

    assert "it is defined in engine.new" in outcome.out


def test_a_stale_copy_shows_its_edit_and_the_merged_function(audit):
    (site,) = audit(COPY, "--json").json["sites"]

    edit, _, rest = site["detail"].partition("Upstream's change:")
    changed = [line for line in edit.splitlines()[3:] if line[:1] in ("+", "-")]
    assert changed == ["-    total += 1", "+    total += 100"]
    assert "total += 100\n    total += 2\n    total += 30\n" in rest.partition("Merged:")[2]


def test_a_copy_that_conflicts_has_no_merged_function(audit):
    (site,) = audit(COPY.replace("+= 3", "+= 4"), "--json").json["sites"]

    assert "conflicts" in site["message"]
    assert "Merged:" not in site["detail"]


def test_an_import_by_value_warns_unless_it_is_patched_too(audit):
    source = OPS + "ops.shift = lambda x: 0\n"
    both = source + "import engine.runner\nengine.runner.shift = lambda x: 0"

    assert audit(source, "--json").json["sites"][0]["missed_by"] == ["engine.runner"]
    assert audit(both, "--json").json["sites"][0]["missed_by"] == []


def test_a_waiver_accepts_a_fault(audit):
    settings = '[[waivers]]\ncheck = "audit"\npath = "plugin/*"\nmessage = "gone"\nreason = "old"'

    outcome = audit(OPS + "ops.gone = 1", "--json", files={"portkit.toml": settings})

    assert outcome.code == 0
    assert outcome.json["sites"][0]["waived"]


def test_the_setting_teaches_a_helper(audit):
    settings = '[[patch_helpers]]\nname = "swap"\ntarget = [1, "name"]\nreplacement = 0'
    source = "swap(lambda: 0, 'engine.ops', name='shift')"

    assert verdicts(audit(source, "--json", files={"portkit.toml": settings})) == ["signature"]


def test_reports_and_annotations_name_the_plugins_line(audit, tmp_path):
    reports = [flag for end in ("md", "html", "xml") for flag in ("--report", f"audit.{end}")]
    (tmp_path / "audit.json").write_text(audit(COPY, "--json", *reports).out)

    annotated = portkit("report", "audit.json", "--github", cwd=tmp_path)

    assert annotated.code == 1
    assert "::error file=plugin/patch.py,line=11," in annotated.out
    assert "total += 100" in (tmp_path / "audit.md").read_text()
    assert "total += 100" in (tmp_path / "audit.html").read_text()
    assert ElementTree.parse(tmp_path / "audit.xml").getroot().get("failures") == "1"


def test_a_folder_beside_the_plugin_can_be_upstream(tmp_path):
    write_files(
        tmp_path, {"engine/__init__.py": "", "engine/ops.py": "", "fix.py": OPS + "ops.f = 1"}
    )

    outcome = portkit("audit", "fix.py", "--onto", "engine", "--json", cwd=tmp_path)

    assert verdicts(outcome) == ["missing"]
    assert "without --base" in outcome.json["warnings"][0]


def test_a_path_without_python_is_refused(tmp_path, wheels):
    outcome = portkit("audit", "nowhere", "--onto", wheels[0], cwd=tmp_path)

    assert outcome.code == 2
    assert "nowhere does not exist" in outcome.err


@pytest.mark.parametrize(
    ("source", "remark"),
    [
        ("from engine.ops import never", "the base lacks it too"),
        ("import engine.ops\nengine.ops.never = 1", "the base lacks it too"),
        ("import engine.ops\nengine.ops.shift = lambda: 1", "it does not fit at the base either"),
    ],
)
def test_a_fault_that_the_base_has_too_says_so(audit, source, remark):
    [site] = audit(source, "--json").json["sites"]

    assert site["message"].endswith(remark)


def test_a_fault_that_the_move_brings_does_not(audit, tmp_path):
    newer = build_wheel(tmp_path / "wheels", {"engine/__init__.py": "", "engine/ops.py": ""}, "3")
    source = "import engine.ops\nfrom engine.ops import scale\nengine.ops.shift = lambda x: x"

    sites = audit(source, "--json", onto=newer).json["sites"]

    assert [site["verdict"] for site in sites] == ["missing", "missing"]
    assert not any("the base lacks" in site["message"] for site in sites)
