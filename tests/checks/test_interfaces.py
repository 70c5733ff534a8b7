"""What two sides of a clean merge break in each other."""

import os
import sys
from textwrap import dedent
from types import SimpleNamespace

import pytest

from portkit.ci.proposal import BODY

BASE = "class Base:\n    def run(self, a): ...\n"
ABSTRACT = "import abc\nclass Base(abc.ABC):\n    @abc.abstractmethod\n    def run(self): ...\n"
STOP = "    @abc.abstractmethod\n    def stop(self): ...\n"
CONFIG = "class Config:\n    def __init__(self):\n        self.size = 1\n"
LAYER = "from torch import nn\n" + CONFIG.replace("Config", "Layer(nn.Module)")
ONE, TWO = "def load(a): ...\n", "def load(a, b): ...\n"
CACHED = "import functools\n@functools.lru_cache(maxsize=None)\n"
CALL = "from engine.core import load\nload(1)\n"


def sides(git, before, after, vendor):
    """Upstream changes `core.py` between two other commits, and the vendor adds `npu.py`."""
    git.commit("Start", {"engine/__init__.py": "", "engine/core.py": before})
    git.switch("vendor", "main")
    ours = git.commit("Add the NPU", {"engine/npu.py": dedent(vendor)})
    git.switch("main")
    git.commit("Before", {"engine/core.py": before + "# one\n"})
    culprit = git.commit("Change the core", {"engine/core.py": after})
    git.commit("After", {"engine/core.py": after + "# two\n"})
    return SimpleNamespace(vendor=ours, culprit=culprit)


def port(git, *options):
    return git.portkit("port", "--from", "vendor", "--onto", "main", "--dry-run", *options)


def interfaces(done):
    return next(check for check in done.json["checks"] if check["name"] == "interfaces")


def said(done):
    return [finding["message"] for finding in interfaces(done)["findings"]]


BREAKS = {
    "missing": (ONE, TWO, CALL, "the call of load lacks the argument 'b'"),
    "surplus": (
        ONE,
        "def load(): ...\n",
        CALL,
        "the call of load has too many positional arguments",
    ),
    "field": (
        "from dataclasses import dataclass\n@dataclass\nclass Job:\n    a: int\n    b: int\n",
        "from dataclasses import dataclass\n@dataclass\nclass Job:\n    a: int\n",
        "from engine import core\ncore.Job(a=1, b=2)  # type: ignore\n",
        "the call of Job has the unknown argument 'b'",
    ),
    "member": (
        "SIZE = 1\n",
        "",
        "from engine import core\ncore.SIZE\n",
        "engine.core has no attribute 'SIZE'",
    ),
    "held": (
        CONFIG,
        CONFIG.replace("size", "length"),
        """\
        from engine.core import Config
        class Npu:
            def __init__(self):
                self.config = None
            def load(self):
                self.config = Config()
            def run(self):
                return self.config.size
        """,
        "Config has no attribute 'size'",
    ),
    "returned": (
        CONFIG + "def make():\n    made = Config()\n    return made\n",
        CONFIG.replace("size", "length") + "def make():\n    made = Config()\n    return made\n",
        "from engine.core import make\nmake().size\n",
        "Config has no attribute 'size'",
    ),
    "unseen base": (
        LAYER,
        LAYER.replace("size", "length"),
        """\
        from engine.core import Layer
        class Npu(Layer):
            def forward(self):
                return self.size, self.training
        """,
        "Npu has no attribute 'size'",
    ),
    "changed base": (
        BASE + "class Worker(Base): ...\n",
        BASE + "class Worker: ...\n",
        "from engine.core import Worker\nWorker().run(1)\n",
        "Worker has no attribute 'run'",
    ),
    "override": (
        BASE,
        BASE.replace("a)", "a, b=1)"),
        "from engine.core import Base\nclass Npu(Base):\n    def run(self, a): ...\n",
        "Npu.run does not fit Base.run (it does not take b)",
    ),
    "abstract": (
        ABSTRACT,
        ABSTRACT + STOP,
        "from engine.core import Base\nclass Npu(Base):\n    def run(self): ...\n",
        "Npu lacks the abstract method Base.stop",
    ),
    "no constructor": (
        "class Job:\n    def __init__(self, a): ...\n",
        "class Job: ...\n",
        "from engine.core import Job\nJob(a=1)\n",
        "the call of Job has the unknown argument 'a'",
    ),
    "static": (
        "class Pool:\n    @staticmethod\n    def get(a): ...\n",
        "class Pool:\n    @staticmethod\n    def get(a, b): ...\n",
        "from engine.core import Pool\nPool.get(1)\n",
        "the call of Pool.get lacks the argument 'b'",
    ),
    "explicit self": (
        BASE,
        BASE.replace("a)", "a, b)"),
        "from engine.core import Base\nBase.run(Base(), 1)\n",
        "the call of Base.run lacks the argument 'b'",
    ),
    "namesake": (
        ONE,
        TWO,
        "from engine import core\ndef load():\n    core.load(1)\n",
        "the call of load lacks the argument 'b'",
    ),
    "cached": (
        CACHED + ONE,
        CACHED + TWO,
        CALL + "load.cache_clear()\n",
        "the call of load lacks the argument 'b'",
    ),
    "under torch": (
        BASE,
        BASE.replace("a)", "a, b)"),
        """\
        import torch
        from engine.core import Base
        class Npu(Base):
            @torch.inference_mode()
            def run(self, a): ...
        """,
        "Npu.run does not fit Base.run (it does not take b)",
    ),
    "still a key": (
        CONFIG,
        CONFIG.replace("size = 1", "saved = {'size': 1}"),
        "from engine.core import Config\nConfig().size\n",
        "Config has no attribute 'size'",
    ),
    "huge": (ONE, TWO + "#" * (4 << 20) + "\n", CALL, "the call of load lacks the argument 'b'"),
}
HARMLESS = {
    "now pydantic": (
        "from dataclasses import dataclass\n@dataclass\nclass Job:\n    a: int\n",
        "from pydantic.dataclasses import dataclass\n@dataclass\nclass Job:\n    a: int\n",
        "from engine.core import Job\nJob(a=1)\n",
    ),
    "vaguer annotation": (
        BASE + "class Full(Base):\n    size = 1\ndef make() -> Full: ...\n",
        BASE + "class Full(Base):\n    size = 1\ndef make() -> Base: ...\n",
        "from engine.core import make\nmake().size\n",
    ),
    "suppressed": (
        ONE,
        TWO,
        "import contextlib, engine.core\n"
        "with contextlib.suppress(TypeError):\n    engine.core.load(1)\n",
    ),
    "already broken": (TWO, TWO + "x = 1\n", CALL),
    "new default": (ONE, "def load(a, b=1): ...\n", CALL),
    "types only": (
        BASE.replace("a)", "a: int)"),
        BASE.replace("a)", "a: str)"),
        "from engine.core import Base\nclass Npu(Base):\n    def run(self, a: int): ...\n",
    ),
    "guarded": (
        ONE,
        TWO,
        "from engine.core import load\ntry:\n    load(1)\nexcept TypeError:\n    load(1, 2)\n",
    ),
    "still abstract": (
        ABSTRACT,
        ABSTRACT + STOP,
        """\
        from engine.core import Base
        class Shared(Base): ...
        class Npu(Shared):
            def run(self): ...
            def stop(self): ...
        """,
    ),
    "now a buffer": (
        LAYER,
        LAYER.replace("self.size = 1", "self.register_buffer('size', 1)"),
        "from engine.core import Layer\nLayer().size\n",
    ),
}


@pytest.mark.parametrize("case", BREAKS)
def test_a_break_is_found_with_the_upstream_commit(git, case):
    *files, message = BREAKS[case]
    culprit = sides(git, *files).culprit
    assert said(port(git, "--json")) == [f"{message}; changed by {culprit[:10]} Change the core"]


@pytest.mark.parametrize("case", HARMLESS)
def test_no_alarm(git, case):
    sides(git, *HARMLESS[case])
    assert interfaces(port(git, "--json"))["result"] == "passed"


def test_a_late_import_tells_which_of_two_namesakes_changed(git):
    git.commit("Other", {"engine/other.py": ONE})
    use = "def run():\n    from engine.core import load as get\n    get(1)\n"
    culprit = sides(git, ONE, TWO, use).culprit
    assert culprit[:10] in said(port(git, "--json"))[0]


@pytest.fixture
def broken(git):
    git.culprit = sides(git, ONE, TWO, CALL).culprit
    return git


def test_a_finding_warns_in_every_report(broken):
    done = port(broken, "--json", "--report", "r.md", "--report", "r.xml")
    [finding] = interfaces(done)["findings"]
    assert (done.code, interfaces(done)["result"]) == (0, "warned")
    assert finding["commit"] == done.json["head"]
    assert finding["detail"].endswith("-def load(a)\n+def load(a, b)")
    assert "**Checks that warned:** interfaces" in (broken.path / "r.md").read_text()
    assert 'failures="0"' in (broken.path / "r.xml").read_text()
    assert "engine/npu.py:2: the call of load" in (broken.path / "r.xml").read_text()
    assert f"(from {done.json['head'][:10]})" in (broken.path / "r.xml").read_text()
    assert "+def load(a, b)" in (broken.path / "r.xml").read_text()


@pytest.mark.parametrize(
    ("settings", "code", "result"),
    [
        ('enforce = ["interfaces"]', 1, "failed"),
        ('[[waivers]]\ncheck = "interfaces"\nmessage = "load"\nreason = "unused"', 0, "passed"),
        ('[[checks]]\nname = "interfaces"\ncommand = "true"', 0, "passed"),
    ],
)
def test_settings(broken, settings, code, result):
    broken.write({"portkit.toml": settings})
    done = port(broken, "--json")
    assert (done.code, interfaces(done)["result"]) == (code, result)


def test_upstreams_new_use_of_what_the_vendor_changed(git):
    git.commit("Start", {"engine/__init__.py": "", "engine/core.py": ONE})
    git.switch("vendor", "main")
    git.commit("Need a device", {"engine/core.py": TWO})
    git.commit("Other", {"other.py": "x = 1\n"})
    git.switch("main")
    use = git.commit("Serve", {"engine/serve.py": CALL})
    done = port(git, "--json")
    [finding] = interfaces(done)["findings"]
    assert finding["path"] == "engine/serve.py"
    assert finding["commit"] == done.json["commits"][0]["ported"]
    assert finding["message"].endswith(f"this use came with {use[:10]} Serve")


def test_each_pick_is_compared_with_the_tree_it_was_written_in(git):
    git.commit("Start", {"engine/__init__.py": "", "engine/core.py": ONE, "engine/old.py": CALL})
    picks = []
    for name, files in {
        "a": {"engine/core.py": TWO},
        "b": {"b.py": "len()\n"},
        "c": {"c.py": ""},
    }.items():
        git.switch(name, "main")
        picks += ["--pick", git.commit(name, files)]
    git.switch("main")
    git.commit("Serve", {"engine/old.py": CALL + "x = 1\n", "engine/new.py": CALL})
    done = git.portkit("port", *picks, "--onto", "main", "--dry-run", "--json")
    assert [finding["path"] for finding in interfaces(done)["findings"]] == ["engine/new.py"]


def test_a_range_fails_when_asked_for_by_name(check):
    found = check(
        "interfaces", {"core.py": ONE, "user.py": CALL.replace("engine.", "")}, {"core.py": TWO}
    )
    assert (found["exit"], found["places"]) == (1, [("user.py", 2, 1)])


def test_no_setting_or_package_reaches_ty(broken, tmp_path, monkeypatch):
    quiet = '[src]\nexclude = ["engine"]\n[[overrides]]\nrules = { all = "ignore" }\n'
    broken.commit("Settings", {"ty.toml": quiet, ".ignore": "engine\n", ".gitignore": "engine\n"})
    (tmp_path / "dependency.py").write_text("def run(a): ...\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("TY_CONFIG_FILE", str(broken.path / "ty.toml"))
    broken.switch("vendor")
    broken.commit("Use", {"b.py": "import click, dependency\ndependency.run()\nclick.style()\n"})
    broken("rebase", "main")
    done = broken.portkit("check", "main..vendor", "--json")
    assert [finding["path"] for finding in interfaces(done)["findings"]] == ["engine/npu.py"]


@pytest.mark.parametrize("script", [None, "echo '[]'", "echo hello", "exit 101"])
def test_without_a_working_ty_it_is_unavailable(broken, tmp_path, monkeypatch, script):
    program = tmp_path / "ty"
    program.write_text(f"#!/bin/sh\n{script}\n")
    os.chmod(program, 0o755)
    stand_in = script and SimpleNamespace(find_ty_bin=lambda: str(program))
    monkeypatch.setitem(sys.modules, "ty", stand_in)
    done = port(broken, "--json")
    assert (done.code, interfaces(done)["result"]) == (0, "unavailable")


def test_a_change_with_no_python_needs_no_ty(check, monkeypatch):
    monkeypatch.setitem(sys.modules, "ty", None)
    assert check("interfaces", {"a.py": ONE}, {"notes.txt": "x\n"})["result"] == "passed"


def test_a_forecast_warns_and_keeps_its_verdict_and_pin(broken):
    broken.portkit("extract", "--from", "vendor", "--onto", "main")
    done = broken.portkit("forecast", "--all", "--onto", "main", "--pin", "--json")
    [cell] = done.json["results"]
    assert (done.code, cell["verdict"], done.json["pin"]) == (0, "clean", broken.rev("main"))
    assert broken.culprit[:10] in cell["findings"][0]["message"]
    assert "1 warned" in broken.portkit("forecast", "--all", "--onto", "main").out


def test_the_ci_job_moves_the_pin_and_shows_the_warning(broken, tmp_path):
    broken.switch("tools", "main~3")
    broken.portkit("extract", "--from", "vendor", "--onto", "main")
    broken("add", "patches")
    broken.commit("Keep the modules")
    out = tmp_path / "out"
    done = broken.portkit("ci", "prepare", "--all", "--onto=main", "--branch=ported", "--out", out)
    assert done.code == 0
    assert f"The pin is {broken.rev('main')}" in done.out
    assert "**Checks that warned:** interfaces" in (out / BODY).read_text()
    saved = broken.portkit("report", out / "port.json", "--github")
    assert "::warning file=engine/npu.py,line=2," in saved.out


def test_an_enforced_forecast_is_broken_and_pins_before_the_change(broken):
    broken.write({"portkit.toml": 'enforce = ["interfaces"]'})
    done = broken.portkit("forecast", "--from", "vendor", "--onto", "main", "--pin", "--json")
    [cell] = done.json["results"]
    assert (done.code, cell["verdict"], cell["first_bad"]) == (1, "broken", broken.culprit)
    assert done.json["pin"] == broken.rev(f"{broken.culprit}^")


@pytest.mark.parametrize(("into", "other"), [("vendor", "main"), ("main", "vendor")])
def test_a_merge_is_checked_against_both_parents(git, into, other):
    old_faults = "x = gone \nlen()\n"
    vendor = "from engine.core import SIZE, load\nload(1)\n" + old_faults
    culprit = sides(git, ONE + "SIZE = 1\n", TWO + old_faults, vendor).culprit
    git.commit("Bad", {"bad.py": "(\n"})
    git.switch(into)
    git("merge", "--no-edit", other)
    done = git.portkit("check", "--merge", "HEAD", "--json")
    places = {
        c["name"]: [(f["path"], f["line"]) for f in c["findings"]] for c in done.json["checks"]
    }
    assert places == {
        "diff": [],
        "compile": [],
        "names": [("engine/npu.py", 1)],
        "interfaces": [("engine/npu.py", 2)],
    }
    assert culprit[:10] in said(done)[0]


def test_a_merge_does_not_pass_where_a_parent_hides_the_rest_of_a_file(git):
    git.commit("Start", {"a.py": ONE})
    git.switch("vendor", "main")
    git.commit("Break", {"a.py": "def (\n" + ONE})
    git.switch("main")
    git.commit("Grow", {"b.py": "", "c.py": ""})
    git.switch("vendor")
    git("merge", "--no-commit", "main")
    git.commit("Merge", {"a.py": "def (\n" + ONE + "class (\n"})
    [check] = git.portkit("check", "--merge", "HEAD", "--only", "compile", "--json").json["checks"]
    assert check["result"] == "unavailable"


def test_a_merge_that_drops_one_sides_definition_says_so(git):
    git.commit("Start", {"engine/__init__.py": "", "engine/core.py": ONE})
    git.switch("vendor", "main")
    ours = git.commit("Need a device", {"engine/core.py": TWO, "npu.py": CALL.replace("1", "1, 2")})
    git.switch("main")
    git.commit("Comment", {"engine/core.py": ONE.replace("...", "...  # one")})
    git("merge", "--no-edit", "-Xours", "vendor")
    [message] = said(git.portkit("check", "--merge", "HEAD", "--json"))
    assert message.endswith(f"the merge left out {ours[:10]} Need a device")


@pytest.mark.parametrize(
    ("args", "words"),
    [(["--merge", "main"], "not a merge"), ([], "either"), (["a..b", "--merge", "main"], "either")],
)
def test_bad_use_of_merge(fork, args, words):
    done = fork.portkit("check", *args)
    assert done.code == 2
    assert words in done.text


def test_a_parameter_after_a_line_that_ends_in_a_colon_is_compared(check):
    wrapped = "def load(\n    a:\n    int,\n%s):\n    pass\n"
    before = {"engine/__init__.py": "", "engine/core.py": wrapped % "", "user.py": CALL}
    found = check("interfaces", before, {"engine/core.py": wrapped % "    b,\n"})

    assert found["places"] == [("user.py", 2, 1)]


@pytest.mark.parametrize(("before", "findings"), [(ONE, 1), (TWO, 0)])
def test_a_package_is_found_through_a_file_that_needs_no_check(git, before, findings):
    package = {"app/src/engine/__init__.py": "", "app/src/engine/core.py": before}
    git.commit("Start", package)
    git.switch("vendor", "main")
    git.commit("Test it", {"app/tests/npu.py": CALL, "app/src/engine/npu.py": "", "setup.py": ""})
    git.switch("main")
    git.commit("Change the core", {"app/src/engine/core.py": TWO + "x = 1\n"})

    assert len(said(port(git, "--json"))) == findings
