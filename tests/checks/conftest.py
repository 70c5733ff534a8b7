import pytest


@pytest.fixture
def check(git):
    """`check(name, before, *steps)` commits each and gives that check's JSON for the steps.

    A finding's `step` is the number of the step that it blames, from 1.
    """

    def run(name, before, *steps, settings=None):
        base = git.commit("Upstream", before)
        commits = [git.commit(f"Step {n}", files) for n, files in enumerate(steps, 1)]
        if settings:
            git.write({"portkit.toml": settings})
        done = git.portkit("check", f"{base}..HEAD", "--only", name, "--json")
        assert done.code in (0, 1), done.text
        [found] = done.json["checks"]
        for finding in found["findings"]:
            finding["step"] = commits.index(finding["commit"]) + 1
        found["exit"] = done.code
        found["places"] = [(f["path"], f["line"], f["step"]) for f in found["findings"]]
        found["messages"] = [finding["message"] for finding in found["findings"]]
        return found

    return run
