"""The white space of a commit message that a mail cannot hold, as a short header.

The header is a JSON object. `"3-9": "\\r\\n"` gives the end of those lines of the mail's message,
and `"1": ["..."]` a whole line that differs elsewhere, such as a subject that was wrapped.
"""

from __future__ import annotations

import re
from itertools import groupby


def describe_spacing(exact: str, plain: str) -> str:
    """The header's value that turns `plain` into `exact`, which differs only in white space."""
    import json

    lines = plain.split("\n")[:-1]
    forms: list[str | list[str]] = []
    at = 0
    for number, line in enumerate(lines, 1):
        end = _end_of(line, exact, at)
        end = len(exact) if number == len(lines) else exact.index("\n", end) + 1
        text, at = exact[at:end], end
        forms.append(text[len(line) :] if text.startswith(line) else [text])
    found = {}
    for form, run in groupby(enumerate(forms, 1), key=lambda pair: pair[1]):
        first, *others = (number for number, _ in run)
        if form != "\n":
            found[f"{first}-{others[-1]}" if others else str(first)] = form
    return json.dumps(found)


def _end_of(line: str, exact: str, at: int) -> int:
    """Where the line's last letter ends in `exact`, which spells it from `at` on."""
    if exact.startswith(line, at):
        return at + len(line)
    for letter in "".join(line.split()):
        at = exact.index(letter, at) + 1
    return at


def restore_spacing(plain: str, header: str) -> str:
    """The message that `describe_spacing` described. Raises `ValueError` if that is damaged."""
    import json

    lines = plain.split("\n")[:-1]
    exact = [f"{line}\n" for line in lines]
    try:
        for span, form in json.loads(header).items():
            numbers = [int(number) for number in re.findall("[1-9][0-9]*", span)]
            for index in range(numbers[0] - 1, min(numbers[-1], len(lines))):
                exact[index] = lines[index] + form if isinstance(form, str) else "".join(form)
    except (AttributeError, IndexError, TypeError, RecursionError) as error:
        raise ValueError(header) from error
    return "".join(exact)
