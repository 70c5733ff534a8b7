import pytest

from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.modules.folder import updating
from portkit.modules.prove import prove_update, rebuild
from tests.modules.helpers import add_module, extract, snapshot


def test_an_update_that_loses_a_change_is_refused(fork):
    extract(fork)
    folder, start = fork.path / "patches", fork.tree("main")
    before = snapshot(folder)
    with Repo(str(fork.path)) as repo, updating(str(folder)) as update:
        wanted = rebuild(repo, str(folder), start).tree
        update.arrange(["add-a-device", "tune-the-core"])
        proved = prove_update(repo, update, start, wanted, hint="")
        assert list(proved.drafts) == ["add-a-device", "tune-the-core"]
        update.remove("add-a-device")
        with pytest.raises(PortkitError, match=r"differs in device\.py"):
            prove_update(repo, update, start, wanted, hint="")
    assert snapshot(folder) == before


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("dab", "# Top\r\n\r\nd\r\na # first\r\nb\r\nc\r\n"),
        ("bda", "# Top\r\n\r\nb\r\nc\r\nd\r\na # first\r\n"),
    ],
)
def test_arranging_keeps_the_comments_and_line_ends(git, order, expected):
    for name in "abcd":
        add_module(git, name)
    series = git.path / "patches/series"
    series.write_bytes(b"# Top\r\n\r\na # first\r\nb\r\nc\r\nd\r\n")
    with updating(str(series.parent)) as update:
        update.arrange(list(order))
        update.commit(str(git.path / "backups"))
    assert series.read_bytes() == expected.encode()
