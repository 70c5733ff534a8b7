import pytest

from tests.docs.manual import PAGES
from tests.docs.transcript import TUTORIALS, replayed, run_demo


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return run_demo(tmp_path_factory.mktemp("sample"))


@pytest.mark.parametrize("page", TUTORIALS)
def test_the_tutorial_shows_what_its_commands_print_today(page, sample, tmp_path):
    today = replayed(page, sample, tmp_path)

    assert today == PAGES[page].read_text(), "run python -m tests.docs.transcript"
