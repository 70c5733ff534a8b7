"""A vendor's copy of a function, rewritten in upstream's layout so that only the edit differs."""

from __future__ import annotations

import ast
import builtins
import copy
import functools
import re
import tokenize
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from portkit.diff.align import differences
from portkit.python.outline import last_name
from portkit.python.parse import parse
from portkit.python.plugin.expressions import BINDERS

Def = ast.FunctionDef | ast.AsyncFunctionDef
_LEAST_LIKENESS = 0.4
_LAYOUT = (tokenize.COMMENT, tokenize.NL, tokenize.ENDMARKER)
# What makes a statement, or the first line of a block, parse alone.
_FRAMES = ("{}", "{}\n pass", "if 0: pass\n{}\n pass", "try: pass\n{}\n pass")


class FunctionText(NamedTuple):
    """A function, and the lines of the file that it is in."""

    node: Def
    file_lines: Sequence[str]

    @property
    def span(self) -> slice:
        first = min(part.lineno for part in (self.node, *self.node.decorator_list))
        return slice(first - 1, self.node.end_lineno)

    @property
    def lines(self) -> list[str]:
        return [it if it.endswith("\n") else f"{it}\n" for it in self.file_lines[self.span]]

    def without_decorator(self, line: int) -> FunctionText:
        """The function less the decorator on that line, such as one that installs it."""
        node, lines = copy.copy(self.node), list(self.file_lines)
        for it in self.node.decorator_list:
            if it.lineno == line:
                lines[line - 1 : it.end_lineno] = ["\n"] * ((it.end_lineno or line) - line + 1)
        node.decorator_list = [it for it in node.decorator_list if it.lineno != line]
        return FunctionText(node, lines)


class _Statement(NamedTuple):
    """One logical line. Its `key` leaves out all layout."""

    key: str
    depth: int
    indent: str
    above: list[str]
    """The comments and blank lines before it."""
    lines: list[str]
    verbatim: set[int]
    """Which of `lines` begin inside a string."""

    def at(self, indent: str) -> list[str]:
        """Its lines, and those above, moved to another indent."""
        fixed = {number + len(self.above) for number in self.verbatim}
        return [
            line if number in fixed or not line.strip() else indent + line.removeprefix(self.indent)
            for number, line in enumerate((*self.above, *self.lines))
        ]


class _Parts(NamedTuple):
    decorators: list[_Statement]
    header: _Statement
    docstring: list[_Statement]
    body: list[_Statement]


def as_edit_of(
    theirs: FunctionText, ours: FunctionText, opening: Sequence[str] = ()
) -> list[str] | None:
    """Upstream's function with the vendor's edit made in it; None unless `ours` is a copy of it.

    The statements `opening` are put first in its body.
    """
    old, new = _parts(theirs), _parts(ours)
    if not (old and new and old.body and new.body):
        return None
    found = differences([it.key for it in old.body], [it.key for it in new.body])
    kept = len(old.body) - sum(it.end - it.start for it in found)
    if 2 * (kept + 1) < _LEAST_LIKENESS * (len(old.body) + len(new.body) + 2):
        return None
    margin = old.header.indent
    step = old.body[0].indent.removeprefix(margin)
    pairs = list(zip(theirs.node.decorator_list, old.decorators, strict=True))
    lines = [line for _, it in pairs for line in it.at(margin)]
    if _decorators(theirs.node) != _decorators(ours.node):
        chosen = [it for node, it in pairs if _is_neutral(node)]
        pairs = list(zip(ours.node.decorator_list, new.decorators, strict=True))
        chosen += [it for node, it in pairs if not _is_neutral(node)]
        lines = [line for it in chosen for line in it.at(margin)]
    if _header(theirs.node) == _header(ours.node):
        lines += old.header.at(margin)
    elif not _hint_names(ours.node) <= {*_hint_names(theirs.node), *dir(builtins)}:
        lines += [*old.header.above, f"{margin}{_rehinted(ours.node, theirs.node)}\n"]
    else:
        named = rf"(?<=def)\s+{ours.node.name}\b"
        header = [re.sub(named, f" {theirs.node.name}", new.header.lines[0], count=1)]
        lines += new.header._replace(lines=header + new.header.lines[1:]).at(margin)
    lines += [line for it in old.docstring for line in (*it.above, *it.lines)]
    lines += [f"{margin}{step}{statement}\n" for statement in opening]
    at = 0
    for start, end, new_start, new_end in [*found, (len(old.body), 0, 0, 0)]:
        lines += [line for it in old.body[at:start] for line in (*it.above, *it.lines)]
        added = new.body[new_start:new_end]
        lines += [line for it in added for line in it.at(margin + step * it.depth)]
        at = end
    return lines


def behaviour_of(node: Def, skip: int = 0) -> str:
    """A function's syntax tree, less its name, docstring, hints and first `skip` statements."""
    body = node.body[(ast.get_docstring(node) is not None) + skip :]
    return repr((_decorators(node), _header(node), [ast.dump(it) for it in body]))


def without_hints(node: Def) -> Def:
    """A copy of the function whose parameters and result have no annotations."""
    bare = copy.copy(node)
    bare.args, bare.returns = copy.deepcopy(node.args), None
    bare.decorator_list = [it for it in node.decorator_list if not _is_neutral(it)]
    for parameter in _parameters(bare):
        parameter.annotation = None
    return bare


def _hint_names(node: Def) -> set[str]:
    hints = [node.returns, *(it.annotation for it in _parameters(node))]
    parts = (part for hint in hints if hint for part in ast.walk(hint))
    return {part.id for part in parts if isinstance(part, ast.Name)}


def _rehinted(ours: Def, theirs: Def) -> str:
    """The vendor's header with upstream's name and hints, as its own hints would need imports."""
    bare, hints = without_hints(ours), {it.arg: it.annotation for it in _parameters(theirs)}
    for parameter in _parameters(bare):
        parameter.annotation = hints.get(parameter.arg)
    bare.name, bare.returns, bare.decorator_list = theirs.name, theirs.returns, []
    return ast.unparse(bare).partition("\n")[0]


def _parameters(node: Def) -> list[ast.arg]:
    return [it for it in ast.walk(node.args) if isinstance(it, ast.arg)]


def _header(node: Def) -> str:
    return type(node).__name__ + ast.dump(without_hints(node).args)


def _decorators(node: Def) -> list[str]:
    return [ast.dump(it) for it in node.decorator_list if not _is_neutral(it)]


def _is_neutral(decorator: ast.expr) -> bool:
    """Whether it only says how the function is bound or described."""
    return last_name(decorator) in (*BINDERS, "wraps", "override", "abstractmethod")


def _parts(function: FunctionText) -> _Parts | None:
    try:
        statements = list(_statements(function.lines))
    except (tokenize.TokenError, SyntaxError):
        return None
    count = len(function.node.decorator_list)
    body = count + 1 + (ast.get_docstring(function.node) is not None)
    if len(statements) < body:
        return None
    return _Parts(
        statements[:count], statements[count], statements[count + 1 : body], statements[body:]
    )


def _statements(lines: list[str]) -> Iterator[_Statement]:
    depth = -lines[0][:1].isspace()
    done, first, verbatim = 0, None, set[int]()
    for token in tokenize.generate_tokens(iter(lines).__next__):
        if token.type in (tokenize.INDENT, tokenize.DEDENT):
            depth += 1 if token.type == tokenize.INDENT else -1
        elif token.type == tokenize.NEWLINE and first is not None:
            own = lines[first : token.end[0]]
            indent = own[0].removesuffix(own[0].lstrip())
            key = f"{depth} {_key(''.join(own))}"
            yield _Statement(key, depth, indent, lines[done:first], own, verbatim)
            done, first, verbatim = token.end[0], None, set()
        elif token.type not in _LAYOUT:
            first = token.start[0] - 1 if first is None else first
            verbatim.update(range(token.start[0] - first, token.end[0] - first))


@functools.lru_cache(maxsize=4096)
def _key(text: str) -> str:
    trees = (parse(frame.format(text.strip())) for frame in _FRAMES)
    tree = next(filter(None, trees), None)
    return ast.dump(tree) if tree else " ".join(text.split())
