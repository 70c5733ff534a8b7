"""Run the configured formatter, and keep only what it does to the lines that a port adds."""

from __future__ import annotations

import ast
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate

from portkit.cleanup.file_versions import FileText, FileVersion
from portkit.diff.align import Difference
from portkit.errors import PortkitError
from portkit.git.commits import write_commit
from portkit.git.diff import diff_blobs
from portkit.git.process import user_environment
from portkit.git.repo import Repo
from portkit.git.scratch import scratch_checkout
from portkit.process import FILES, CommandResult, fill_in, run_command, show_command
from portkit.python.parse import parse, same_program
from portkit_runtime._format.lines import split_lines

_TIME_LIMIT = 600
_FILES_AT_ONCE = 500
_LAYOUT = b" \t\r\n'\",;()\\"


def format_texts(
    repo: Repo, tree: str, texts: Sequence[FileText], command: str | list[str]
) -> Iterator[tuple[FileVersion, bytes | str]]:
    """Yield each changed text's new content, or why it was left. Settings come from `tree`."""
    if not texts:
        return
    with scratch_checkout(repo, write_commit(repo, tree)) as folder:
        formatter = _Formatter(folder, command)
        formatter.load([(text.version.path, text.data) for text in texts])
        changed = [t for t in texts if formatter.done[t.version.path, t.data] != t.data]
        formatter.load([(text.version.path, text.upstream) for text in changed if text.upstream])
    for text in changed:
        formatted = formatter.done[text.version.path, text.data]
        upstream = formatter.done.get((text.version.path, text.upstream), b"")
        # Where upstream's file is already in shape, every change is the port's doing.
        if isinstance(formatted, bytes) and upstream != text.upstream:
            formatted = _added_lines_only(repo, text, formatted)
        if formatted != text.data:
            yield text.version, formatted


class _Formatter:
    """Runs the command in a checkout. `done` has each file's new content, or why it failed."""

    def __init__(self, folder: str, command: str | list[str]) -> None:
        self._folder = folder
        self._shown = show_command(command)
        if FILES not in command:
            command = (
                f"{command.rstrip()} {FILES}" if isinstance(command, str) else [*command, FILES]
            )
        self._command = command
        self.done: dict[tuple[str, bytes], bytes | str] = {}

    def load(self, files: list[tuple[str, bytes]]) -> None:
        """Format these paths and contents into `done`, taking one version of every path per run."""
        rounds: dict[int, dict[str, bytes]] = defaultdict(dict)
        seen: dict[str, int] = defaultdict(int)
        for path, data in dict.fromkeys(files):
            rounds[seen[path]][path] = data
            seen[path] += 1
        for batch in rounds.values():
            self._format(batch)

    def _format(self, files: Mapping[str, bytes]) -> None:
        failure = None
        if len(files) <= _FILES_AT_ONCE and not (failure := self._attempt(files)):
            return
        if len(files) == 1 and failure:
            self.done.update(dict.fromkeys(files.items(), failure))
            return
        items = list(files.items())
        self._format(dict(items[: len(items) // 2]))
        self._format(dict(items[len(items) // 2 :]))

    def _attempt(self, files: Mapping[str, bytes]) -> str | None:
        """Format `files` in place, or say why not."""
        if not all(self._place(path, data) for path, data in files.items()):
            return "a later commit puts something else in its folder's place"
        outcome = self._run(files)
        if outcome.result != "passed":
            outcome = self._run(files)  # pre-commit exits 1 whenever it has changed a file.
        if outcome.result != "passed":
            return f"the formatter {outcome.reason}"
        for path, data in files.items():
            with open(os.path.join(self._folder, path), "rb") as file:
                formatted = file.read()
            broken = path.endswith(".py") and not parse(formatted) and parse(data)
            self.done[path, data] = "the formatter's output does not parse" if broken else formatted
        return None

    def _place(self, path: str, data: bytes) -> bool:
        full = os.path.join(self._folder, path)
        if os.path.realpath(parent := os.path.dirname(full)) != parent or path == ".git":
            return False
        try:
            os.makedirs(parent, exist_ok=True)
            with suppress(FileNotFoundError):
                os.remove(full)
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            return False
        with open(full, "wb") as file:
            file.write(data)
        return True

    def _run(self, paths: Mapping[str, bytes]) -> CommandResult:
        arguments = fill_in(self._command, paths)
        outcome = run_command(arguments, self._folder, _TIME_LIMIT, env=user_environment())
        if outcome.result == "unavailable" or outcome.exit_code is None:
            raise PortkitError(
                f"the formatter `{self._shown}` could not run: {outcome.reason}",
                "Install it or change the `formatter` setting, then run this again.",
            )
        return outcome


def _added_lines_only(repo: Repo, text: FileText, formatted: bytes) -> bytes | str:
    old, new = split_lines(text.data), split_lines(formatted)
    [hunks] = diff_blobs(repo, [(text.version.oid, repo.objects.write("blob", formatted))])
    pieces = [piece for hunk in hunks for piece in _split(hunk, old, new)]
    for before, after in reversed(pieces):
        if not text.added.isdisjoint(before or (before.start - 1, before.start)):
            old[before.start : before.stop] = new[after.start : after.stop]
    if _loses_nothing(text, part := b"".join(old), formatted):
        return part
    return "its changes could not be kept apart from upstream's lines"


def _split(hunk: Difference, old: list[bytes], new: list[bytes]) -> Iterator[tuple[range, range]]:
    """Cut a hunk wherever both sides have got equally far, layout aside."""
    before, after = range(hunk.start, hunk.end), range(hunk.new_start, hunk.new_end)
    old_ends, new_ends = (
        list(accumulate(len(lines[index].translate(None, _LAYOUT)) for index in indices))
        for lines, indices in ((old, before), (new, after))
    )
    if old_ends[-1:] == new_ends[-1:]:
        old_cuts, new_cuts = (
            {
                end: index + 1
                for index, end in zip(indices, ends, strict=True)
                if lines[index].strip()
            }
            for lines, indices, ends in ((old, before, old_ends), (new, after, new_ends))
        )
        cuts = [(cut, new_cuts[end]) for end, cut in old_cuts.items() if end in new_cuts]
    elif len(before) == len(after):
        cuts = list(zip(before[1:], after[1:], strict=True))
    else:
        cuts = []
    start = before.start, after.start
    for cut in [*cuts, (before.stop, after.stop)]:
        yield range(start[0], cut[0]), range(start[1], cut[1])
        start = cut


def _loses_nothing(text: FileText, part: bytes, formatted: bytes) -> bool:
    """Whether taking only part of the formatter's work lost nothing, as half of a move would."""
    if part in (text.data, formatted):
        return True
    same = same_program(text.data, formatted) if text.version.path.endswith(".py") else None
    if same is None:
        sizes = [len(b"".join(data.split())) for data in (part, text.data, formatted)]
        return sizes[0] in sizes[1:] or len(split_lines(part)) == len(split_lines(text.data))
    return bool(same_program(text.data, part)) if same else _shape(part) == _shape(text.data)


def _shape(source: bytes) -> list[type] | None:
    tree = parse(source)
    return [type(node) for node in ast.walk(tree)] if tree else None
