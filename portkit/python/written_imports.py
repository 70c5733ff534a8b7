"""A file's imports, found by pattern. The answer errs to more, as strings are searched too."""

from __future__ import annotations

import re

from portkit.text import to_text

WrittenImport = tuple[str, tuple[str, ...]]
"""A module as written, and the words that may be names imported from it."""

# A comment is matched so that it is passed over: an `import (` in one would hide the lines below.
_IMPORT = re.compile(
    r"from(?:[ \t]|\\\r?\n)*([\w.]+)(?:[ \t]|\\\r?\n)*import\b"
    r"([ \t]*\((?:#.*\n|[\w\s,\\])*|(?:\\\r?\n|[^\n;#])*)"
    r"|import(?:(?:_module|__)\(\s*[\"']([\w.]+)[\"']|(?=[ \t\\])((?:\\\r?\n|[^\n;#])*))"
    r"|#.*"
)
_DOTTED = re.compile(r"\w[\w.]*|\*")


def written_imports(source: bytes) -> list[WrittenImport]:
    """What `import` statements name, and what `import_module` or `__import__` is plainly given."""
    found: list[WrittenImport] = []
    for module, names, quoted, modules in _IMPORT.findall(to_text(source)):
        if module:
            found.append((module, tuple(_DOTTED.findall(names))))
        elif quoted or modules:
            found += [(word, ()) for word in _DOTTED.findall(quoted or modules)]
    return list(dict.fromkeys(found))
