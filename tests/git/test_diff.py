"""Hunks read from git's diffs, whatever the files hold."""

from io import BytesIO

from hypothesis import given, settings
from hypothesis import strategies as st

from portkit.git.diff import diff_blobs

AWKWARD = [b"\n", b"\r", b"\x0c", b"\0", b"\xff", b"\xe2\x80\xa8", b"-- a/0\n", b"++ b/1\n"]
AWKWARD += [b"@@ -1 +1 @@\n", b"diff --git a/0 b/0\n", b"\\ No newline at end of file\n", b"x\n"]
FILES = st.lists(st.sampled_from(AWKWARD), max_size=10).map(b"".join)


@settings(max_examples=40)
@given(st.lists(st.tuples(FILES, FILES), min_size=1, max_size=12))
def test_the_hunks_turn_each_old_file_into_the_new(repo, files):
    pairs = [tuple(repo.objects.write("blob", data) for data in pair) for pair in files]

    for (old, new), hunks in zip(files, diff_blobs(repo, pairs), strict=True):
        lines, wanted = BytesIO(old).readlines(), BytesIO(new).readlines()
        for start, end, new_start, new_end in reversed(hunks):
            lines[start:end] = wanted[new_start:new_end]
        assert lines == wanted
