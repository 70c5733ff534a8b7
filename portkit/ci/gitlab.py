"""The job's one merge request, through GitLab's REST API."""

from __future__ import annotations

import json
import os
import re
from typing import Any
from urllib.parse import quote, urlencode

from portkit.ci.pull_request import ListedRequest
from portkit.errors import PortkitError

_VARIABLES = "CI_API_V4_URL", "CI_PROJECT_ID", "PORTKIT_TOKEN"
_TOKEN_HINT = "PORTKIT_TOKEN must be an unexpired token with the Developer role and the api scope."
# Words such as `Fixes #12` or `Closes ABC-12`, up to the space.
_CLOSING = re.compile(
    r"\b((?:clos|fix|resolv|implement)(?:e?[sd]?|ing):?) (?= *(?:issues? +)?\S{0,300}[-#/:]\d)",
    re.IGNORECASE,
)


class GitLab:
    """The merge requests from `branch` to `base` in the project that the job's variables name."""

    most_body_bytes = 1_000_000

    def __init__(self, branch: str, base: str) -> None:
        api, project, self._token = values = [os.getenv(name, "").strip() for name in _VARIABLES]
        if unset := [name for name, value in zip(_VARIABLES, values, strict=True) if not value]:
            raise PortkitError(
                f"--merge-request needs {' and '.join(unset)}",
                f"GitLab sets the CI_ variables in a job. {_TOKEN_HINT}",
            )
        if not re.fullmatch("[!-~]+", self._token):
            raise PortkitError("PORTKIT_TOKEN holds characters that no token has", _TOKEN_HINT)
        self._url = f"{api}/projects/{quote(project, safe='')}/merge_requests"
        self._branches = {"source_branch": branch, "target_branch": base}

    def as_text(self, body: str) -> str:
        # GitLab drops carriage returns, then runs a line such as `/merge` as a quick action.
        body = re.sub("(?m)^/", " /", body.replace("\r", ""))
        # It would close those issues on merging, even from a code block.
        return _CLOSING.sub("\\1\N{NO-BREAK SPACE}", body)

    def requests(self) -> list[ListedRequest]:
        query = urlencode({**self._branches, "state": "all", "per_page": 100})
        return [
            ListedRequest(
                row["iid"],
                row["web_url"],
                row["state"] in ("opened", "locked"),
                row["sha"],
                row["title"],
                row["description"] or "",
            )
            for row in self._call("GET", f"?{query}")
            if row["source_project_id"] == row["target_project_id"]
        ]

    def edit(self, request: ListedRequest, title: str, body: str) -> None:
        self._call("PUT", f"/{request.number}", title=title, description=body)

    def create(self, title: str, body: str) -> str:
        return str(
            self._call("POST", "", title=title, description=body, **self._branches)["web_url"]
        )

    def _call(self, method: str, path: str, **fields: str) -> Any:
        from http.client import HTTPException
        from urllib.error import HTTPError
        from urllib.request import Request, urlopen

        data = json.dumps(fields).encode() if fields else None
        hint = "Check CI_API_V4_URL and CI_PROJECT_ID, then run this again."
        try:
            request = Request(
                self._url + path, data, {"Content-Type": "application/json"}, method=method
            )
            # So that a redirect does not carry the token to another host.
            request.add_unredirected_header("PRIVATE-TOKEN", self._token)
            with urlopen(request, timeout=60) as response:
                if response.url == request.full_url:
                    return json.load(response)
                problem = f"GitLab's API has moved to {response.url}"
        except HTTPError as error:
            with error:
                said = f"{error.code} {error.read(500).decode(errors='replace')}"
            problem = f"GitLab answered {said}"
            if error.code in (401, 403):
                problem, hint = f"GitLab refused the login: {said}", _TOKEN_HINT
        except (OSError, HTTPException, ValueError) as error:
            problem = f"{self._url} gave no usable answer: {error}"
        raise PortkitError(f"the branches are pushed, but {problem}", hint)
