"""Reading git's diffs, unified diffs and context diffs, as bytes."""

from __future__ import annotations

import re
from operator import itemgetter
from typing import NamedTuple

from portkit_runtime._format.binary import read_binary
from portkit_runtime._format.context_diff import HUNK_START, read_context_hunk
from portkit_runtime._format.diff import DAMAGED, FileDiff
from portkit_runtime._format.diff_labels import Label, git_names, read_label, unquote
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.hunks import Hunk
from portkit_runtime._format.lines import split_lines

_PLUS, _MINUS, _BACKSLASH = b"+-\\"
_MOST_TRIMMED = 3
"""How many blank context lines `patch` supplies at the end of a file."""
_RANGE = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? ?@@ ?(.*)")
_HEADER = re.compile(
    rb"(index|(?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)"
    rb"|(?:dis)?similarity index) (.*)"
)
_INDEX = re.compile(rb"([0-9a-f]{4,64})\.\.([0-9a-f]{4,64})(?: (\d+))?")
_NORMAL_HUNK = re.compile(rb"[ \t]*\d+(?:,\d+)?[acd]\d+(?:,\d+)?\n")
_ED_COMMAND = re.compile(rb"\d+(?:,\d+)?[acd]\n")
_STRAY_HUNK = re.compile(rb"[ \tX]*(?:@@ -\d|\*\*\* \d+(?:,\d+)? \*{4})")
_UNAPPLIED = (b"Only in ", b"Property changes on: ")
_EMPTY_BLOBS = (
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)


class DiffSection(NamedTuple):
    """One file's part of a diff, before it is settled which file it means."""

    diff: FileDiff
    """With the names as written, leading folders and all."""
    names: tuple[str, ...]
    """The names that the file may have, the likeliest first. Empty for a rename or a copy."""
    strip: int | None
    """How many leading folders its own header suggests dropping, if it shows that."""
    converted: bool = False
    """Whether its header ends in CRLF, as when an editor has converted the patch."""
    mended: bool = False
    """Whether the end of its last hunk was missing, and has been supplied."""
    may_exist: bool = False
    """Whether a file that it seems to create may be there already, empty."""


def read_sections(data: bytes, source: str, warnings: list[str]) -> list[DiffSection]:
    """The files of a diff. Adds to `warnings` what it describes but no tool applies."""
    return _Reader(data, source).sections(warnings)


def indented_diff(source: str) -> PatchError:
    return PatchError(
        f"{source}: holds an indented diff, which `patch` applies and git passes over",
        "Remove the indentation to have it applied, or else delete those lines.",
    )


class _Reader:
    def __init__(self, data: bytes, source: str) -> None:
        self.saved = split_lines(data)
        self.lines = split_lines(data.replace(b"\r\n", b"\n")) if b"\r" in data else self.saved
        self.signs = bytes(map(itemgetter(0), self.saved))
        self.at = 0
        self.source = source
        self.mended = False

    def sections(self, warnings: list[str]) -> list[DiffSection]:
        sections = []
        in_prose = False
        while line := self._peek():
            if line.startswith(b"diff --git "):
                sections.append(self._git_file())
                in_prose = False
            elif self._at_labels() and not self._peek(3).startswith(_UNAPPLIED):
                sections.append(self._plain_file())
                in_prose = False
            else:
                in_prose = in_prose or line[0] not in b" \t\n+-@" or line.rstrip() == b"--"
                self._check_text(line, in_prose)
                if line.startswith(_UNAPPLIED):
                    text = line.decode(errors="replace").strip()
                    warnings.append(f"{self.source}: nothing is applied for the line {text!r}")
                self.at += 1
        return sections

    def _check_text(self, line: bytes, in_prose: bool) -> None:
        """Refuse a line between files that is a change, rather than a remark."""
        if line.startswith((b"diff --cc ", b"diff --combined ")):
            raise PatchError(
                f"{self.source}: holds a merge's combined diff", "Diff against one parent."
            )
        if re.match(rb"Binary files? .* (?:differ|has changed)|Cannot display: file marked", line):
            raise PatchError(
                f"{self.source}: names a binary file but lacks its content",
                "Make the patch again with `git diff --binary` or `git format-patch`.",
            )
        is_normal = _NORMAL_HUNK.match(line) and self._peek(1).lstrip().startswith((b"<", b">"))
        if is_normal or _ED_COMMAND.match(line):
            kind = "a diff in the normal format" if is_normal else "an ed script"
            raise PatchError(
                f"{self.source}: holds {kind}, which has no context",
                "Make it again with `diff -u`.",
            )
        if line.startswith((b" ", b"\t", b"X")) and _STRAY_HUNK.match(line):
            raise indented_diff(self.source)
        is_last = not self._peek(1) or (self._peek(1).startswith(b"+++") and not self._peek(2))
        cut = is_last and line.startswith((b"--- a/", b"diff -", b"Index: "))
        if cut or _STRAY_HUNK.match(line) or (line.startswith((b"@@", b"+")) and not in_prose):
            unlabelled = ", or a hunk that follows neither a hunk nor `---` and `+++` lines"
            raise self._damaged("has a line outside any hunk" + unlabelled * (line[:2] == b"@@"))

    def _peek(self, ahead: int = 0) -> bytes:
        return self.lines[self.at + ahead] if self.at + ahead < len(self.lines) else b""

    def _take(self) -> bytes:
        line = self._peek()
        if not line.endswith(b"\n"):
            raise self._damaged("lacks the newline at its end" if line else "ends early")
        self.at += 1
        return line[:-1]

    def _damaged(self, what: str, hint: str = DAMAGED) -> PatchError:
        return PatchError(
            f"{self.source}: the patch is cut off or damaged: its diff {what} "
            f"(line {self.at + 1} of the diff)",
            hint,
        )

    def _at_labels(self) -> bool:
        starts = self._peek()[:4], self._peek(1)[:4]
        return starts == (b"--- ", b"+++ ") or (
            starts == (b"*** ", b"--- ") and self._peek(2).startswith(HUNK_START)
        )

    def _git_file(self) -> DiffSection:
        names = git_names(self._take()[len(b"diff --git ") :].rstrip())
        fields: dict[bytes, bytes] = {}
        while header := _HEADER.match(self._peek()):
            fields[header[1]] = header[2].rstrip()
            self._take()
        diff = self._git_header(names[1] if names else "?", fields)
        moved = bool(fields.keys() & {b"rename to", b"copy to"})
        section = DiffSection(diff, names[1:] if names else (), int(len(set(names or ())) != 1))
        if self._peek() == b"GIT binary patch\n":
            binary, self.at = read_binary(self.lines, self.at + 1, self.source)
            diff = diff._replace(binary=binary)
        elif self._at_labels():
            # The labels name the file, as for `git apply`: people correct them and not this line.
            plain = self._plain_file(by_git=True)
            if not names or not set(plain.names) <= set(names):
                if names and not diff.old_path and not _same_tail(names[1], plain.names[0]):
                    # No file shows which is meant, and here the tools disagree.
                    raise PatchError(
                        f"{self.source}: names a new file both {names[1]!r} and {plain.names[0]!r}",
                        "Make the `diff --git` and `+++` lines agree.",
                    )
                section = section._replace(names=plain.names, strip=plain.strip)
            section = section._replace(converted=plain.converted, mended=plain.mended)
            diff = diff._replace(
                old_path=plain.diff.old_path and diff.old_path,
                new_path=plain.diff.new_path and diff.new_path,
                hunks=plain.diff.hunks,
            )
        elif not self._peek().startswith(b"Binary files ") and not _needs_no_hunks(diff):
            # An empty file needs no `index` line, unless the patch may have been cut here.
            is_empty = None in diff[:2] and b"index" not in fields
            if not (is_empty and self._peek().startswith(b"diff --git ")):
                raise self._damaged(f"has no hunks for {diff.path}")
        if not diff.path or not (moved or section.names):
            raise self._damaged("names two different files")
        if moved:
            return section._replace(diff=diff, names=(), strip=1)
        return section._replace(diff=diff)

    def _git_header(self, name: str, fields: dict[bytes, bytes]) -> FileDiff:
        verb = b"copy" if b"copy from" in fields else b"rename"
        old = new = name
        if verb + b" from" in fields and verb + b" to" in fields:
            old, new = (unquote(fields[verb + end]) for end in (b" from", b" to"))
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
        if re.fullmatch(rb"(?:100)?[0-7]{3}", mode):
            return "100755" if int(mode, 8) & 0o100 else "100644"
        if mode not in (b"", b"120000", b"160000"):
            raise self._damaged("has an unknown file mode")
        return mode.decode()

    def _plain_file(self, by_git: bool = False) -> DiffSection:
        old, new = read_label(self._take()), read_label(self._take())
        header = self.saved[self.at - 1 : self.at + 1]
        hunks = self._hunks()
        if not (old.name or new.name):
            raise self._damaged("names no file")
        # `diff -N` marks an absent file by an empty range and the date of the epoch.
        from_nothing = hunks[0].old_start == 0 and len(hunks) == 1 and not hunks[0].old
        created = not old.name or (from_nothing and not by_git)
        deleted = not new.name or (new.absent and not any(hunk.new for hunk in hunks))
        names = tuple(dict.fromkeys(filter(None, (new.name, old.name))))
        old_base, new_base = (label.name.rpartition("/")[2] for label in (old, new))
        if old_base and new_base != old_base and new_base.startswith(old_base):
            names = names[::-1]  # As in `diff file file.new`.
        return DiffSection(
            FileDiff(None if created else names[0], None if deleted else names[0], hunks=hunks),
            names,
            _suggested_strip(old, new),
            any(line.endswith(b"\r\n") for line in header[: 1 if created else 2]),
            self.mended,
            created and not old.absent,
        )

    def _hunks(self) -> tuple[Hunk, ...]:
        hunks = []
        while self._peek().startswith((b"@@", HUNK_START)):
            if self._peek().startswith(b"@@"):
                hunks.append(self._hunk())
            elif self._peek(1).startswith(b"*** ") or not hunks:
                hunks.append(self._context_hunk())
            else:
                break
        if not hunks:
            raise self._damaged("has a file with no hunks")
        ahead = 0
        while self._peek(ahead).startswith(b" "):
            ahead += 1
        if re.match(rb"-(?!-+ ?\n|-- |-$)", self._peek(ahead)):
            raise self._damaged("has a hunk longer than its header says")
        return tuple(hunks)

    def _context_hunk(self) -> Hunk:
        try:
            hunk, self.at = read_context_hunk(self.saved, self.at)
        except ValueError:
            raise self._damaged("has a hunk that differs from its header") from None
        return hunk

    def _hunk(self) -> Hunk:
        header = _RANGE.match(self._take())
        if not header:
            raise self._damaged("has a malformed hunk header")
        old, new = int(header[2] or 1), int(header[4] or 1)
        body = self._whole_body(old, new) or self._body_by_line(old, new)
        return Hunk(int(header[1]), int(header[3]), tuple(body), header[5])

    def _whole_body(self, old: int, new: int) -> list[bytes]:
        """Take a hunk's lines at once if none needs mending, as is usual; otherwise take none."""
        signs = self.signs[self.at : self.at + old + new + 1]
        size = len(signs) - len(signs.lstrip(b" +-"))
        # The last line that starts with a dash may be the start of a signature.
        for end in (size, size - 1):
            counts = end - signs.count(b"+", 0, end), end - signs.count(b"-", 0, end)
            if counts == (old, new) and signs[end : end + 1] not in (b"", b"\\"):
                self.at += end
                return self.saved[self.at - end : self.at]
        return []

    def _body_by_line(self, old: int, new: int) -> list[bytes]:
        body: list[bytes] = []
        lines, last = self.saved, len(self.saved) - 1
        while old or new:
            if self.at < last or self._peek().endswith(b"\n"):
                line = lines[self.at]
            else:
                line = self._lost_line(body, old, new)
            self.at += 1
            if line[0] not in b" +-":
                # Editors strip the space from a context line that is blank or starts with a tab.
                if line[0] not in b"\t\n" and line != b"\r\n":
                    raise self._damaged("has a hunk that differs from its header")
                line = b" " + line
            old -= line[0] != _PLUS
            new -= line[0] != _MINUS
            if old < 0 or new < 0:
                raise self._damaged("has a hunk that differs from its header")
            if self.at <= last and lines[self.at][0] == _BACKSLASH:
                line = line[:-1]
                if lines[self.at].endswith(b"\r\n"):
                    line = line.removesuffix(b"\r")
                self.at += 1
            body.append(line)
        return body

    def _lost_line(self, body: list[bytes], old: int, new: int) -> bytes:
        """The hunk's next line as it was before an editor trimmed the end of the file."""
        line = self._peek()
        if line.startswith(b"+") and (old, new) != (0, 1):
            raise self._damaged("ends early")
        if not line and not (old == new <= _MOST_TRIMMED and any(n[0] in b"+-" for n in body)):
            raise self._damaged("ends early")
        self.mended = True
        above = body[-1] if body else self.saved[self.at - 1]
        return line.removesuffix(b"\r") + b"\r\n" if above.endswith(b"\r\n") else line + b"\n"


def _same_tail(first: str, second: str) -> bool:
    """Whether two names are one path, but for a prefix."""
    return bool({first, first.partition("/")[2]} & {second, second.partition("/")[2]})


def _suggested_strip(old: Label, new: Label) -> int | None:
    """0 if the sides have no prefixes, 1 if they have, and None if the labels do not show it."""
    names = [label.name for label in (old, new) if label.name]
    tops = {name.partition("/")[0] for name in names}
    if not all("/" in name for name in names):
        return 0
    if len(tops) > 1 or tops <= {"a", "b", "."}:
        return 1
    return 0 if len(names) > 1 else None


def _needs_no_hunks(diff: FileDiff) -> bool:
    if diff.new_path is None and diff.old_id:
        return True  # `git diff -D` gives only the id of what it deletes.
    if diff.old_id != diff.new_id:
        ids = [oid for oid in (diff.old_id, diff.new_id) if oid]
        return all(any(empty.startswith(oid) for empty in _EMPTY_BLOBS) for oid in ids)
    moved = bool(diff.old_path and diff.new_path) and diff.old_path != diff.new_path
    return moved or bool(diff.old_mode and diff.new_mode and diff.old_mode != diff.new_mode)
