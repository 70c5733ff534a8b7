"""The folder that `prepare` hands to `publish`, which may run on another machine."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass

from portkit.codec import DecodeError, decode, encode
from portkit.errors import PortkitError
from portkit.files import write_atomically
from portkit.report.saved_results import read_json

JOB = "portkit port job <port-job@portkit.invalid>"
"""The committer of all that the job makes. Any other committer is a person."""

PROPOSAL = "proposal.json"
PACK = "commits.pack"
BODY = "pull-request.md"

_HINT = "Give the folder that `portkit ci prepare --out` wrote, after it has succeeded."


@dataclass
class Proposal:
    """The commits that `prepare` built for `publish` to push."""

    pin: str
    head: str
    """The generated branch."""
    update: str | None = None
    """A commit on the checkout's HEAD that moves the pin; None if the modules are up to date."""
    format: int = 1


def save_proposal(folder: str, proposal: Proposal, pack: bytes, body: str) -> None:
    write_atomically(os.path.join(folder, PACK), pack)
    write_atomically(os.path.join(folder, BODY), body.encode())
    write_atomically(os.path.join(folder, PROPOSAL), json.dumps(encode(proposal)).encode())


def load_proposal(folder: str) -> Proposal:
    path = os.path.join(folder, PROPOSAL)
    if not os.path.isfile(path):
        raise PortkitError(f"{folder} holds nothing to publish", _HINT)
    try:
        proposal = decode(Proposal, read_json(path))
    except DecodeError as error:
        raise PortkitError(f"{path}: {error}", _HINT) from None
    for oid in (proposal.pin, proposal.head, proposal.update or proposal.pin):
        if not re.fullmatch("[0-9a-f]{40,64}", oid):
            raise PortkitError(f"{path}: {oid!r} is not a commit id", _HINT)
    return proposal


def read_part(folder: str, name: str) -> bytes:
    path = os.path.join(folder, name)
    # The folder was written beside the ported code, and a link could expose this job's files.
    if os.path.islink(path) or not os.path.isfile(path):
        raise PortkitError(f"{path} is not a plain file", _HINT)
    with open(path, "rb") as file:
        return file.read()
