"""Reading the manual's pages."""

import re
from pathlib import Path

PROJECT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]}
BUNDLED = {path.parent.name: path for path in sorted(PROJECT.glob("patches/*/README.md"))}
PAGES |= BUNDLED


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.S | re.M)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def section(page, heading):
    text = PAGES[page].read_text()
    level = heading.split()[0]
    return re.split(rf"^#{{1,{len(level)}}} ", text.split(f"\n{heading}\n")[1], flags=re.M)[0]


def rows(text):
    """The first two cells of each row of every table."""
    found = re.findall(r"^\|(.*?)\|(.*?)\|", text, re.M)
    return [(first.strip(), second.strip()) for first, second in found]
