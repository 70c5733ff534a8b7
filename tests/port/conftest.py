import pytest

from tests.support import numbered


@pytest.fixture
def clash(fork):
    """The middle one of `vendor`'s three commits conflicts with `main` in util.py."""
    fork.commit("Upstream retunes", {"util.py": numbered(5, line2="line2 = 'upstream'")})
    fork("switch", "-q", "-C", "vendor", "vendor~")
    fork.commit("Vendor retunes", {"util.py": numbered(5, line2="line2 = 'vendor'")})
    fork.commit("Add a device", {"device.py": "NAME = 'xpu'\n"})
    fork.switch("main")
    return fork
