"""Make anyone's text safe to put in Markdown, so that it reads as it was written."""

from __future__ import annotations

import re

from portkit.text import plural, printable

# GitHub or GitLab turns these into mentions, references, emoji and links even after a backslash.
_LIVE = re.compile(r"@\w|[#!%&]\d|\bGH-\d|(?<!\w):[\w+-]+:|://|\bwww\.", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*~$|]|(?<![^\W_])_|_(?![^\W_])|\](?=[(:]|$)")
_BLOCK_START = re.compile(r"^(\d+(?=[.)])|(?=[-+=#>]|\[[ xX!^]))")
_ENTITY = re.compile(r"&(?=#?\w+;)")
# Line separators, and what XML forbids.
_NOT_TEXT = {point: f"\\u{point:04x}" for point in (0x2028, 0x2029, 0xFFFE, 0xFFFF)}


class Markdown(str):
    """Text that is Markdown already, which a template inserts as it is."""


def visible(text: str) -> str:
    """Return `text` with unprintable characters escaped, except tabs and newlines."""
    return printable(text.replace("\r\n", "\n")).translate(_NOT_TEXT)


def one_line(text: str) -> str:
    """Like `visible`, with tabs and newlines escaped too."""
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def escape(value: object) -> Markdown:
    """Return inline Markdown that shows `value`, escaping only what needs it."""
    if isinstance(value, Markdown):
        return value
    text = "" if value is None else one_line(str(value).strip())
    pieces = re.split(r"([ |])", text)
    escaped = "".join(_word(piece, last=n == len(pieces)) for n, piece in enumerate(pieces, 1))
    return Markdown(_BLOCK_START.sub(r"\1\\", escaped))


def code(value: object) -> Markdown:
    """Return `value` as an inline code span."""
    text = one_line(str(value))
    ticks = _more_ticks(text, 1)
    pad = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    return Markdown(f"{ticks}{pad}{text or ' '}{pad}{ticks}")


def fence(text: str, language: str = "", indent: int = 0, limit: int = 200) -> Markdown:
    """Return a code block of at most `limit` lines, indented to sit in a list item."""
    lines = visible(clip(text, limit)).split("\n")
    ticks = _more_ticks("\n".join(lines), 3)
    return Markdown("\n".join(" " * indent + line for line in [ticks + language, *lines, ticks]))


def clip(text: str, limit: int) -> str:
    """Cut the middle out of a long text, since tools put their verdict last."""
    lines = [
        line if len(line) <= 2000 else line[:2000] + " [...]"
        for line in text.rstrip("\n").split("\n")
    ]
    if len(lines) > limit:
        kept = max(limit // 2, 1)
        lines[kept:-kept] = [f"[... {plural(len(lines) - 2 * kept, 'line')} left out ...]"]
    return "\n".join(lines)


def fit(markdown: str, most_bytes: int) -> str:
    """Cut `markdown` to a size limit, before a list item or table row, and add a notice."""
    data = markdown.encode()
    if len(data) <= most_bytes:
        return markdown
    notice = "\n\n**Cut short here.** The whole report is among the job's files.\n"
    kept = data[: most_bytes - len(notice)].decode(errors="ignore")
    return kept[: max(kept.rfind("\n- "), kept.rfind("\n| "), 0) or None] + notice


def _word(word: str, *, last: bool) -> str:
    if _LIVE.search(word):
        return code(word)
    # A closing bracket is harmless before a space; at the very end, the template's text follows.
    word = _MARKUP.sub(r"\\\g<0>", word) if last else _MARKUP.sub(r"\\\g<0>", word + " ")[:-1]
    return _ENTITY.sub("&amp;", word).replace("<", "&lt;")


def _more_ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
