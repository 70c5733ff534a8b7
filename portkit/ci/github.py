"""The job's one pull request, through GitHub's `gh` command."""

from __future__ import annotations

import json
import os
import subprocess
from urllib.parse import urlsplit

from portkit.ci.pull_request import ListedRequest
from portkit.errors import PortkitError

_HINT = (
    "Install gh, give it a GH_TOKEN that may write pull requests, and let Actions create pull "
    "requests in the repository's settings."
)


class GitHub:
    """The pull requests from `branch` to `base` in the repository at `url`."""

    most_body_bytes = 65_000

    def __init__(self, url: str, branch: str, base: str) -> None:
        self._url = url
        self._branches = f"--head={branch}", f"--base={base}"

    def as_text(self, body: str) -> str:
        return body

    def requests(self) -> list[ListedRequest]:
        fields = "--json=number,state,url,title,body,headRefOid,isCrossRepository"
        return [
            ListedRequest(
                row["number"],
                row["url"],
                row["state"] == "OPEN",
                row["headRefOid"],
                row["title"],
                row["body"],
            )
            for row in json.loads(self._gh("pr", "list", *self._branches, "--state=all", fields))
            if not row["isCrossRepository"]
        ]

    def edit(self, request: ListedRequest, title: str, body: str) -> None:
        # `gh pr edit` also asks for the reviewers' teams, which takes the scope read:org.
        page = urlsplit(request.url)
        path = f"repos{page.path.rpartition('/pull/')[0]}/pulls/{request.number}"
        options = "--method=PATCH", f"--hostname={page.hostname}", "--input=-"
        self._gh("api", path, *options, text=json.dumps({"title": title, "body": body}))

    def create(self, title: str, body: str) -> str:
        options = *self._branches, f"--title={title}", "--body-file=-"
        return self._gh("pr", "create", *options, text=body).strip()

    def _gh(self, *args: str, text: str = "") -> str:
        # Left to itself, gh prefers a remote called upstream.
        env = {"GH_REPO": self._url, **os.environ, "GH_PROMPT_DISABLED": "1"}
        try:
            done = subprocess.run(
                ["gh", *args], input=text, env=env, capture_output=True, encoding="utf-8"
            )
        except FileNotFoundError:
            raise PortkitError("the branches are pushed, but gh is not on PATH", _HINT) from None
        if done.returncode:
            failed = f"gh {args[0]} {args[1]} failed: {done.stderr.strip()}"
            raise PortkitError(f"the branches are pushed, but {failed}", _HINT)
        return done.stdout
