"""The quick reader of manifests, against the real parser."""

import random
import sys

from portkit_runtime._plain_toml import read_plain

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MANIFEST = """\
# A module.
format = 1
summary = "Größe # 16"  # why
reference_only = true
tags = [
  "npu", # first
  'a"b',
]
links = []
reason = '''
Two
lines.'''
drop_when = \"\"\"it "lands" \"\"\"
"""
PIECES = [*"\"'[],#=\n .0\t\r\\é\x7f\x00a-", '"""', "'''", "true", "12", "format = 2\n", ""]


def test_an_ordinary_manifest_is_plain():
    assert read_plain(MANIFEST) == tomllib.loads(MANIFEST)
    assert read_plain(MANIFEST + "[[rules]]\n") is None


def test_whatever_it_reads_it_reads_as_tomllib_does():
    chance, read = random.Random(4), 0
    for _ in range(10_000):
        text = MANIFEST
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(PIECES) + text[at + chance.randint(0, 3) :]
        if (table := read_plain(text)) is not None:
            read += 1
            assert repr(table) == repr(tomllib.loads(text)), text
    assert read > 1000
