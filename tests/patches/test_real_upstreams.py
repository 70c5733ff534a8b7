"""The bundled modules that work both ways, on the real cosmos-framework, vllm-gaudi and vLLM."""

import shutil

import pytest

pytestmark = pytest.mark.real

COSMOS = ["692c410583a2e1271cdc355ffe2ffe574c2ae625", "5eee9ed574255f017b192161bfbb5a10253d65cf"]
GAUDI_BEFORE = "fc43efa3d242d7abf6a39ce3dd24c4d5a1de3312"
GAUDI_AFTER = ["a3319301bbcf3d802c1e2392d9a5f08af0ee79bc", "v0.21.0", "091bbadda10b"]


def assert_passes_three_ways(repo, name, onto):
    done = repo.portkit("test", name, "--onto", onto, "--json")
    assert [way["result"] for way in done.json["modules"][0]["ways"]] == ["passed"] * 3, done.out


@pytest.mark.parametrize("onto", COSMOS)
def test_the_kunlun_pair_is_two_checked_commits(clone, onto):
    repo = clone("cosmos-framework")

    done = repo.portkit("apply", "--tag", "kunlun", "--onto", onto, "--branch", "kunlun", "--json")

    assert {check["result"] for check in done.json["checks"]} == {"passed"}
    assert len(repo.subjects(f"{onto}..kunlun")) == 2
    assert len(repo("grep", "-l", "xpuml as pynvml", "kunlun").splitlines()) == 5


@pytest.mark.parametrize(
    ("name", "repository", "onto"),
    [
        *(("kunlun-flash2-varlen", "cosmos-framework", onto) for onto in COSMOS),
        *(("kunlun-xpuml", "cosmos-framework", onto) for onto in COSMOS),
        ("hpu-block-sizes", "vllm-gaudi", GAUDI_BEFORE),
    ],
)
def test_three_ways(clone, dependencies, monkeypatch, name, repository, onto):
    monkeypatch.setenv("PYTHONPATH", str(dependencies(name)))

    assert_passes_three_ways(clone(repository), name, onto)


def test_hf3fs_three_ways_on_the_vllm_wheel(git, dependencies):
    installed = dependencies("hpu-block-sizes") / "vllm"
    shutil.copytree(installed, git.path / "vllm", ignore=shutil.ignore_patterns("*.so", "*.pyc"))
    git("add", "*.py")
    git.commit("vLLM")

    assert_passes_three_ways(git, "hf3fs-cpu-mock", "main")


@pytest.mark.parametrize("onto", GAUDI_AFTER)
def test_block_size_16_is_upstream_once_it_landed(clone, onto):
    repo = clone("vllm-gaudi")

    done = repo.portkit("apply", "hpu-block-sizes", "--onto", onto, "--dry-run", "--json")

    assert [commit["kind"] for commit in done.json["commits"]] == ["upstream"]
