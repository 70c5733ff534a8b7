import pytest

from tests.docs.manual import PAGES
from tests.docs.transcript import PREPARED, replayed


@pytest.mark.parametrize("page", PREPARED)
def test_the_page_shows_what_its_commands_print_today(page, tmp_path):
    today = replayed(page, tmp_path)

    assert today == PAGES[page].read_text(), f"run python -m tests.docs.transcript {page}"
