"""The job's one pull request, through GitHub's `gh` command."""

from __future__ import annotations

import json
import os
import subprocess
from dataclasses import dataclass
from typing import Literal

from portkit.ci.publish import Push
from portkit.errors import PortkitError
from portkit.markdown import fit

_MOST_BODY_BYTES = 65_000
_HINT = (
    "Install gh, give it a GH_TOKEN that may write pull requests, and let Actions create pull "
    "requests in the repository's settings."
)


@dataclass
class PullRequest:
    """What became of the job's pull request."""

    result: Literal["opened", "updated", "unchanged", "declined"]
    url: str


def open_or_update(url: str, base: str, push: Push, title: str, body: str) -> PullRequest:
    """Open or update the pull request. A closed one stays closed until the branch changes."""
    body = fit(body, _MOST_BODY_BYTES)
    branches = f"--head={push.branch}", f"--base={base}"
    fields = "--json=number,state,url,title,body,headRefOid,isCrossRepository"
    listed = json.loads(_gh(url, "list", *branches, "--state=all", fields))
    ours = [request for request in listed if not request["isCrossRepository"]]
    text = f"--title={title}", "--body-file=-"
    for request in ours:
        if request["state"] == "OPEN":
            if (request["title"], request["body"].split()) == (title, body.split()):
                return PullRequest("unchanged", request["url"])
            _gh(url, "edit", str(request["number"]), *text, body=body)
            return PullRequest("updated", request["url"])
    for request in ours:
        if request["headRefOid"] == push.head:
            return PullRequest("declined", request["url"])
    return PullRequest("opened", _gh(url, "create", *branches, *text, body=body).strip())


def _gh(url: str, *args: str, body: str = "") -> str:
    # Left to itself, gh prefers a remote called upstream.
    env = {"GH_REPO": url, **os.environ, "GH_PROMPT_DISABLED": "1"}
    try:
        done = subprocess.run(
            ["gh", "pr", *args], input=body, env=env, capture_output=True, encoding="utf-8"
        )
    except FileNotFoundError:
        raise PortkitError("the branches are pushed, but gh is not on PATH", _HINT) from None
    if done.returncode:
        raise PortkitError(
            f"the branches are pushed, but gh pr {args[0]} failed: {done.stderr.strip()}", _HINT
        )
    return done.stdout
