"""`portkit diff` and `portkit blame`."""

import re
import shutil

import pytest

from tests.modules.helpers import (
    RULE,
    add_module,
    apply,
    commit_on,
    extract,
    refresh,
    resolve,
    run,
)
from tests.support import Git, numbered, portkit

ENGINE = (
    "class Engine:\n    def step(self):\n        return 1\n\n    def stop(self):\n        pass\n"
)
HOOK = """from portkit_runtime import replace

@replace("pkg.engine:Engine.stop")
def stop(self):
    raise SystemExit
"""


def release(git, tag):
    git("add", "patches")
    git.commit(f"Release {tag}")
    git("tag", tag)


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    git = Git.init(tmp_path_factory.mktemp("review"))
    files = dict.fromkeys(["a.py", "b.py", "c.py"], numbered(40))
    git.commit("Start", {**files, "pkg/engine.py": ENGINE, "calls.py": "old(1)\n"})
    git("branch", "vendor")
    git("branch", "trunk")
    commit_on(git, "vendor", "Quiet", {"a.py": numbered(40, line20="quiet = 1")})
    busy = numbered(40, line5="fix = 1", line20="npu = 1", line35="kept = 1")
    commit_on(git, "vendor", "Busy", {"b.py": busy})
    commit_on(git, "vendor", "Landed", {"c.py": numbered(40, line9="landed = 1")})
    commit_on(git, "vendor", "Step", {"pkg/engine.py": ENGINE.replace("1", "2")})
    extract(git)
    release(git, "v1")
    return git


@pytest.fixture
def git(first_release, tmp_path):
    return Git(shutil.copytree(first_release.path, tmp_path / "repo"))


@pytest.fixture(scope="module")
def moved(first_release, tmp_path_factory):
    git = Git(shutil.copytree(first_release.path, tmp_path_factory.mktemp("moved") / "repo"))
    upstream = {
        "a.py": "import os\n" + numbered(40, line18="near = 1"),
        "b.py": numbered(40, line5="fix = 1", line20="gpu = 1"),
        "c.py": numbered(40, line9="landed = 1"),
    }
    commit_on(git, "trunk", "Upstream moves on", upstream)
    apply(git, onto="trunk", code=3)
    settled = {"line5": "fix = 1", "line20": "npu = gpu = 1", "line35": "kept = 1"}
    resolve(git, {"b.py": numbered(40, **settled)})
    commit_on(git, "out", "fixup! Busy", {"b.py": numbered(40, **settled, line28="fresh = 1")})
    commit_on(git, "out", "Extra", {"extra.py": "EXTRA = 1\n"})
    refresh(git)
    run(git, "drop", "landed")
    release(git, "v2")
    return git


def compared(git, *args):
    return {it["name"]: it for it in run(git, "diff", *args, "--json").json["modules"]}


def edit(git, name, old, new):
    (path,) = (git.path / "patches").glob(name)
    path.write_text(path.read_text().replace(old, new))


class TestDiff:
    def test_each_module_has_its_change(self, moved):
        assert {name: it["change"] for name, it in compared(moved, "v1", "v2").items()} == {
            "quiet": "same",
            "busy": "edited",
            "step": "same",
            "extra": "added",
            "landed": "removed",
        }

    def test_it_tells_what_upstream_took_what_was_resolved_and_what_is_new(self, moved):
        text = compared(moved, "v1", "v2")["busy"]["diff"]
        assert [line for line in text.splitlines() if line[0] != " "] == [
            "## upstream took: b.py",
            "--line5 = 5",
            "-+fix = 1",
            "## resolved: b.py",
            "--line20 = 20",
            "-+npu = 1",
            "+-gpu = 1",
            "++npu = gpu = 1",
            "## new: b.py",
            "+-line28 = 28",
            "++fresh = 1",
        ]

    def test_a_removed_module_says_that_upstream_took_it(self, moved):
        assert compared(moved, "v1")["landed"]["summary"] == "upstream took 1"

    @pytest.mark.parametrize("options", [[], ["--markdown"]])
    def test_no_line_number_or_id_is_shown(self, moved, options):
        assert not re.search(r"@@|[0-9a-f]{10}", run(moved, "diff", "v1", "v2", *options).out)

    def test_markdown_has_a_row_for_each_module_that_differs(self, moved):
        text = run(moved, "diff", "v1", "v2", "--markdown").out
        assert "| `busy` | edited | upstream took 1, 1 resolved, 1 new |" in text

    def test_two_folders_compare_without_a_repository(self, moved, first_release, tmp_path):
        folders = (git.path / "patches" for git in (first_release, moved))
        answer = portkit("diff", *folders, "--json", cwd=tmp_path).json
        assert "are not known here" in answer["warnings"][0]

    def test_a_module_that_was_only_dropped_is_not_called_upstreams(self, git):
        run(git, "drop", "quiet")
        assert compared(git, "v1")["quiet"]["summary"] == "1 dropped"

    def test_an_addition_at_the_end_that_upstream_made_otherwise_is_resolved(self, git):
        commit_on(git, "vendor", "Append", {"calls.py": "old(1)\nours()\n"})
        extract(git)
        release(git, "appended")
        commit_on(git, "trunk", "Append too", {"calls.py": "old(1)\ntheirs()\n"})
        run(git, "drop", "append")
        assert compared(git, "appended", "--onto", "trunk")["append"]["summary"] == "1 resolved"

    def test_a_module_that_was_renamed_by_hand_is_known_by_its_edits(self, git):
        (git.path / "patches/quiet").rename(git.path / "patches/calm")
        edit(git, "series", "quiet", "calm")
        modules = compared(git, "v1")
        assert (modules["calm"]["summary"], "quiet" in modules) == ("renamed from quiet", False)

    def test_a_renamed_module_is_compared_with_its_former_self_both_ways(self, git):
        edit(git, "busy/patch.toml", "format = 1", 'format = 1\nrequires = ["quiet"]')
        release(git, "v1.1")
        run(git, "edit", "rename", "quiet", "calm")
        edit(git, "calm/*.patch", "+quiet = 1", "+quiet = 2")

        def changes(*versions):
            found = compared(git, *versions).values()
            return [(it["name"], it["summary"]) for it in found if it["change"] != "same"]

        assert changes("v1.1") == [("calm", "renamed from quiet, 1 changed")]
        assert changes("patches", "v1.1") == [("quiet", "renamed from calm, 1 changed")]

    def test_joined_modules_show_where_their_lines_went(self, git):
        add_module(git, "both", 'formerly = ["quiet", "step"]')
        for name in ("quiet", "step"):
            (patch,) = (git.path / "patches" / name).glob("*.patch")
            patch.rename(git.path / "patches/both" / patch.name)
            shutil.rmtree(patch.parent)
            edit(git, "series", f"{name}\n", "")
        assert compared(git, "v1")["both"]["summary"] == "1 moved from quiet, 1 moved from step"

    def test_an_untouched_module_is_the_same_after_upstream_renames_its_file(self, git):
        commit_on(git, "trunk", "Rename", {"a.py": None, "d.py": git.read("trunk", "a.py")})
        assert compared(git, "v1", "--onto", "trunk")["quiet"]["change"] == "same"

    def test_the_same_lines_in_another_place_are_an_edit(self, git):
        for number in (19, 21):
            edit(git, "quiet/*.patch", f" line{number} =", f" other{number} =")
        assert compared(git, "v1")["quiet"]["change"] == "edited"

    @pytest.mark.parametrize(
        ("name", "old", "new"),
        [
            ("quiet/*.patch", "Subject: Quiet", "Subject: Calm"),
            ("quiet/patch.toml", "format = 1", 'format = 1\nstatus = "Denied"'),
            ("quiet/*.patch", "+quiet = 1", "+quiet = 2"),
        ],
    )
    def test_a_message_a_manifest_and_a_line_all_count(self, git, name, old, new):
        edit(git, name, old, new)
        assert compared(git, "v1")["quiet"]["change"] == "edited"

    def test_hooks_and_rules_are_shown(self, git):
        add_module(git, "both", f'runtime = "both"\n{RULE}', {"hooks.py": HOOK})
        text = compared(git, "v1")["both"]["diff"]
        assert [word for word in ("raise SystemExit", "new($A)") if word not in text] == []

    @pytest.mark.parametrize(("name", "words"), [("nope", "neither"), ("trunk", "has no folder")])
    def test_a_name_with_no_modules_is_refused(self, git, name, words):
        assert words in run(git, "diff", name, code=2).err


def blamed(git, *args):
    return [module["name"] for module in run(git, "blame", *args, "--json").json["modules"]]


class TestBlame:
    @pytest.mark.parametrize(
        ("target", "names"),
        [
            ("b.py", ["busy"]),
            ("pkg", ["step"]),
            ("calls.py", []),
            ("b.py:20", ["busy"]),
            ("b.py:21", []),
            ("pkg.engine:Engine.step", ["step"]),
            ("pkg.engine:Engine.stop", []),
        ],
    )
    def test_it_names_the_modules(self, first_release, target, names):
        assert blamed(first_release, target) == names

    def test_a_line_is_followed_through_a_rewrite_and_a_rename(self, git):
        text = "import os\n" + numbered(40, line20="quiet = 2")
        commit_on(git, "vendor", "Again", {"a.py": None, "d.py": text})
        commit_on(git, "vendor", "Above", {"d.py": "import re\n" + text})
        extract(git)
        assert blamed(git, "d.py:22") == ["quiet", "again"]

    @pytest.mark.parametrize(
        ("target", "names"),
        [
            ("lib", ["step"]),
            ("lib/motor.py", ["step"]),
            ("motor:Engine.step", ["step"]),
            ("motor:Engine.stop", []),
        ],
    )
    def test_a_file_is_followed_through_upstreams_rename(self, git, target, names):
        commit_on(git, "trunk", "Rename", {"pkg/engine.py": None, "lib/motor.py": ENGINE})
        assert blamed(git, target, "--onto", "trunk") == names

    def test_lines_count_on_the_newest_base(self, moved):
        assert blamed(moved, "a.py:21") == ["quiet"]

    def test_it_gives_the_reason(self, git):
        edit(git, "quiet/patch.toml", "format = 1", 'format = 1\nreason = "The NPU is loud"')
        assert "quiet  The NPU is loud" in run(git, "blame", "a.py").out

    def test_a_rule_counts_only_where_it_matches(self, git):
        add_module(git, "ruled", RULE)
        assert [blamed(git, path) for path in ("calls.py", "a.py")] == [["ruled"], ["quiet"]]

    def test_a_hook_counts_for_the_lines_of_its_target(self, git):
        add_module(git, "hooked", files={"hooks.py": HOOK})
        assert [blamed(git, f"pkg/engine.py:{n}") for n in (3, 6)] == [["step"], ["hooked"]]

    def test_an_installed_module_is_found_with_no_repository(self, tmp_path, monkeypatch):
        add_module(Git(tmp_path), "hooked", files={"hooks.py": HOOK}, folder="site")
        monkeypatch.setenv("PORTKIT_PATH", str(tmp_path / "site"))
        assert blamed(Git(tmp_path), "pkg.engine:Engine.stop") == ["hooked"]

    def test_a_path_is_relative_to_the_current_folder(self, first_release):
        assert blamed(Git(first_release.path / "pkg"), "engine.py") == ["step"]

    @pytest.mark.parametrize("target", ["nope.py", "a.py:0", "a.py:41", "../a.py", "pkg:1"])
    def test_what_is_not_there_is_an_error(self, first_release, target):
        run(first_release, "blame", target, code=2)

    def test_lines_are_not_guessed_where_a_module_conflicts(self, moved):
        assert "busy would conflict" in run(moved, "blame", "b.py:20", "--onto", "v1", code=2).err
