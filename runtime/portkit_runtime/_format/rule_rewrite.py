"""Putting a rule's rewrite in place of its matches, in the file's own indentation."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ast_grep_py import SgNode

VARIABLE = re.compile(r"(\\?)\$(\$\$)?([A-Z][A-Z0-9_]*)")
"""`$A` or `$$$A`; a backslash before it makes it plain text."""


def span(node: SgNode) -> tuple[int, int]:
    extent = node.range()
    return extent.start.index, extent.end.index


class Rewrite(NamedTuple):
    """A rule's replacement, with what it takes to keep the code that the pattern left over."""

    template: str
    pattern: object
    extra: dict[tuple[int, int], str]
    """By the span of each match, its code that the pattern does not account for."""

    @property
    def lines(self) -> list[str]:
        return self.template.replace("\r\n", "\n").strip("\n").split("\n")

    def repeats_pattern(self, line: str) -> bool:
        return line.strip() == self.pattern

    def would_cut(self, node: SgNode) -> bool:
        """Whether code would be lost. A line that repeats the pattern keeps the whole match."""
        if not self.extra[span(node)] or self.last_comment(node):
            return False
        # Later lines of the match could not follow it to another indentation.
        repeats = (line for line in self.lines if self.repeats_pattern(line))
        return not any(line == self.pattern or "\n" not in node.text() for line in repeats)

    def last_comment(self, node: SgNode) -> str:
        """The comment that ends a match, with the space before it, if that is all that is extra."""
        extra, last = self.extra[span(node)], node
        while extra and (children := last.children()):
            last = children[-1]
        if "comment" not in last.kind() or last.text().rstrip() != extra:
            return ""
        text = node.text()
        return text[len(text.removesuffix(last.text()).rstrip()) :]


def rewrite_matches(text: str, matches: list[SgNode], rewrite: Rewrite) -> str:
    return _Rewriter(text, matches, rewrite).between(0, len(text))


class _Rewriter:
    def __init__(self, text: str, matches: list[SgNode], rewrite: Rewrite) -> None:
        self.text = text
        self.matches = sorted(((span(node), node) for node in matches), key=lambda it: it[0][0])
        self.starts = [extent[0] for extent, _ in self.matches]
        self.emptied_at: dict[tuple[int, int], tuple[int, int] | None] = {}
        """By the span of a block whose statements all match, that of the first; else None."""
        self.spans = {extent for extent, _ in self.matches}
        self.rewrite = rewrite
        self.newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"

    def between(self, start: int, end: int, outer: tuple[int, int] | None = None) -> str:
        """The text of a range, with the matches in it rewritten; those may nest."""
        pieces = []
        inside = slice(bisect_left(self.starts, start), bisect_right(self.starts, end))
        for extent, node in self.matches[inside]:
            first, last = extent
            if first < start or last > end or extent == outer:
                continue
            new = self._expand(node) if self.rewrite.template.strip() else self._filler(node)
            if not new:
                first, last = self._with_its_lines(first, last)
            pieces += [self.text[start:first], new]
            start = min(last, end)
        return "".join([*pieces, self.text[start:end]])

    def _expand(self, node: SgNode) -> str:
        indent = self._indent_at(span(node)[0])
        lines, comment = [], self.rewrite.last_comment(node)
        for number, line in enumerate(self.rewrite.lines):
            own = indent + line[: len(line) - len(line.lstrip())]
            if self.rewrite.extra[span(node)] and self.rewrite.repeats_pattern(line):
                whole = self.between(*span(node), span(node))
                expanded, comment = line[: len(own) - len(indent)] + whole, ""
            else:
                expanded = self._expand_line(line, node, own)
            lines.append(indent + expanded if number and expanded.strip() else expanded)
        return self.newline.join(lines) + comment

    def _expand_line(self, line: str, node: SgNode, indent: str) -> str:
        expanded, at = "", 0
        for variable in VARIABLE.finditer(line):
            expanded += line[at : variable.start()]
            at = variable.end()
            value = variable[0][1:] if variable[1] else self._captured(node, variable[3], indent)
            if not value and line.startswith(",", at):
                at = len(line) - len(line[at + 1 :].lstrip(" "))
            expanded += value
        return expanded + line[at:]

    def _captured(self, node: SgNode, name: str, indent: str) -> str:
        single = node.get_match(name)
        nodes = [single] if single else node.get_multiple_matches(name)
        if len(nodes) > 1 and nodes[-1].text() == ",":
            nodes.pop()
        if not nodes:
            return ""
        start, end = span(nodes[0])[0], span(nodes[-1])[1]
        value = self.between(start, end, span(node))
        before = self._indent_at(start)
        if before == indent or "\n" not in value:
            return value
        # Indenting the later lines of a string would change its value.
        quoted = {
            line
            for part in nodes
            for string in part.find_all(regex="(?s)^[a-zA-Z]{0,2}(\"\"\"|'''|`).*\n")
            if "string" in string.kind()
            for line in self.text[slice(*span(string))].split("\n")[1:-1]
            + self.text[self.text.rfind("\n", 0, span(string)[1]) + 1 : end].split("\n")[:1]
        }
        first, *rest = value.split("\n")
        moved = (
            indent + line.removeprefix(before) if line.strip() and line not in quoted else line
            for line in rest
        )
        return "\n".join([first, *moved])

    def _indent_at(self, index: int) -> str:
        line = self.text[self.text.rfind("\n", 0, index) + 1 : index]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _filler(self, node: SgNode) -> str:
        """`pass`, where deleting would leave a Python block empty."""
        block = whole_statement(node).parent()
        if block is None or block.kind() != "block":
            return ""
        if span(block) not in self.emptied_at:
            statements = [span(child) for child in block.children() if child.kind() != "comment"]
            is_emptied = self.spans.issuperset(statements) and not block.text().startswith("{")
            self.emptied_at[span(block)] = statements[0] if statements and is_emptied else None
        return "pass" if self.emptied_at[span(block)] == span(node) else ""

    def _with_its_lines(self, first: int, last: int) -> tuple[int, int]:
        """Widen a deletion to its comma, and to its lines if nothing else is on them."""
        if comma := re.compile(r"[ \t]*,[ \t]*").match(self.text, last):
            last = comma.end()
        start = self.text.rfind("\n", 0, first) + 1
        rest = re.compile(r"[ \t]*(?:#.*)?(?:\r?\n|\Z)").match(self.text, last)
        if self.text[start:first].strip() or not rest:
            return first, last
        blank = self.newline
        doubled = self.text.endswith(blank * 2, 0, start) and self.text.startswith(
            blank, rest.end()
        )
        ends_block = self._indent_after(rest.end()) < first - start
        if doubled and ends_block:
            return start - len(blank), rest.end()
        return start, rest.end() + (len(blank) if doubled else 0)

    def _indent_after(self, index: int) -> int:
        found = re.compile(r"(?m)^([ \t]*)\S").search(self.text, index)
        return len(found[1]) if found else 0


def whole_statement(node: SgNode) -> SgNode:
    """The statement that an expression forms on its own, or else the node."""
    parent = node.parent()
    return parent if parent and parent.kind() == "expression_statement" else node
