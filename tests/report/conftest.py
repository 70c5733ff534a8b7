import pytest

from tests.support import numbered


@pytest.fixture
def markup():
    return "<img src=x onerror=\"document.title='x'\"></pre><script>x</script> & é \x1b[31m,%0A"


@pytest.fixture
def troubled(git, markup):
    """On `main`, `vendor` has a conflict, a broken import and a clean commit; on `v1`, none."""
    git.commit("Start", {"core.py": numbered(), "lib.py": "def helper(): ...\n"})
    git("tag", "v1")
    git.switch("vendor", "main")
    git.commit(f"Tune {markup}", {"core.py": numbered(line9="line9 = '<b>vendor</b>'")})
    git.commit("Use the helper", {"user.py": "from lib import helper\n"})
    git.commit("Add a device", {"device.py": "NAME = 'xpu'  \n"})
    git.switch("main")
    upstream = "import os\n" + numbered(line9="line9 = os.sep")
    git.commit(f"Rework {markup}", {"core.py": upstream, "lib.py": "def other(): ...\n"})
    return git
