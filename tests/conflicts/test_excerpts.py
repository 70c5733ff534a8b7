from portkit.conflicts.excerpts import conflict_sides
from portkit.model import ConflictFile, Entry
from tests.support import numbered


def test_edits_that_only_git_sees_meet_are_shown_where_they_come_nearest(repo):
    upstream = numbered(40, line2="far = 1", line30="up = 1")
    texts = numbered(40), upstream, numbered(40, line32="vendor = 1")
    entries = (Entry("100644", repo.objects.write("blob", text.encode())) for text in texts)

    (place,) = conflict_sides(repo, [ConflictFile("a.py", *entries)])

    assert [place.ours.lines[n] for n in place.ours.marked] == ["up = 1"]
    assert [place.theirs.lines[n] for n in place.theirs.marked] == ["vendor = 1"]
