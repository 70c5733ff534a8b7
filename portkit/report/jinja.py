"""The jinja2 set-up: every value is escaped unless marked, and a misspelt name is an error."""

from __future__ import annotations

import os
from functools import cache
from typing import TYPE_CHECKING, Any

from portkit import markdown
from portkit.forecast.grid import label
from portkit.report.template_variables import CULPRIT_ROLES, why_left_out
from portkit.text import plural, short

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = os.path.join(os.path.dirname(__file__), "templates")


@cache
def markdown_environment() -> Environment:
    environment = _environment(finalize=markdown.escape)
    environment.filters.update(code=markdown.code, fence=markdown.fence, safe=markdown.Markdown)
    return environment


@cache
def html_environment() -> Environment:
    environment = _environment(autoescape=True, finalize=_html_value)
    environment.filters.update(clip=markdown.clip)
    return environment


def _environment(**options: Any) -> Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )
    environment.filters.update(
        short=short, counted=plural, label=label, why=why_left_out, role=CULPRIT_ROLES.get
    )
    return environment


def _html_value(value: object) -> object:
    if value is None:
        return ""
    return markdown.visible(value) if type(value) is str else value
