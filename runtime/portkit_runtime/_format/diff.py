"""Reading git's diffs and plain unified diffs, as bytes."""

from __future__ import annotations

import re
from typing import NamedTuple

from portkit_runtime._format.binary import Binary, read_binary
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.files import check_path
from portkit_runtime._format.hunks import Hunk
from portkit_runtime._format.lines import split_lines

DAMAGED = "Restore the whole file, or make the patch again."
NO_FILE = b"/dev/null"
_PLUS, _MINUS, _BACKSLASH = b"+-\\"
_RANGE = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@ ?(.*)")
_HEADER = re.compile(
    rb"(index|(?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)"
    rb"|(?:dis)?similarity index) (.*)"
)
_INDEX = re.compile(rb"([0-9a-f]{4,64})\.\.([0-9a-f]{4,64})(?: (\d+))?")
_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_ESCAPES = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
_EMPTY_BLOBS = (
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)


class FileDiff(NamedTuple):
    """One file's change. A path is None where the file is absent; other unknowns are ""."""

    old_path: str | None
    new_path: str | None
    old_mode: str = ""
    new_mode: str = ""
    old_id: str = ""
    """The blob's id, perhaps abbreviated."""
    new_id: str = ""
    hunks: tuple[Hunk, ...] = ()
    binary: Binary | None = None
    copy: bool = False

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    @property
    def paths(self) -> list[str]:
        return [path for path in dict.fromkeys((self.old_path, self.new_path)) if path]


def parse_diff(data: bytes, source: str, strip: int | None = None) -> list[FileDiff]:
    """The files of a diff. `strip` is patch's `-p` for plain diffs, guessed if None."""
    return _Reader(data, source, strip).files()


class _Reader:
    def __init__(self, data: bytes, source: str, strip: int | None) -> None:
        self.lines = split_lines(data)
        self.at = 0
        self.source = source
        self.strip = _guess_strip(data) if strip is None else strip

    def files(self) -> list[FileDiff]:
        files = []
        while line := self._peek():
            if line.startswith(b"diff --git "):
                files.append(self._git_file())
            elif line.startswith(b"--- ") and self._peek(1).startswith(b"+++ "):
                files.append(self._plain_file())
            elif line.startswith((b"diff --cc ", b"diff --combined ")):
                raise PatchError(
                    f"{self.source}: holds a merge's combined diff", "Diff against one parent."
                )
            elif line.startswith(b"Binary files "):
                raise PatchError(
                    f"{self.source}: names a binary file but lacks its content",
                    "Make the patch again with `git diff --binary` or `git format-patch`.",
                )
            elif line.startswith((b"@@", b"+", b"--- ")):
                raise self._damaged("has a line outside any hunk")
            else:
                self.at += 1
        for diff in files:
            for path in diff.paths:
                check_path(path, self.source)
        return files

    def _peek(self, ahead: int = 0) -> bytes:
        return self.lines[self.at + ahead] if self.at + ahead < len(self.lines) else b""

    def _take(self) -> bytes:
        line = self._peek()
        if not line.endswith(b"\n"):
            raise self._damaged("lacks the newline at its end" if line else "ends early")
        self.at += 1
        return line[:-1]

    def _damaged(self, what: str) -> PatchError:
        return PatchError(
            f"{self.source}: the patch is cut off or damaged: its diff {what} "
            f"(line {self.at + 1} of the diff)",
            DAMAGED,
        )

    def _git_file(self) -> FileDiff:
        names = self._take()[len(b"diff --git ") :]
        fields: dict[bytes, bytes] = {}
        while header := _HEADER.match(self._peek()):
            fields[header[1]] = header[2]
            self._take()
        diff = self._git_header(names, fields)
        if self._peek() == b"GIT binary patch\n":
            binary, self.at = read_binary(self.lines, self.at + 1, self.source)
            return diff._replace(binary=binary)
        if self._peek().startswith(b"--- "):
            old, new = (_label(self._take()) for _ in range(2))
            for label, path in ((old, diff.old_path), (new, diff.new_path)):
                if label != NO_FILE and not (path and self._path(label, 0).endswith(path)):
                    raise self._damaged("names two different files")
            return diff._replace(
                old_path=None if old == NO_FILE else diff.old_path,
                new_path=None if new == NO_FILE else diff.new_path,
                hunks=self._hunks(),
            )
        if not self._peek().startswith(b"Binary files ") and not _needs_no_hunks(diff):
            raise self._damaged(f"has no hunks for {diff.path}")
        return diff

    def _git_header(self, names: bytes, fields: dict[bytes, bytes]) -> FileDiff:
        verb = b"copy" if b"copy from" in fields else b"rename"
        if verb + b" from" in fields and verb + b" to" in fields:
            old, new = (self._path(_unquote(fields[verb + end]), 0) for end in (b" from", b" to"))
        else:
            old = new = self._same_path(names)
        index = _INDEX.fullmatch(fields.get(b"index", b""))
        old_id, new_id, mode = index.groups(b"") if index else (b"", b"", b"")
        return FileDiff(
            None if b"new file mode" in fields else old,
            None if b"deleted file mode" in fields else new,
            self._mode(fields.get(b"old mode") or fields.get(b"deleted file mode") or mode),
            self._mode(fields.get(b"new mode") or fields.get(b"new file mode") or mode),
            old_id.decode() if old_id.strip(b"0") else "",
            new_id.decode() if new_id.strip(b"0") else "",
            copy=verb == b"copy",
        )

    def _mode(self, mode: bytes) -> str:
        if re.fullmatch(rb"100[0-7]{3}", mode):
            return "100755" if int(mode, 8) & 0o100 else "100644"
        if mode not in (b"", b"120000", b"160000"):
            raise self._damaged("has an unknown file mode")
        return mode.decode()

    def _same_path(self, names: bytes) -> str:
        """The path of a `diff --git` line, split in the middle since names may hold spaces."""
        middle = len(names) // 2
        old, new = _unquote(names[:middle]), _unquote(names[middle + 1 :])
        if old == new:
            return self._path(old, 0)
        if old.partition(b"/")[2] != new.partition(b"/")[2] or b"/" not in old:
            raise self._damaged("names two different files")
        return self._path(new, 1)

    def _path(self, label: bytes, strip: int) -> str:
        path = label.decode(errors="surrogateescape")
        if path.startswith(("/", "../")):
            check_path(path, self.source)
        return path.split("/", strip)[-1].removeprefix("./")

    def _plain_file(self) -> FileDiff:
        lines = self._take(), self._take()
        hunks = self._hunks()
        old, new = (
            None if _label(line) == NO_FILE else self._path(_label(line), self.strip)
            for line in lines
        )
        if not (old or new):
            raise self._damaged("names no file")
        for side in filter(None, (old, new)):
            check_path(side, self.source)
        # `diff -N` marks an absent file by an empty range and the date of the epoch.
        absent = [bool(re.search(rb"\t(1970-01-01|1969-12-31) ", line)) for line in lines]
        path = old if old and new and new.startswith(old) else new or old
        created = old is None or (hunks[0].old_start == 0 and len(hunks) == 1 and not hunks[0].old)
        deleted = new is None or (absent[1] and not hunks[0].new)
        return FileDiff(None if created else path, None if deleted else path, hunks=hunks)

    def _hunks(self) -> tuple[Hunk, ...]:
        hunks = []
        while self._peek().startswith(b"@@"):
            hunks.append(self._hunk())
        if not hunks:
            raise self._damaged("has a file with no hunks")
        following = self._peek()
        if following.startswith(b"-") and not re.match(rb"---? ?\n|--- ", following):
            raise self._damaged("has a hunk longer than its header says")
        return tuple(hunks)

    def _hunk(self) -> Hunk:
        header = _RANGE.match(self._take())
        if not header:
            raise self._damaged("has a malformed hunk header")
        old, new = int(header[2] or 1), int(header[4] or 1)
        body: list[bytes] = []
        lines, last = self.lines, len(self.lines) - 1
        while old or new:
            if self.at < last:  # Only the last line can lack its newline, and `_take` is slower.
                line = lines[self.at]
                self.at += 1
            else:
                line = self._take() + b"\n"
            if line == b"\n":  # Editors strip the lone space of a blank context line.
                line = b" \n"
            old -= line[0] != _PLUS
            new -= line[0] != _MINUS
            if line[0] not in b" +-" or old < 0 or new < 0:
                raise self._damaged("has a hunk that differs from its header")
            if self.at <= last and lines[self.at][0] == _BACKSLASH:
                line = line[:-1]
                self.at += 1
            body.append(line)
        return Hunk(int(header[1]), int(header[3]), tuple(body), header[5])


def _needs_no_hunks(diff: FileDiff) -> bool:
    if diff.old_id != diff.new_id:
        ids = [oid for oid in (diff.old_id, diff.new_id) if oid]
        return all(any(empty.startswith(oid) for empty in _EMPTY_BLOBS) for oid in ids)
    moved = bool(diff.old_path and diff.new_path) and diff.old_path != diff.new_path
    return moved or bool(diff.old_mode and diff.new_mode and diff.old_mode != diff.new_mode)


def _guess_strip(data: bytes) -> int:
    """0 if both sides start with the same folder, and so have no prefixes; else 1."""
    return 0 if re.search(rb"(?m)^--- (?![ab]/)([^/\n]+/).*\n\+\+\+ \1", data) else 1


def _label(line: bytes) -> bytes:
    quoted = re.match(_QUOTED, line[4:])
    return _unquote(quoted[0]) if quoted else line[4:].partition(b"\t")[0].removesuffix(b"\r")


def _unquote(name: bytes) -> bytes:
    def unescape(match: re.Match[bytes]) -> bytes:
        code = match[1]
        return bytes([int(code, 8) if len(code) == 3 else _ESCAPES.get(code[0], code[0])])

    if not re.fullmatch(_QUOTED, name):
        return name
    return re.sub(rb"\\([0-3][0-7]{2}|.)", unescape, name[1:-1])
