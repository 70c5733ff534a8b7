"""Each kind of upstream, through `forecast`, outside any repository unless one is made."""

import shutil
import stat
import zipfile

import pytest

from tests.support import Git, numbered, portkit
from tests.wheel_support import build_wheel, patch_of, unpack, use_index, write_files, write_module

CORE = numbered()
TUNED = numbered(line3="line3 = 'vendor'")
FILES = {"engine/__init__.py": "", "engine/core.py": CORE}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PORTKIT_CACHE", str(tmp_path / "cache"))
    use_index(monkeypatch, tmp_path / "index")


@pytest.fixture
def home(tmp_path):
    """A folder with one module, written for a repository that keeps its package in `src`."""
    write_module(tmp_path, "tune", {"1.patch": patch_of("src/engine/core.py", CORE, TUNED)})
    write_files(tmp_path, {"portkit.toml": 'skip_checks = ["interfaces"]\n'})
    return tmp_path


def forecast(home, *upstreams, select="--all"):
    onto = [word for upstream in upstreams for word in ("--onto", upstream)]
    return portkit("forecast", select, *onto, "--json", cwd=home)


def verdicts(outcome):
    assert outcome.code in (0, 1), outcome.text
    return ["unchecked" if it["unchecked"] else it["verdict"] for it in outcome.json["results"]]


def test_wheels_are_clean_conflicting_or_upstream(home):
    texts = {"1": CORE, "2": numbered(line3="line3 = 'other'"), "3": TUNED}
    wheels = [build_wheel(home, FILES | {"engine/core.py": texts[v]}, v) for v in texts]

    outcome = forecast(home, *wheels)

    assert verdicts(outcome) == ["clean", "conflict", "upstream"]
    assert outcome.json["results"][1]["files"] == ["engine/core.py"]
    assert outcome.code == 1


def test_a_glob_gives_wheels_in_version_order(home):
    wheels = [build_wheel(home, FILES, version).name for version in ("9", "10")]

    assert [ref["name"] for ref in forecast(home, "*.whl").json["refs"]] == wheels


def test_a_name_that_the_wheel_lacks_is_broken(home):
    write_module(home, "uses", {"files/src/engine/new.py": "from engine.core import gone\n"})

    assert verdicts(forecast(home, build_wheel(home, FILES), select="uses")) == ["broken"]


def test_every_kind_of_folder_serves(home):
    wheel = build_wheel(home, FILES)
    unpack(wheel, home / "unpacked")
    unpack(wheel, home / "site")
    unpack(build_wheel(home, {"other.py": ""}, name="other"), home / "site")
    write_files(home / "checkout", {"pyproject.toml": "", "src/engine/core.py": CORE})

    for folder in ("unpacked", "unpacked/engine", "site", "checkout"):
        assert verdicts(forecast(home, folder)) == ["clean"], folder


def test_the_installed_package_is_read_and_not_run(home, monkeypatch):
    files = FILES | {"engine/__init__.py": "raise SystemExit(9)\n"}
    monkeypatch.setenv("PYTHONPATH", str(unpack(build_wheel(home, files), home / "site")))

    assert verdicts(forecast(home, "installed")) == ["clean"]


def test_a_package_that_is_not_installed_is_named(home):
    assert "engine is not installed" in forecast(home, "installed").text


def test_a_release_is_downloaded_once_and_is_never_a_baked_wheel(home):
    wheel = build_wheel(home / "index", FILES)
    assert portkit("bake", "--all", "--onto", wheel, "--out", "index", cwd=home).code == 0

    first = forecast(home, "engine==1.0")
    shutil.rmtree(home / "index")

    assert verdicts(first) == ["clean"]
    assert verdicts(forecast(home, "Engine==1.0")) == ["clean"]


def test_a_source_archive_is_not_built(home):
    write_files(home / "engine-1.0", {"setup.py": f"open({str(home / 'ran')!r}, 'w')\n"})
    shutil.make_archive(home / "index" / "engine-1.0", "gztar", home, "engine-1.0")

    outcome = forecast(home, "engine==1.0")

    assert outcome.code == 2
    assert "pip found no wheel for engine==1.0" in outcome.text
    assert not (home / "ran").exists()


def test_a_wheel_that_is_rebuilt_in_place_is_read_again(home):
    forecast(home, build_wheel(home, FILES))

    assert verdicts(forecast(home, build_wheel(home, FILES | {"engine/core.py": TUNED}))) == [
        "upstream"
    ]


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_refs_and_wheels_mix_and_the_repository_gains_nothing(home, hash_name):
    git = Git.init(home, f"--object-format={hash_name}")
    git.commit("Start", {f"src/{path}": text for path, text in FILES.items()})
    before = git("count-objects")

    assert verdicts(forecast(home, "main", build_wheel(home, FILES))) == ["clean", "clean"]
    assert git("count-objects") == before


def test_a_pin_needs_history(home):
    Git.init(home).commit("Start")

    outcome = portkit("forecast", "--all", "--pin", "--onto", build_wheel(home, FILES), cwd=home)

    assert outcome.code == 2
    assert "need history" in outcome.err


def test_patches_merge_three_way_from_a_released_base(home):
    old = build_wheel(home, FILES)
    new = build_wheel(home, FILES | {"engine/core.py": numbered(line5="line5 = 0")}, "2.0")
    by_context = verdicts(forecast(home, old, new))
    write_module(home, "tune", manifest='base = "engine==1.0"\n')

    assert by_context == ["clean", "conflict"]
    assert verdicts(forecast(home, old, new)) == ["clean", "clean"]


@pytest.mark.parametrize(
    ("paths", "verdict"),
    [
        (["src/engine/core.py", "tests/test_core.py", "docs/core.md"], "clean"),
        (["src/engine/core.py", "src/engine/tests/test_core.py"], "clean"),
        (["src/engine/core.py", "csrc/kernel.cu"], "unchecked"),
        (["setup.py"], "unchecked"),
        (["tests/test_core.py"], "unchecked"),
        (["src/engine/gone.py"], "conflict"),
    ],
)
def test_what_is_not_installed_never_reads_as_tried(home, paths, verdict):
    write_module(home, "tune", {"1.patch": "".join(patch_of(p, CORE, TUNED) for p in paths)})

    assert verdicts(forecast(home, build_wheel(home, FILES))) == [verdict]


@pytest.mark.parametrize(
    ("paths", "verdict"),
    [
        ('["src/engine/*.py", "tests/*.py"]', "clean"),
        ('["**/*.py"]', "clean"),
        ('["src/engine/*.py"]', "conflict"),
        ('["**/*.py", "!src/engine/core.py"]', "conflict"),
    ],
)
def test_a_rule_keeps_its_count_only_if_all_it_covers_is_installed(home, paths, verdict):
    rule = f'[[rules]]\npaths = {paths}\npattern = "line3 = 3"\nrewrite = "line3 = 4"\ncount = 2\n'
    write_module(home, "rule", manifest=rule)

    assert verdicts(forecast(home, build_wheel(home, FILES), select="rule")) == [verdict]


def test_the_wheels_version_settles_a_when_table(home):
    write_module(home, "tune", manifest='[when]\nversions = "<2"\n')

    outcome = forecast(home, build_wheel(home, FILES, "2.0"))

    assert "it is for engine <2, and this is 2.0" in outcome.json["warnings"][0]


def add_member(wheel, name, data="", mode=stat.S_IFREG | 0o644):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = mode << 16
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr(entry, data, zipfile.ZIP_DEFLATED)


def flip_a_byte(wheel):
    data = bytearray(wheel.read_bytes())
    data[data.index(b"engine/core.py") + 30] ^= 0xFF
    wheel.write_bytes(data)


DAMAGE = {
    "empty": (lambda wheel: wheel.write_bytes(b""), "is damaged"),
    "cut short": (lambda wheel: wheel.write_bytes(wheel.read_bytes()[:-40]), "is damaged"),
    "flipped": (flip_a_byte, "is damaged at engine/core.py"),
    "parent": (lambda wheel: add_member(wheel, "engine/../../x.py"), "leaves the folder"),
    "absolute": (lambda wheel: add_member(wheel, "/x.py"), "leaves the folder"),
    "backslash": (lambda wheel: add_member(wheel, "..\\x.py"), "leaves the folder"),
    "git": (lambda wheel: add_member(wheel, ".git/config"), "leaves the folder"),
    "link": (lambda wheel: add_member(wheel, "engine/x", "..", stat.S_IFLNK), "is a link"),
    "bomb": (lambda wheel: add_member(wheel, "engine/x", bytes(33 << 20)), "would unpack to 33"),
    "twice": (lambda wheel: add_member(wheel, "e.data/purelib/engine/core.py"), "twice"),
    "file as folder": (lambda wheel: add_member(wheel, "engine/core.py/x"), "and a folder"),
    "two in one": (lambda wheel: add_member(wheel, "x-1.dist-info/METADATA"), "is not a wheel"),
    "absent": (lambda wheel: wheel.unlink(), "is no file or folder"),
}


@pytest.mark.parametrize(("damage", "said"), DAMAGE.values(), ids=DAMAGE)
def test_a_bad_archive_exits_2(home, damage, said):
    wheel = build_wheel(home, FILES)
    damage(wheel)

    outcome = forecast(home, wheel)

    assert outcome.code == 2
    assert said in outcome.text
