"""What an overlay says when a hunk's place is a guess, or another module has made its change."""

from tests.runtime.lab import diff

OLD = "def f():\n    return 1\n"
NEW = "def f():\n    return 2\n"


def test_a_change_that_another_overlay_makes_is_not_upstream(lab):
    lab.install(OLD)
    for name in ("alpha", "beta"):
        lab.module(name, files={"1.patch": diff("up/core.py", OLD, NEW)})
    script = """
        import up.core, portkit_runtime
        beta = portkit_runtime.status()["beta"]
        print(beta["state"], beta["targets"][0]["reason"])
    """
    said = lab.python(script, patches="alpha,beta").stdout
    assert said == "applied alpha already makes this change\n"


def test_a_guess_is_warned_of_even_from_the_cache(lab):
    lab.install("X = 0\n" + "X += 1\nX += 2\nX += 3\n" * 2)
    hunk = "@@ -2,3 +2,3 @@\n X += 1\n-X += 2\n+X += 9\n X += 3\n"
    lab.module("fix", files={"1.patch": "--- a/up/core.py\n+++ b/up/core.py\n" + hunk})
    for _ in range(2):
        assert "fits at lines 2, 5" in lab.python("import up.core", patches="fix").stderr
