"""Structural rules: where one matches, what it makes of a file, and whether the count is right."""

from __future__ import annotations

import io
import os
import re
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

from portkit_runtime._format.errors import Misfit, PatchError
from portkit_runtime._format.files import BOM
from portkit_runtime._format.globs import matches_rule_glob
from portkit_runtime._format.rule_coverage import unmatched
from portkit_runtime._format.rule_rewrite import (
    VARIABLE,
    Rewrite,
    rewrite_matches,
    span,
    whole_statement,
)
from portkit_runtime._format.rule_table import Rule

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_SUFFIXES = {
    "python": ".py .pyi",
    "c": ".c",
    "cpp": ".cc .cpp .cxx .h .hh .hpp .cu .cuh",
    "rust": ".rs",
    "go": ".go",
    "java": ".java",
    "javascript": ".js .mjs .cjs .jsx",
    "typescript": ".ts",
    "tsx": ".tsx",
    "bash": ".sh .bash",
    "json": ".json",
    "yaml": ".yml .yaml",
}
_LANGUAGES = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_DOLLAR = "\N{MICRO SIGN}"
"""A letter that takes the place of `$`, so that a pattern parses as code."""
_MOST_SHOWN = 80
_HINT = "Rules are described in docs/module-format.md."


class Rewritten(NamedTuple):
    """What a rule makes of one file."""

    data: bytes
    lines: tuple[int, ...] = ()
    """Where it matched and had work to do."""
    done: int = 0
    """How many times its result was already there."""
    alike: tuple[int, ...] = ()
    """For a deletion with no match: where upstream may only have reworded the code."""
    partial: tuple[tuple[int, str], ...] = ()
    """Matches left as they are, each with its line and the code that a rewrite would delete."""


def covers(rule: Rule, path: str) -> bool:
    """Whether the rule's globs take in `path`, and it is in a language that rules can read."""
    taken = any(matches_rule_glob(path, glob) for glob in rule.paths if glob[0] != "!")
    return (
        taken
        and not any(matches_rule_glob(path, glob[1:]) for glob in rule.paths if glob[0] == "!")
        and _language(rule, path) is not None
    )


def _language(rule: Rule, path: str) -> str | None:
    return rule.language or _LANGUAGES.get(os.path.splitext(path)[1])


def check_rule(rule: Rule, source: str) -> None:
    """Refuse a rule that could work on no file."""
    if rule.language is not None and rule.language not in _SUFFIXES:
        raise PatchError(
            f"{source}: unknown language {rule.language!r}", f"Use one of {', '.join(_SUFFIXES)}."
        )
    captured = {found[3] for found in VARIABLE.finditer(repr(rule.match))}
    for found in VARIABLE.finditer(rule.rewrite):
        if not found[1] and found[3] not in captured:
            raise PatchError(
                f"{source}: the rewrite uses {found[0]}, which the pattern does not capture",
                "Correct the name, or write \\$ for a plain dollar sign.",
            )
    for glob in rule.paths:
        if not set(glob) & set("!*?") and _language(rule, glob) is None:
            raise PatchError(
                f"{source}: cannot tell the language of {glob}",
                f"Set `language` to one of {', '.join(_SUFFIXES)}, or use a patch.",
            )
    languages = {_language(rule, glob) for glob in rule.paths if glob[0] != "!"}
    for language in filter(None, languages):
        for matcher in filter(None, (rule.match, rule.done)):
            _find(_parse("", language), matcher, source)


def apply_rule(rule: Rule, path: str, data: bytes, source: str) -> Rewritten:
    """Rewrite every match in one file that the rule `covers`. `source` names it in errors."""
    if not _worth_parsing(rule, data):
        return Rewritten(data)
    language = _language(rule, path) or "python"
    try:
        encoding = _encoding(data, language)
        text = data.decode(encoding, "surrogateescape")
    except (SyntaxError, LookupError, UnicodeError) as error:
        raise Misfit(f"{source}: {path}: {error}", "Correct its `coding` line.") from None
    root = _parse(text, language)
    matches = list({span(node): node for node in _find(root, rule.match, source)}.values())
    done = _results(rule, root, language, source)
    extra = {span(node): unmatched(node, rule.match, rule.rewrite) for node in matches}
    rewrite = Rewrite(rule.rewrite, rule.match.get("pattern"), extra)
    new = rewrite_matches(text, matches, rewrite)
    if matches and done and _find(_parse(new, language), rule.match, source):
        # The rewrite keeps what it matched, as an insertion does, so a match proves nothing.
        matches = _outside_results(rule, matches, done)
        new = rewrite_matches(text, matches, rewrite)
    alike = _alike(rule, root, language, source) if is_unprovable(rule) and not matches else []
    cut = [node for node in matches if rewrite.would_cut(node)]
    partial = tuple(zip(_lines(cut), (extra[span(node)] for node in cut), strict=True))
    if cut:
        matches = [node for node in matches if not rewrite.would_cut(node)]
        new = rewrite_matches(text, matches, rewrite)
    try:
        # Stray bytes are kept, but their encoding is unknown, so only ASCII may join them.
        errors = "strict" if matches and not rule.rewrite.isascii() else "surrogateescape"
        return Rewritten(
            new.encode(encoding, errors), _lines(matches), len(done), _lines(alike), partial
        )
    except UnicodeEncodeError:
        raise Misfit(f"{source}: {path} is not UTF-8, and cannot hold the rewrite") from None


def _encoding(data: bytes, language: str) -> str:
    if language == "python":
        import tokenize

        return tokenize.detect_encoding(io.BytesIO(data).readline)[0]
    return "utf-8-sig" if data.startswith(BOM) else "utf-8"


def _lines(nodes: list[SgNode]) -> tuple[int, ...]:
    return tuple(node.range().start.line + 1 for node in nodes)


def _alike(rule: Rule, root: SgNode, language: str, source: str) -> list[SgNode]:
    """Nodes of the pattern's kind that hold all its words."""
    pattern = rule.match.get("pattern")
    if not isinstance(pattern, str) or not (words := set(re.findall(r"(?<![$\w])\w+", pattern))):
        return []
    node = _parse(pattern.replace("$", _DOLLAR), language)
    while len(node.children()) == 1:
        node = node.children()[0]
    if node.kind() == "ERROR":
        return []
    scope = {key: value for key, value in rule.match.items() if key != "pattern"}
    nodes = _find(root, {**scope, "kind": node.kind()}, source)
    return [node for node in nodes if words.issubset(re.findall(r"\w+", node.text()))]


def _outside_results(
    rule: Rule, matches: list[SgNode], done: list[tuple[int, int]]
) -> list[SgNode]:
    """The matches that are no part of a result that is already there."""
    if rule.done is not None and len(done) >= len(matches):
        return []
    firsts, lasts = zip(*sorted(done), strict=True)
    furthest = [-1, *accumulate(lasts, max)]

    def is_in_result(start: int, end: int) -> bool:
        if rule.done is None:  # A result must hold the whole match; `done` need only overlap it.
            return end <= furthest[bisect_right(firsts, start)]
        return start < furthest[bisect_right(firsts, end - 1)]

    return [node for node in matches if not is_in_result(*span(node))]


def check_count(rule: Rule, results: Mapping[str, Rewritten], source: str) -> None:
    """Raise unless the rule matched as often as it expects, or its result is already there.

    `results` holds every file that the rule covers.
    """
    cut = [
        f"`{' '.join(code.split())[:_MOST_SHOWN]}` at {path}:{line}"
        for path, result in results.items()
        for line, code in result.partial
    ]
    if cut:
        raise Misfit(
            f"{source} would delete code that its pattern does not match: {', '.join(cut)}",
            "Capture the rest, as with `$$$REST`, or add a rule for that form before this one.",
        )
    places = [f"{path}:{line}" for path, result in results.items() for line in result.lines]
    if len(places) == rule.expected or (rule.or_more and len(places) > rule.expected):
        return
    done = sum(result.done for result in results.values())
    alike = [f"{path}:{line}" for path, result in results.items() for line in result.alike]
    enough = 1 if rule.done or is_unprovable(rule) else rule.expected
    if not places and not alike and done >= enough:
        return
    expected = "1 match" if rule.expected == 1 else f"{rule.expected} matches"
    if rule.or_more:
        expected = f"at least {expected}"
    if places:
        found = f"{len(places)}: {', '.join(places)}"
    else:
        found = f"{'none in' if results else 'no file at'} {', '.join(rule.paths)}"
    if alike and not places:
        found += f"; code like it is still at {', '.join(alike)}"
    elif done and not is_unprovable(rule):
        found += f"; its result is already in {done} other place{'' if done == 1 else 's'}"
    raise Misfit(
        f"{source} expects {expected} and found {found}",
        "Correct the rule's pattern or its `count`.",
    )


def is_unprovable(rule: Rule) -> bool:
    """Whether it leaves no result to find: it deletes, or only keeps part of the match."""
    return rule.done is None and not VARIABLE.sub("", rule.rewrite).strip()


def _worth_parsing(rule: Rule, data: bytes) -> bool:
    """Whether the file has the words of the pattern or of its result. Parsing is slow."""
    if is_unprovable(rule):
        return True
    result = rule.rewrite if rule.done is None else rule.done.get("pattern")
    return any(
        not isinstance(code, str)
        or all(word.encode() in data for word in re.findall(r"(?<![$\w])[A-Za-z_]\w+", code))
        for code in (rule.match.get("pattern"), result)
    )


def _results(rule: Rule, root: SgNode, language: str, source: str) -> list[tuple[int, int]]:
    """The places where the rule's result stands."""
    if rule.done is not None:
        return [span(node) for node in _find(root, rule.done, source)]
    scope = {"inside": rule.match["inside"]} if "inside" in rule.match else {}
    if is_unprovable(rule):
        # All that shows a deletion is that its surroundings are still there.
        around = {k: v for k, v in scope.get("inside", {}).items() if k not in ("stopBy", "field")}
        return [(0, 0)] if not around or _find(root, around, source) else []
    return _statement_runs(rule, root, language, scope) or _same_text(rule, root, scope, source)


def _statement_runs(
    rule: Rule, root: SgNode, language: str, scope: dict[str, Any]
) -> list[tuple[int, int]]:
    """Where the rewrite's statements stand in a row. A pattern is one node, so each is sought."""
    code = rule.rewrite.strip().replace("\\$", "$")
    parsed = _parse(code.replace("$", _DOLLAR), language)
    pieces = [node.text().replace(_DOLLAR, "$") for node in _without_comments(parsed.children())]
    if len(pieces) < 2 or any(node.kind() == "ERROR" for node in parsed.children()):
        pieces = [pieces[0] if len(pieces) == 1 else code]
    runs = []
    try:
        for first in _find(root, {"pattern": pieces[0], **scope}, ""):
            later = _without_comments(whole_statement(first).next_all())[: len(pieces) - 1]
            if len(later) == len(pieces) - 1 and all(map(_matches_whole, later, pieces[1:])):
                runs.append((span(first)[0], span([first, *later][-1])[1]))
    except PatchError:
        return []  # The rewrite is a fragment that is no pattern on its own.
    return runs


def _without_comments(nodes: list[SgNode]) -> list[SgNode]:
    return [node for node in nodes if node.kind() != "comment"]


def _matches_whole(statement: SgNode, pattern: str) -> bool:
    return any(span(node) == span(statement) for node in _find(statement, {"pattern": pattern}, ""))


def _same_text(
    rule: Rule, root: SgNode, scope: dict[str, Any], source: str
) -> list[tuple[int, int]]:
    """Nodes of the match's kind that read like the rewrite, such as a keyword argument."""
    pattern = rule.match.get("pattern")
    kind = rule.match.get("kind") or (isinstance(pattern, dict) and pattern.get("selector"))
    if not kind:
        return []
    tokens = re.findall(r"\$+[A-Z]\w*|\w+|\S", rule.rewrite)
    like = r"\s*".join(".*" if VARIABLE.fullmatch(token) else re.escape(token) for token in tokens)
    nodes = _find(root, {"kind": kind, **scope}, source)
    return [span(node) for node in nodes if re.fullmatch(like, node.text(), re.S)]


def _parse(text: str, language: str) -> SgNode:
    try:
        from ast_grep_py import SgRoot
    except ImportError:
        raise PatchError("rules need ast-grep-py", "Run `pip install ast-grep-py`.") from None
    # ast-grep takes only valid Unicode. Each stray byte becomes one `?`, so offsets hold.
    return SgRoot(text.encode(errors="replace").decode(), language).root()


def _find(node: SgNode, matcher: Any, source: str) -> list[SgNode]:
    try:
        return node.find_all({"rule": matcher})
    except Exception as error:  # The binding raises several types, bare Exception among them.
        cause = " ".join(str(error).partition("Stack backtrace")[0].split())
        raise PatchError(f"{source}: ast-grep refuses the rule: {cause}", _HINT) from None
