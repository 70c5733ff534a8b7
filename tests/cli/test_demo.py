import os

from tests.support import IDENTITY, Git, portkit, portkit_process


def test_the_demo_does_the_whole_job_with_no_git_identity(tmp_path, monkeypatch):
    for name in IDENTITY:
        monkeypatch.delenv(name)
    (tmp_path / "gitconfig").write_text("[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n")
    env = {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"), "LC_ALL": "C"}

    done = portkit_process("demo", "--dir", "sample", "--json", cwd=tmp_path, env=env)

    sample = Git(done.json["directory"])
    assert sample.subjects("next..kunlun_v3") == ["Add the XPU backend", "Accept block size 16"]
    assert b'"tpu")\n    found.append("xpu")' in sample.read("kunlun_v4", "engine/device.py")
    steps = done.json["steps"]
    assert any("## Validation" in step["output"] for step in steps)
    upstream, at_run_time, as_commits = (s["output"] for s in steps if "serve.py" in s["command"])
    assert upstream != at_run_time == as_commits


def test_the_demo_leaves_a_folder_with_files_alone(tmp_path):
    (tmp_path / "mine").touch()

    done = portkit("demo", "--dir", tmp_path)

    assert (done.code, os.listdir(tmp_path)) == (2, ["mine"])


def test_without_the_tour_the_sample_is_untouched(tmp_path):
    done = portkit("demo", "--no-tour", "--dir", tmp_path, "--json")

    sample = Git(tmp_path)
    assert done.json["steps"] == []
    assert sample("branch").split() == ["kunlun", "kunlun-merged", "*", "main", "next", "v2"]
    assert sample("status", "--porcelain", "--ignored") == ""


def test_a_sample_with_no_tour_needs_a_folder():
    done = portkit("demo", "--no-tour", "--json")

    assert (done.code, done.json["error"]["hint"]) == (2, "Add --dir DIR.")


def test_the_samples_merge_is_gits_own_and_is_broken(tmp_path):
    portkit("demo", "--no-tour", "--dir", tmp_path)
    sample = Git(tmp_path)
    sample("switch", "-q", "--detach", "kunlun-merged^")
    sample("merge", "-q", "--no-edit", "next")

    done = sample.portkit("check", "--merge", "kunlun-merged", "--only", "names")

    assert sample.rev("HEAD^{tree}") == sample.rev("kunlun-merged^{tree}")
    assert (done.code, "no module named 'engine.cache'" in done.out) == (1, True)
