"""On files full of look-alike blocks, an extracted patch gives the merge or stops.

Git's merge of lines can itself take one block for its twin. Where the two differ, the judge is
git's merge of the list of blocks, and of each block's body on its own.

PLACEMENT_CASES sets how many cases each style gets.
"""

import os
import random
import subprocess
from collections import Counter

import pytest

from portkit.modules.make_hunks import make_hunks
from portkit.modules.patch_file import render_mail
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.errors import Misfit
from portkit_runtime._format.lines import split_lines
from portkit_runtime._format.mail import Mail, parse_patch
from portkit_runtime._format.source_change import apply_diff

CASES = int(os.environ.get("PLACEMENT_CASES", "100"))
STYLES = {
    "functions": ("", "def {name}(x):\n{body}    return x\n\n\n", "    x = {}(x)\n"),
    "methods": ("class K:\n", "    def {name}(x):\n{body}        return x\n\n", "        {}(x)\n"),
    "calls": ("OPS = []\n", 'register(\n{body}    name="{name}",\n)\n', "    {}=1,\n"),
    "c": ("#include <a.h>\n", "int {name}(void)\n{{\n{body}}}\n\n", "\t{}();\n"),
}
STEPS = ["check", "cast", "pad", "run", "unpad", "norm", "log", "sync", "free"]


def text(style, blocks):
    top, block, step = STYLES[style]
    parts = (block.format(name=name, body="".join(map(step.format, body))) for name, body in blocks)
    return (top + "".join(parts) + "END = 1\n").encode()


def edit(chance, blocks, fresh):
    """Change, add or remove one line or one block. New lines are often another block's."""
    blocks = [(name, list(body)) for name, body in blocks]
    at = chance.randrange(len(blocks))
    body = blocks[at][1]
    line, word = chance.randrange(len(body)), chance.choice(["tuned", "fast", *STEPS[:2]])
    kind = chance.randrange(8)
    if kind < 3:
        body[line] = word
    elif kind == 3:
        body.insert(line, word)
    elif kind == 4:
        del body[line]
    elif kind == 5 and len(blocks) > 1:
        del blocks[at]
    else:
        blocks.insert(chance.randint(0, len(blocks)), (fresh, list(body)))
    return blocks


def versions(chance, style):
    """The base, the vendor's file, and upstream's, which has sometimes taken the change."""
    body = STEPS[: chance.randint(6, len(STEPS))]
    base = [(f"op{number}", body) for number in range(chance.randint(2, 6))]
    for number in range(chance.randint(0, 2)):
        base = edit(chance, base, f"old{number}")
    vendor = base
    for number in range(chance.randint(1, 2)):
        vendor = edit(chance, vendor, f"vendor{number}")
    has_taken = chance.random() < 0.25
    upstream = vendor if has_taken else base
    for number in range(chance.randint(1, 2)):
        upstream = edit(chance, upstream, f"new{number}")
    return [base, vendor, upstream], has_taken


def merged(folder, base, vendor, upstream):
    for name, data in (("upstream", upstream), ("base", base), ("vendor", vendor)):
        (folder / name).write_bytes(data)
    command = ["git", "merge-file", "-p", "upstream", "base", "vendor"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    return None if done.returncode else done.stdout


def merged_by_block(folder, style, versions):
    def merge_words(sides):
        words = merged(folder, *("".join(f"{word}\n" for word in side).encode() for side in sides))
        return None if words is None else words.decode().split()

    bodies = [dict(blocks) for blocks in versions]
    blocks = [
        (name, merge_words(side.get(name, []) for side in bodies))
        for name in merge_words(bodies) or ()
    ]
    return None if any(body is None for _, body in blocks) else text(style, blocks)


def applied(base, vendor, upstream):
    hunks = make_hunks(split_lines(base), split_lines(vendor))
    diff = FileDiff("a", "a", "100644", "100644", "1" * 40, "2" * 40, hunks)
    (mail,) = parse_patch(render_mail(Mail("Tune\n", None, None, [diff])), "x")
    try:
        return apply_diff(mail.files[0], upstream)
    except Misfit:
        return None


@pytest.mark.parametrize("style", STYLES)
def test_a_patch_with_no_base_gives_the_merge_or_stops(tmp_path, style):
    tally, wrong = Counter(), []
    for seed in range(CASES):
        blocks, has_taken = versions(random.Random(f"{style} {seed}"), style)
        files = [text(style, version) for version in blocks]
        if files[0] == files[1] or (result := applied(*files)) is None:
            tally["stopped"] += 1
        elif result == merged(tmp_path, *files):
            tally["as git"] += 1
        elif has_taken and result == files[2]:
            tally["upstream, which edited it further"] += 1
        elif result == merged_by_block(tmp_path, style, blocks):
            tally["as git by block"] += 1
        else:
            wrong.append(seed)
    print(style, dict(tally))
    assert wrong == []
    assert tally["as git"] > CASES / 4
