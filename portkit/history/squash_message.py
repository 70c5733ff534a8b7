"""Messages for one commit that stands for several, crediting everyone who wrote them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from portkit.commit_message import add_trailers, trailer_block
from portkit.git.commits import person
from portkit.model import Commit

_CREDIT = re.compile(r"(?:signed-off-by|co-authored-by):.*<.*>", re.IGNORECASE)


def squash_message(commits: Sequence[Commit]) -> str:
    """Return the first commit's message, each other's as an item, and then all their credits."""
    if len(commits) == 1:
        return commits[0].message
    first, *others = (_without_credits(commit.message) for commit in commits)
    body = "\n\n".join([first, *(f"* {text}" for text in others)])
    lines = [line.rstrip() for commit in commits for line in commit.message.split("\n")]
    credits = _once([*filter(_CREDIT.match, lines), *_authors(commits, commits[0].author)])
    return add_trailers(f"{body}\n", credits)


def credit_lines(commits: Sequence[Commit], message: str, lead: Commit) -> list[str]:
    """Return the trailers that `message` lacks to credit `commits` and keep `lead`'s sign-offs."""
    stated = [line for commit in commits for line in trailer_block(commit.message)]
    lines = _authors(commits, lead.author)
    lines += (line for line in stated if line.lower().startswith("co-authored-by:"))
    lines += filter(_CREDIT.match, trailer_block(lead.message))
    present = f"{message}\nCo-authored-by: {person(lead.author)}".lower()
    return [line for line in _once(lines) if line.lower() not in present]


def _authors(commits: Sequence[Commit], author: str) -> list[str]:
    names = (person(commit.author) for commit in commits)
    return [f"Co-authored-by: {name}" for name in names if name != person(author)]


def _once(lines: Iterable[str]) -> list[str]:
    seen: dict[str, str] = {}
    for line in lines:
        seen.setdefault(line.lower(), line)
    return list(seen.values())


def _without_credits(message: str) -> str:
    return "\n".join(line for line in message.split("\n") if not _CREDIT.match(line)).strip()
