"""The nightly job that `init --ci` writes, for GitHub or GitLab."""

from __future__ import annotations

import json
import re
from pathlib import Path

from portkit.errors import PortkitError
from portkit.git.process import without_logins
from portkit.git.refs import remote_default_branch
from portkit.git.repo import Repo
from portkit.text import printable

WORKFLOW = ".github/workflows/portkit.yml"
_GITLAB_HEADER = "# Written by `portkit init --ci gitlab`, and yours to edit."


def github_workflow(
    repo: Repo, patches: str, upstream_url: str | None = None, upstream_branch: str | None = None
) -> tuple[str, list[str]]:
    """Return the workflow's text, and what the user must still do for it to run."""
    values, steps = _values(repo, patches, upstream_url, upstream_branch, "GitHub", "repository")
    variables = {
        "requirement": "${{ vars.PORTKIT_REQUIREMENT }}",
        "url": "${{ vars.UPSTREAM_URL }}",
    }
    return _render("github", variables | values), [
        *steps,
        "allow Actions to create pull requests",
        "if upstream has workflows of its own, add the secret PORTKIT_TOKEN (see docs/ci.md)",
        "in a GitHub fork, enable the workflow on the Actions tab: schedules start off there",
    ]


def gitlab_pipeline(
    repo: Repo, patches: str, upstream_url: str | None = None, upstream_branch: str | None = None
) -> tuple[str, list[str]]:
    """Return the pipeline's text, and what the user must still do for it to run."""
    values, steps = _values(repo, patches, upstream_url, upstream_branch, "GitLab", "CI/CD")
    for value in values.values():
        if "$" in value:
            raise PortkitError(
                f"{value} cannot stand in a pipeline as plain text", "Use a name without `$`."
            )
    return _render("gitlab", {**values, "header": _GITLAB_HEADER}), [
        *steps,
        "add a token with the api scope as the CI/CD variable PORTKIT_TOKEN: masked, protected, and"
        " limited to the environment portkit-publish (see docs/ci.md)",
        "allow no one to use pipeline variables, in the project's CI/CD settings",
        "add a nightly pipeline schedule for the default branch",
    ]


def gitlab_path(root: str) -> str:
    """Return where the pipeline goes: beside the project's own, if it has one."""
    main = Path(root, ".gitlab-ci.yml")
    taken = main.is_file() and _GITLAB_HEADER.encode() not in main.read_bytes()
    return ".gitlab/portkit.yml" if taken else main.name


def _values(
    repo: Repo, patches: str, url: str | None, branch: str | None, host: str, kind: str
) -> tuple[dict[str, str], list[str]]:
    """Return a template's known values as YAML, and what to do about the other ones."""
    url, requirement = url or repo.config.get("remote.upstream.url"), _requirement()
    steps = []
    for name, value in (("PORTKIT_REQUIREMENT", requirement), ("UPSTREAM_URL", url)):
        steps += (
            _unreachable(name, value) if value else [f"on {host}, set the {kind} variable {name}"]
        )
    values = {
        "requirement": requirement,
        "url": url and _anonymous(url),
        "branch": branch or remote_default_branch(repo, "upstream") or "main",
        "patches": patches,
    }
    return {name: _quoted(value) for name, value in values.items() if value}, steps


def _render(name: str, values: dict[str, str]) -> str:
    import jinja2

    text = (Path(__file__).parent / "templates" / f"{name}.yml.j2").read_text(encoding="utf-8")
    # GitHub's expressions use jinja2's usual braces.
    marks = "<%", "%>", "<<", ">>"
    template = jinja2.Template(text, *marks, trim_blocks=True, keep_trailing_newline=True)
    return str(template.render(values))


def _unreachable(name: str, url: str) -> list[str]:
    """Return what to do about a URL that works on this machine but not on a runner."""
    if without_logins(url) != url:
        return [f"{name} was written without its login: if it needs one, see docs/ci.md"]
    url = _anonymous(url).removeprefix("git+")
    if url.startswith(("https://", "http://", "git://")):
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
    github = r"^(?:git@github\.com:/?|ssh://git@(?:ssh\.)?github\.com(?::\d+)?/)"
    return without_logins(re.sub(github, "https://github.com/", url))


def _quoted(value: str) -> str:
    if "${{" in value or printable(value, keep="") != value:
        raise PortkitError(
            f"{value!r} cannot stand in a workflow as plain text",
            "Use a name without `${{` or control characters.",
        )
    return json.dumps(value, ensure_ascii=False)
