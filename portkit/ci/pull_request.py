"""Keeping the job's one pull request up to date, on any code host."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from portkit.markdown import fit


@dataclass
class PullRequest:
    """What became of the job's pull request."""

    result: Literal["opened", "updated", "unchanged", "declined"]
    url: str


class ListedRequest(NamedTuple):
    """A pull request as its host lists it."""

    number: int
    url: str
    is_open: bool
    head: str
    title: str
    body: str


class CodeHost(Protocol):
    """The pull requests from one branch of our repository to another."""

    most_body_bytes: int

    def as_text(self, body: str) -> str:
        """Return `body` so that the host takes none of it for a command."""

    def requests(self) -> list[ListedRequest]:
        """Return them all, open or not."""

    def edit(self, request: ListedRequest, title: str, body: str) -> None:
        """Replace the title and description of one."""

    def create(self, title: str, body: str) -> str:
        """Open one, and return its URL."""


def open_or_update(host: CodeHost, head: str, title: str, body: str) -> PullRequest:
    """Open or update the pull request. A closed one stays closed until the branch changes."""
    body = fit(host.as_text(body), host.most_body_bytes)
    requests = host.requests()
    for request in requests:
        if request.is_open:
            if (request.title, request.body.split()) == (title, body.split()):
                return PullRequest("unchanged", request.url)
            host.edit(request, title, body)
            return PullRequest("updated", request.url)
    for request in requests:
        if request.head == head:
            return PullRequest("declined", request.url)
    return PullRequest("opened", host.create(title, body))
