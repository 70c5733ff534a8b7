"""The difference between two versions of the patches folder, as Markdown."""

from __future__ import annotations

import sys

from portkit.modules.review.compare import FolderDiff
from portkit.report.jinja import markdown_environment


def render_folder_diff(diff: FolderDiff, most_lines: int = sys.maxsize) -> str:
    """Render a table of the modules, then up to `most_lines` of each one's differences."""
    same = [module for module in diff.modules if module.change == "same" and not module.summary]
    changed = [module for module in diff.modules if module.change != "same" or module.summary]
    template = markdown_environment().get_template("diff.md.j2")
    return template.render(
        same=same, changed=changed, warnings=diff.warnings, most_lines=most_lines
    )
