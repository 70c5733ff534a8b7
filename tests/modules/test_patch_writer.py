"""unidiff, which shares no code with portkit, reads the patches that portkit writes."""

import io
import random

import pytest
from unidiff import PatchSet

from portkit.git.trees import edit_tree
from portkit.model import Entry
from portkit.modules.patch_file import render_mail
from portkit.modules.tree_diff import diff_files
from portkit_runtime._format.mail import Mail

LINES = ["", " ", "pass", "-- ", "-- a/x", "++ b/x", "@@ -1 +1 @@", "\\ No", "é漢", "dos\r"]
PATHS = ["a.py", "b b.txt", "deep/er/c", "é.py"]


def random_lines(rng, most):
    choices = LINES + [f"line {n}" for n in range(40)]
    return [f"{rng.choice(choices)}\n" for _ in range(rng.randint(0, most))]


def edited(rng, text):
    lines = io.StringIO(text, newline="\n").readlines()
    for _ in range(rng.randint(1, 4)):
        at = rng.randint(0, len(lines))
        lines[at : at + rng.randint(0, 3)] = random_lines(rng, 3)
    text = "".join(lines) or "left\n"
    return text + "no newline" if rng.random() < 0.3 else text


def side(hunk, sign):
    """The lines of one side of a hunk, as unidiff read them."""
    lines, kept = [], False
    for line in hunk:
        if line.line_type == "\\" and kept:
            lines[-1] = lines[-1].removesuffix("\n")
        kept = line.line_type in (" ", sign)
        if kept:
            lines.append(line.value)
    return lines


def patched(file, text):
    """Apply by line numbers alone, checking both sides' numbers and the old lines."""
    old, new, done = io.StringIO(text, newline="\n").readlines(), [], 0
    for hunk in file:
        start = hunk.source_start - bool(hunk.source_length)
        new += old[done:start]
        done = start + hunk.source_length
        assert side(hunk, "-") == old[start:done]
        assert hunk.target_start - bool(hunk.target_length) == len(new)
        new += side(hunk, "+")
    return "".join(new + old[done:])


@pytest.mark.parametrize("seed", range(4))
def test_unidiff_rebuilds_the_new_files_from_our_patch(repo, seed):
    def tree(files):
        blobs = {path: repo.objects.write("blob", text.encode()) for path, text in files.items()}
        return edit_tree(repo, None, {path: Entry("100644", oid) for path, oid in blobs.items()})

    rng = random.Random(seed)
    for _ in range(50):
        old = {p: edited(rng, "".join(random_lines(rng, 60))) for p in rng.sample(PATHS, 3)}
        new = {path: edited(rng, old.get(path, "")) for path in rng.sample(PATHS, 3)}
        mail = Mail("Change\n", None, None, diff_files(repo, tree(old), tree(new)))
        rebuilt = dict(old)
        for file in PatchSet(io.StringIO(render_mail(mail).decode(), newline="\n")):
            text = patched(file, rebuilt.pop(file.source_file.removeprefix("a/"), ""))
            if file.target_file != "/dev/null":
                rebuilt[file.target_file.removeprefix("b/")] = text
        assert rebuilt == new
