"""Draw the README's picture from a real run: `python -m tests.docs.picture`."""

import io
import itertools
import tempfile

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from portkit.demo.tour import run_tour
from tests.docs.manual import PROJECT

PICTURE = PROJECT / "docs/port.svg"
# Rich's own frame fetches a font.
FRAME = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font: {char_height}px Menlo, Consolas, "DejaVu Sans Mono", monospace }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g class="{unique_id}-matrix" transform="translate({terminal_x}, {terminal_y})">{matrix}</g>
</svg>
"""


def port_on_a_terminal():
    with tempfile.TemporaryDirectory() as folder:
        (step,) = itertools.islice(run_tour(folder, cache=folder), 1, 2)
    return Text.from_ansi(f"$ {step.command}\n{step.output}")


if __name__ == "__main__":
    text = port_on_a_terminal()
    console = Console(record=True, file=io.StringIO(), width=max(map(len, text.split())) + 1)
    console.print(text)
    svg = console.export_svg(title="", theme=MONOKAI, code_format=FRAME, unique_id="port")
    PICTURE.write_text("".join(f"{line.strip()}\n" for line in svg.splitlines() if line.strip()))
