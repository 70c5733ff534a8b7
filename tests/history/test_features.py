"""Which module a line ends up in: reformatting, backports and suggested groups."""

import pytest

from portkit.history.group_file import load_groups
from portkit_runtime._format.series import load_folder
from tests.modules.helpers import apply, extract, run
from tests.support import Git, numbered

KERNEL = "int main() {\n  cublas_gemm();\n  return 0;\n}\n"
FEATURES = ["attention", "layer_norm", "scheduler", "sampler", "allocator", "quantize"]


def forked(path, files, *commits):
    git = Git.init(path)
    git.commit("Start", files)
    git.switch("vendor", "main")
    for subject, changed in commits:
        git.commit(subject, changed)
    git.switch("main")
    return git


def modules(git):
    return {module.name: module for module in load_folder(str(git.path / "patches"))}


@pytest.mark.parametrize(
    ("path", "versions"),
    [
        ("k.c", ["  cublas();\n", "  hipblas();  \n", "  hipblas();\n"]),
        ("k.c", ["a();\nb();\n", "a();\nhip();\n", "a();\r\nhip();\r\n"]),
        ("k.c", ["a(); \nb(); \nc();\n", "a(); \nc();\n", "a();\nc();\n"]),
        ("k.py", ["f(1)\n", "f(1, 'npu')\n", 'f(\n    1,\n    "npu",\n)\n']),
        ("k.py", [None, "def f():\n  '''A\n  b'''\n", 'def f():\n    """A\n    b"""\n']),
    ],
    ids=["trailing", "line-ends", "beside-a-deletion", "formatter", "new-file"],
)
def test_a_commit_that_only_reformats_owns_no_feature(tmp_path, path, versions):
    base, feature, formatted = ({path: text} if text else {} for text in versions)
    git = forked(tmp_path, {"a": "a\n", **base}, ("Port it", feature), ("Reformat", formatted))
    extract(git, "--consolidate")
    assert list(modules(git)) == ["port-it"]


def test_reformatting_of_upstreams_lines_stays_its_own_module(tmp_path):
    ported = KERNEL.replace("cublas_gemm();", "hipblas_gemm(); ")
    tidy = {"k.c": ported.replace(" \n", "\n"), "other.c": "x;\n"}
    git = forked(
        tmp_path, {"k.c": KERNEL, "other.c": "x; \n"}, ("Port it", {"k.c": ported}), ("Tidy", tidy)
    )
    extract(git, "--consolidate")
    (commit,) = run(git, "show", "tidy", "--json").json["module"]["commits"]
    assert commit["paths"] == ["other.c"]


def test_indentation_that_changes_what_python_does_is_no_reformatting(tmp_path):
    inside, outside = ({"k.py": f"if a:\n    b()\n{indent}c()\n"} for indent in ("    ", ""))
    git = forked(tmp_path, {"k.py": "if a:\n    b()\n"}, ("Call c", inside), ("Always", outside))
    extract(git, "--consolidate")
    assert list(modules(git)) == ["always"]


class TestBackport:
    @pytest.fixture
    def git(self, tmp_path):
        own = ("Our own", {"b.py": numbered(line3="npu = 1")})
        git = forked(tmp_path, {"a.py": numbered(), "b.py": numbered()}, own)
        git.switch("trunk", "main")
        git.commit("Other work", {"c.py": numbered(200)})
        git.commit("Upstream's fix", {"a.py": numbered(line3="fixed = 1")})
        git.commit("Our own", {"b.py": numbered(line3="npu = 1")})
        git.switch("vendor")
        return git

    def statuses(self, git):
        return [module.status for module in modules(git).values()]

    @pytest.mark.parametrize("options", [[], ["--consolidate"]])
    def test_a_copy_is_marked_but_not_what_upstream_took_from_the_fork(self, git, options):
        git.commit("Take a fix", {"a.py": numbered(line3="fixed = 1")})
        extract(git, "--upstream", "trunk", *options)
        assert self.statuses(git) == ["", "Backport"]

    def test_a_title_alone_proves_nothing(self, git):
        git.commit("Upstream's fix", {"a.py": numbered(line3="other = 1")})
        extract(git, "--upstream", "trunk")
        assert self.statuses(git) == ["", ""]

    def test_a_pick_of_upstreams_commit_names_it(self, git):
        run(git, "extract", "--pick", "trunk^", "--onto", "main", "--upstream", "trunk")
        assert git.rev("trunk^")[:10] in modules(git)["upstream-s-fix"].reason


class TestSuggestGroups:
    @pytest.fixture(params=["commits", "squashed"])
    def git(self, request, tmp_path):
        def paths(name):
            return [f"lib/{name}/core.py", f"csrc/{name}_kernel.cu", f"tests/test_{name}.py"]

        base = {path: numbered() for name in FEATURES for path in paths(name)}
        commits = [
            (f"Update {n}", dict.fromkeys(paths(name), numbered(line3="npu = 1")))
            for n, name in enumerate(FEATURES)
        ]
        commits.append(("Update README.md", {"README.md": "NPU\n", "odd[1].c": "x;\n"}))
        if request.param == "squashed":
            commits = [
                ("All", {path: text for _, files in commits for path, text in files.items()})
            ]
        return forked(tmp_path, {**base, "odd[1].c": "x; \n"}, *commits)

    def test_it_names_features_for_what_they_touch_and_writes_only_the_file(self, git):
        extract(git, "--suggest-groups", "groups.toml")
        names = {group.name for group in load_groups(str(git.path / "groups.toml"))}
        assert names == {"docs", "formatting", *(name.replace("_", "-") for name in FEATURES)}
        assert git("status", "--porcelain") == "?? groups.toml"

    def test_the_draft_alone_rebuilds_the_fork(self, git):
        extract(git, "--suggest-groups", "groups.toml", "--tag", "npu")
        assert extract(git, "--group", "groups.toml", "--json").json["warnings"] == []
        apply(git, "--tag", "npu")
        assert git.tree("out") == git.tree("vendor")

    def test_a_corrected_file_is_not_overwritten(self, git):
        git.write({"groups.toml": "# mine\n"})
        extract(git, "--suggest-groups", "groups.toml", code=2)
        assert (git.path / "groups.toml").read_text() == "# mine\n"


def test_a_fork_of_hundreds_of_unrelated_folders_gives_at_most_25_groups(tmp_path):
    files = {f"part{n % 70}x/file{n}x.c": f"int a{n};\n" for n in range(700)}
    git = forked(tmp_path, {"a": "a\n"}, ("All", files))
    groups = extract(git, "--suggest-groups", "g.toml", "--json").json["groups"]
    assert 5 <= len(groups) <= 25


def test_a_fork_of_only_documents_gives_one_group(tmp_path):
    git = forked(tmp_path, {"README.md": "a\n"}, ("Say more", {"README.md": "b\n"}))
    groups = extract(git, "--suggest-groups", "g.toml", "--json").json["groups"]
    assert [group["name"] for group in groups] == ["docs"]
