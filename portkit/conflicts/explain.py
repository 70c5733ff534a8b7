"""Naming the commits behind a conflict."""

from __future__ import annotations

from contextlib import suppress

from portkit.conflicts.lost_edits import lost_by_skipping
from portkit.conflicts.open_hunks import open_hunks
from portkit.conflicts.upstream_edits import UpstreamEdits, stopped_change
from portkit.diff.align import edits_meeting
from portkit.errors import GitError
from portkit.git.diff import diff_blobs
from portkit.git.log import commits_touching, commits_touching_lines
from portkit.git.repo import Repo
from portkit.git.trees import lookup
from portkit.history.classified_commits import read_steps
from portkit.history.dry_replay import replay_advice
from portkit.history.fingerprints import read_blob
from portkit.history.landed_version import find_landed
from portkit.model import Change, Conflict, ConflictFile, Culprit, Entry, Record, Result
from portkit.replay.loop import final_tree
from portkit.text import listed, short
from portkit_runtime._format.lines import is_binary

_MOST_FILES = 20
_MOST_FOR_A_WHOLE_FILE = 3
_MOST_UNBLOCKERS = 8
_MOST_RANGES = 50
"""Git reads the whole file for each range of lines that it is to follow."""


def explain_conflict(repo: Repo, result: Result) -> None:
    """Fill in the culprits and advice of `result.conflict`, as far as this clone can tell."""
    conflict = result.conflict
    assert conflict is not None
    record = result.commits[conflict.index]
    change = stopped_change(repo, result, conflict)
    # A partial clone may lack what an explanation needs; the conflict stands without one.
    with suppress(GitError):
        if not conflict.at_once:
            conflict.skip_loses = lost_by_skipping(repo, conflict)
        if change.parent:
            _find_culprits(repo, result, conflict, record, change.parent)
        conflict.advice += _moves(repo, result, conflict, change)
    if conflict.at_once:
        return
    for later in result.commits[conflict.index + 1 :]:
        if later.pull_request:
            conflict.advice += (f"PR {later.pull_request} is to come; {n}." for n in later.notes)
    with suppress(GitError):
        conflict.advice += replay_advice(repo, result)


def _find_culprits(
    repo: Repo, result: Result, conflict: Conflict, record: Record, parent: str
) -> None:
    found: dict[str, Culprit] = {}
    landed = None if conflict.at_once else find_landed(repo, record, result.onto, parent)
    if landed:
        found[landed.commit] = landed
        conflict.advice.append(
            f"Upstream landed another version of this change as {short(landed.commit)}. "
            + _skip_advice(conflict)
        )
    files = conflict.merge.files[:_MOST_FILES]
    for file in files:
        for oid in _touched(repo, file, result.onto, parent)[: _MOST_FILES // len(files)]:
            culprit = found.setdefault(oid, Culprit(oid, repo.objects.commit(oid).subject))
            if file.path not in culprit.paths:
                culprit.paths.append(file.path)
    conflict.culprits = list(found.values())
    if landed or conflict.at_once:
        return
    if missing := _unblocker(repo, result, conflict, record, parent):
        conflict.culprits.append(missing)
        remedy = "build on a branch that has it"
        if not record.module:
            remedy = f"start again with --pick {short(missing.commit)} before it"
        conflict.advice.append(
            f"This change applies cleanly after {short(missing.commit)}, an earlier commit that is"
            f" not in the port. If you want that too, {remedy}."
        )


def _skip_advice(conflict: Conflict) -> str:
    """Say what skipping would lose, and suggest it only if that is no more than the conflict."""
    if conflict.skip_loses:
        return (
            "But skipping would lose this one's edits that upstream lacks, in "
            f"{listed(conflict.skip_loses, _MOST_FILES)}. To keep those and have upstream's side "
            "of the conflict, run `portkit take upstream .` and continue."
        )
    paths = listed([file.path for file in conflict.merge.files], _MOST_FILES)
    return (
        f"Skipping would lose only this one's side of the conflict{paths and f' in {paths}'}. "
        "If upstream's will do, skip this one."
    )


def _moves(repo: Repo, result: Result, conflict: Conflict, change: Change) -> list[str]:
    """Say where upstream moved the code that the conflicting hunks edit."""
    upstream = UpstreamEdits(repo, change, conflict, result.onto)
    places: dict[str, dict[str, int]] = {}
    for hunk in open_hunks(repo, conflict.merge):
        found = upstream.destination(hunk, conflict.merge.tree)
        if found and found.path != hunk.path:
            places.setdefault(hunk.path, {}).setdefault(found.path, found.line)
    return [
        f"Upstream seems to have moved code that the vendor edits in {path} to "
        f"{', '.join(f'{to}:{line}' for to, line in found.items())}."
        for path, found in places.items()
    ]


def _touched(repo: Repo, file: ConflictFile, tip: str, stop: str) -> list[str]:
    """Return the commits in `stop..tip` that changed the conflicting lines, or else the file."""
    entry = lookup(repo, repo.objects.tree_of(tip), file.path)
    ranges = _contested_lines(repo, file, entry)
    if ranges is None:
        return commits_touching(repo, tip, [stop], [file.path], _MOST_FOR_A_WHOLE_FILE)
    if not ranges:
        return []
    commits = commits_touching_lines(repo, tip, stop, file.path, ranges[:_MOST_RANGES])
    return [oid for oid in commits if len(repo.objects.commit(oid).parents) < 2] or commits


def _contested_lines(
    repo: Repo, file: ConflictFile, entry: Entry | None
) -> list[tuple[int, int]] | None:
    """Return the line ranges of `entry` that the sides edited differently; None unless text."""
    if not (file.base and file.theirs and entry):
        return None
    texts = [read_blob(repo, side) for side in (file.base, file.theirs, entry)]
    if not all(text and not is_binary(text) for text in texts):
        return None
    text = texts[2] or b""
    length = text.count(b"\n") + (not text.endswith(b"\n"))
    base = file.base.oid
    edited, moved = diff_blobs(repo, [(base, file.theirs.oid), (base, entry.oid)])
    vendor, upstream = (texts[1] or b"").split(b"\n"), text.split(b"\n")
    written = {(e.start, e.end): vendor[e.new_start : e.new_end] for e in edited}
    ranges = []
    for hunk in moved:
        if written.get((hunk.start, hunk.end)) == upstream[hunk.new_start : hunk.new_end]:
            continue
        if edits_meeting(edited, hunk.start, hunk.end):
            # Deleted lines are found through the two lines around them.
            margin = hunk.new_start == hunk.new_end
            ranges.append((max(hunk.new_start - margin, 0), min(hunk.new_end + margin, length)))
    return ranges


def _unblocker(
    repo: Repo, result: Result, conflict: Conflict, record: Record, parent: str
) -> Culprit | None:
    """Find an ancestor of the change that the port lacks, after which it merges cleanly."""
    change = record.change
    if change is None or change.base is None or change.tree is None:
        return None
    paths = [file.path for file in conflict.merge.files[:_MOST_FILES]]
    if not paths:
        return None
    taken = {r.source for r in result.commits if r.kind not in ("excluded", "vendor") or r.change}
    earlier = commits_touching(repo, parent, [result.onto], paths, _MOST_UNBLOCKERS)
    for step in read_steps(repo, [oid for oid in earlier if oid not in taken]):
        if final_tree(repo, [step.change, change], conflict.onto_tree):
            return Culprit(step.oid, step.commit.subject, "unblocks", sorted(step.paths & {*paths}))
    return None
