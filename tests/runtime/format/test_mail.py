"""The dates of mails."""

import pytest

from portkit_runtime._format.mail_headers import parse_author


@pytest.mark.parametrize(
    ("date", "expected"),
    [
        ("Tue, 14 Nov 2023 22:13:20 +0000", " 1700000000 +0000"),
        ("Wed, 15 Nov 2023 03:43:20 +0530", " 1700000000 +0530"),
        ("Tue, 14 Nov 2023 22:13:20 -0000", " 1700000000 -0000"),
        ("Tue, 14 Nov 2023 22:13:20 GMT", " 1700000000 +0000"),
        ("Tue, 14 Nov 2023 17:13:20 EST", " 1700000000 -0500"),
        ("14 Nov 2023 22:13 +0000", " 1699999980 +0000"),
        ("Tue Nov 14 15:13:20 2023 -0700", " 1700000000 -0700"),
        ("Tue, 31 Nov 2023 22:13:20 +0000", ""),
        ("yesterday", ""),
        (" ", ""),
        ("", ""),
    ],
)
def test_a_date_becomes_gits_seconds_and_zone(date, expected):
    assert parse_author("Ann <ann@example.com>", date) == f"Ann <ann@example.com>{expected}"
