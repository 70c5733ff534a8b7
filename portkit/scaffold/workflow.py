"""The workflow that `init --ci github` writes."""

from __future__ import annotations

import json
import os
import re

from portkit.errors import PortkitError
from portkit.git.refs import remote_default_branch
from portkit.git.repo import Repo
from portkit.text import printable

WORKFLOW = ".github/workflows/portkit.yml"


def github_workflow(
    repo: Repo, patches: str, upstream_url: str | None = None, upstream_branch: str | None = None
) -> tuple[str, list[str]]:
    """Return the workflow's text, and what the user must still do for it to run."""
    import jinja2

    url = upstream_url or repo.config.get("remote.upstream.url")
    requirement = _requirement()
    with open(
        os.path.join(os.path.dirname(__file__), "templates", "github.yml.j2"), encoding="utf-8"
    ) as file:
        # GitHub's expressions use jinja2's usual braces.
        template = jinja2.Template(
            file.read(), "<%", "%>", "<<", ">>", trim_blocks=True, keep_trailing_newline=True
        )
    text = template.render(
        requirement=_quoted(requirement) if requirement else "${{ vars.PORTKIT_REQUIREMENT }}",
        url=_quoted(_anonymous(url)) if url else "${{ vars.UPSTREAM_URL }}",
        branch=_quoted(upstream_branch or remote_default_branch(repo, "upstream") or "main"),
        patches=_quoted(patches),
    )
    variables = {"PORTKIT_REQUIREMENT": requirement, "UPSTREAM_URL": url}
    unknown = [name for name, value in variables.items() if not value]
    steps = [f"on GitHub, set the repository variable {name}" for name in unknown]
    steps += _unreachable("UPSTREAM_URL", url) + _unreachable("PORTKIT_REQUIREMENT", requirement)
    return text, [
        *steps,
        "allow Actions to create pull requests",
        "if upstream has workflows of its own, add the secret PORTKIT_TOKEN (see docs/ci.md)",
        "in a GitHub fork, enable the workflow on the Actions tab: schedules start off there",
    ]


def _unreachable(name: str, url: str | None) -> list[str]:
    """Return what to do about a URL that works on this machine but not on a runner."""
    url = _anonymous(url or "").removeprefix("git+")
    if not url or url.startswith(("https://", "http://", "git://")):
        return []
    if re.match(r"ssh://|[^/]+:(?!//)", url):
        return [f"replace {name} in the job with an https URL: the job has no SSH key for {url}"]
    return [f"replace {name} in the job: a runner cannot reach a local path"]


def _requirement() -> str | None:
    """Return the URL that this portkit was installed from, unless it is a local one."""
    from importlib.metadata import PackageNotFoundError, distribution

    try:
        origin = json.loads(distribution("portkit").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        return None
    url = origin.get("url", "")
    if not url.startswith(("https://", "ssh://")):
        return None
    commit = origin.get("vcs_info", {}).get("commit_id")
    return f"git+{_anonymous(url)}@{commit}" if commit else _anonymous(url)


def _anonymous(url: str) -> str:
    """Return `url` without its token, and over https where ssh would need a key."""
    url = re.sub(r"^(?:ssh://)?git@github\.com[:/]", "https://github.com/", url)
    return re.sub(r"^(https?://)[^/]*@", r"\1", url)


def _quoted(value: str) -> str:
    if "${{" in value or printable(value, keep="") != value:
        raise PortkitError(
            f"{value!r} cannot stand in a workflow as plain text",
            "Use a name without `${{` or control characters.",
        )
    return json.dumps(value, ensure_ascii=False)
