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
