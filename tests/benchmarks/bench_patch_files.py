"""Compare portkit with GNU patch on the patch files that a repository keeps.

    PORTKIT_CLONES=DIR python -m tests.benchmarks.bench_patch_files [CLONE [REF [FOLDER]]]

The projects that the patches are for are not needed. Each old file is rebuilt from the hunks, with
numbered filler lines between them, by a reader that shares no code with portkit's. Portkit is not
told the strip level.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from portkit_runtime._format.errors import Misfit, PatchError
from portkit_runtime._format.mail import split_patch
from portkit_runtime._format.source_change import apply_diffs

SPACK = ("spack-packages", "1e8cf059e35d55c4fe1142fed41785bedf6c7246", ".")
UNIFIED = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? ?@@")
CONTEXT = re.compile(rb"\*\*\* (\d+)(?:,\d+)? \*{4}")


def patch_files(clone, ref, folder):
    def git(*args, **options):
        return subprocess.run(["git", "-C", clone, *args], capture_output=True, **options).stdout

    rows = git("ls-tree", "-rz", ref, folder, check=True).decode().split("\0")
    for row in rows:
        if row.startswith("100") and row.endswith((".patch", ".diff")):
            yield row.partition("\t")[2], git("cat-file", "blob", row.split()[2])


def label(line):
    return os.fsdecode(re.split(rb"\t|  | \d{4}-| \w{3} \w{3} ", line[4:].strip())[0].strip(b'"'))


def unified_old_lines(lines, at, old, new):
    found = []
    while (old > 0 or new > 0) and at < len(lines):
        line = lines[at] if lines[at][:1] in b" +-" else b" " + lines[at]
        at += 1
        if at < len(lines) and lines[at].startswith(b"\\"):
            line, at = line.removesuffix(b"\n"), at + 1
        elif not line.endswith(b"\n"):
            line += b"\n"
        old, new = old - (line[:1] != b"+"), new - (line[:1] != b"-")
        found += [line[1:]] if line[:1] != b"+" else []
    return found + [b"\n"] * min(old, 3), at


def context_old_lines(lines, at):
    sides = [[]]
    while at < len(lines) and re.match(rb"[ !+-][ \t]|\n|--- \d.* ----", lines[at]):
        if lines[at].startswith(b"---"):
            sides.append([])
        elif lines[at][:1] != b"+":
            sides[-1].append(lines[at][2:] or b"\n")
        at += 1
    return sides[0] or sides[-1], at


def old_files(data):
    """The files that a patch expects, by the name that it gives them."""
    lines = re.findall(rb".*\n|.+", data)
    files, seen, known, converted, at = {}, set(), {}, False, 0
    while at < len(lines):
        line, at = lines[at], at + 1
        following = lines[at] if at < len(lines) else b""
        pair = line[:4], following[:4]
        if pair in ((b"--- ", b"+++ "), (b"*** ", b"--- ")) and not CONTEXT.match(line):
            old, new = label(line), label(following)
            name = old if new == "/dev/null" or new.startswith(old) else new
            converted, known = following.endswith(b"\r\n"), {}
            if name not in seen:  # A second diff of a file starts from the first one's result.
                files[name] = known
            seen.add(name)
            continue
        if found := UNIFIED.match(line):
            old, at = unified_old_lines(lines, at, int(found[2] or 1), int(found[3] or 1))
        elif found := CONTEXT.match(line):
            old, at = context_old_lines(lines, at)
        else:
            continue
        start = int(found[1])
        for number, text in enumerate(old if start else [], start):
            known[number] = text.replace(b"\r\n", b"\n") if converted else text
        if start and not old:
            known.setdefault(start, b"filler %d\n" % start)
    return {
        name: b"".join(known.get(n, b"filler %d\n" % n) for n in range(1, max(known) + 1))
        for name, known in files.items()
        if known
    }


def gnu_result(data, tree, level):
    """The files after `patch`, or None unless it applies every hunk without fuzz."""
    with tempfile.TemporaryDirectory() as folder:
        for path, content in tree.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(content)
        command = ["patch", f"-p{level}", "--force", "--fuzz=0", "--no-backup-if-mismatch"]
        if subprocess.run(command, input=data, cwd=folder, capture_output=True).returncode:
            return None
        paths = [path for path in Path(folder).rglob("*") if path.is_file() or path.is_symlink()]
        return {str(path.relative_to(folder)): content_at(path) for path in paths}


def content_at(path):
    return os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()


def compare(data):
    """The verdict on one patch file, and portkit's reason if it gives no result."""
    files = old_files(data)
    level = int(all("/" in name for name in files))
    tree = {os.path.normpath(re.split("/+", n, maxsplit=level)[-1]): c for n, c in files.items()}
    if any(path.startswith(("/", "..")) for path in tree):
        return "patch fails", ""
    expected = gnu_result(data, tree, level)
    if expected is None:
        return "patch fails", ""
    try:
        for _, mail in split_patch(data, "", read=dict(tree).get):
            tree.update(apply_diffs(mail.files, tree.get))
    except PatchError as error:
        return "conflict" if isinstance(error, Misfit) else "refused", error.message
    result = {path: content for path, content in tree.items() if content is not None}
    return "same" if result == expected else "DIFFERENT", ""


def main(clone, ref="HEAD", folder="."):
    counts = Counter()
    for name, data in patch_files(Path(os.environ["PORTKIT_CLONES"], clone), ref, folder):
        verdict, reason = compare(data)
        counts[verdict] += 1
        if verdict not in ("same", "patch fails"):
            print(verdict, name, reason)
    applied = counts.total() - counts["patch fails"]
    print(f"{dict(counts)}: {counts['same']} of {applied} ({counts['same'] / applied:.1%})")
    return bool(counts["DIFFERENT"]) or counts["same"] < 0.98 * applied


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:] or SPACK))
