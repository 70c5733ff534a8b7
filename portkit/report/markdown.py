"""The pull request description, from the built-in template or the user's."""

from __future__ import annotations

import traceback
from typing import Any

from portkit.errors import PortkitError
from portkit.forecast.model import Forecast
from portkit.model import Check, Finding, Record, Resolution, Result
from portkit.report.jinja import markdown_environment
from portkit.report.template_variables import forecast_view, port_view
from portkit.settings import Settings

_HINT = "Fix the template, or remove `template` from the settings. docs/reports.md lists its names."
_LIMIT = 1 << 20


def render_markdown(result: Result, settings: Settings) -> str:
    variables = port_view(result)
    if result.only_checked and result.head is None:  # An audit, which has no commits.
        return markdown_environment().get_template("audit.md.j2").render(variables)
    if settings.template:
        return _render_own(settings.path(settings.template), variables)
    return markdown_environment().get_template("port.md.j2").render(variables)


def render_forecast(forecast: Forecast) -> str:
    return markdown_environment().get_template("forecast.md.j2").render(forecast_view(forecast))


def _render_own(path: str, variables: dict[str, Any]) -> str:
    from jinja2 import meta

    source = _read_template(path)
    environment = markdown_environment()
    try:
        tree = environment.parse(source)
        # Rendering alone would miss a misspelt name in a branch that this result does not take.
        unknown = meta.find_undeclared_variables(tree) - set(variables) - _assigned(tree)
        if not unknown:
            return environment.from_string(tree).render(variables)
    except Exception as error:  # A template is a program: it can raise anything.
        raise PortkitError(f"{path}{_line_of(error)}: {_describe(error)}", _HINT) from None
    raise PortkitError(
        f"{path}: unknown name {', '.join(sorted(unknown))}",
        f"A template can use: {', '.join(variables)}.",
    )


def _assigned(tree: Any) -> set[str]:
    from jinja2 import nodes

    return {"super", *(name.name for name in tree.find_all(nodes.Name) if name.ctx != "load")}


def _read_template(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            source = file.read(_LIMIT + 1)
    except OSError as error:
        raise PortkitError(f"cannot read the template {path}: {error.strerror}", _HINT) from None
    except ValueError:
        raise PortkitError(f"the template {path} is not UTF-8", "Save it as UTF-8.") from None
    if len(source) > _LIMIT:
        raise PortkitError(f"the template {path} is larger than 1 MiB", _HINT)
    return source


def _line_of(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == "<template>"]
    line = getattr(error, "lineno", None) or (lines[-1] if lines else None)
    return f", line {line}" if line else ""


def _describe(error: Exception) -> str:
    from jinja2 import TemplateNotFound

    if isinstance(error, TemplateNotFound):
        return f"there is no built-in template called {error.name}"
    return getattr(error, "message", None) or str(error)


def sample_result() -> Result:
    oid = "0" * 40
    finding = Finding("a.py", 1, "message", oid, "module", "detail")
    ported = Record(oid, "subject", module="module", pull_request=1, sources=[oid], ported=oid)
    ported.notes.append("note")
    ported.resolved.append(Resolution("a.py", "hand", "diff"))
    return Result(
        onto=oid,
        onto_name="main",
        origin="fork",
        base=oid,
        base_evidence=["evidence"],
        commits=[ported, Record(oid, "subject", "merge", "reason")],
        left_behind=["a.py"],
        warnings=["warning"],
        status="checks-failed",
        branch="branch",
        head=oid,
        checks=[Check("diff", "failed", "reason", [finding], "command", True, "output", [finding])],
    )
