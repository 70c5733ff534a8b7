"""Compile sources as `compileall` would, writing nothing.

This file also runs as a script under the target's interpreter, so it keeps to Python 3.6 and
imports nothing of portkit.
"""

import ast
import json
import sys
import warnings


def first_error(source: "bytes | ast.Module") -> "tuple[int, str] | None":
    """The line and text of what stops `source` from compiling."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, "<source>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error.lineno or 1, f"{type(error).__name__}: {error.msg}"
    except (ValueError, RecursionError, MemoryError, OverflowError) as error:
        return 1, f"{type(error).__name__}: {error}"
    return None


if __name__ == "__main__":
    with open(sys.argv[1], encoding="ascii") as request:
        errors = [first_error(text.encode("latin-1")) for text in json.load(request)]
    with open(sys.argv[2], "w", encoding="ascii") as answer:
        json.dump(errors, answer)
