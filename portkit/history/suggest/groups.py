"""Drafting a `--group` file: each changed file goes, whole, into one named feature."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from portkit.git.diff import renames
from portkit.git.repo import Repo
from portkit.git.trees import lookup, parent_folders
from portkit.history.consolidate.reformatting import only_reformats
from portkit.history.consolidate.series import traced_files
from portkit.history.consolidate.split import SplitFile
from portkit.history.fork import Fork
from portkit.history.group_file import Group
from portkit.history.suggest.clusters import Cluster, cluster, lines_in
from portkit.history.suggest.names import Namer
from portkit.history.suggest.traits import ChangedFile, find_imports, words_of
from portkit.model import Progress
from portkit.text import plural, printable

_FEWEST, _MOST = 5, 25
_MOST_UNITS = 600
"""Every pair of units is compared. Beyond this many, the files of a folder stay together."""
_SUBJECTS_SHOWN = 3
_LONGEST_SUMMARY = 90
_FORMATTING, _SMALL = "formatting", "small-changes"
_TEST = re.compile(r"(?:^|/)tests?[/_]")
_CHORES = {
    "ci": r"\.(?!git(?:ignore|modules|attributes)$).*|ci/.*|CODEOWNERS|Jenkinsfile|pre-commit[^/]*",
    "docs": r"docs?/.*|[^/]*\.(?:md|rst)|LICENSE[^/]*|NOTICE",
    "packaging": r"(?:requirements|docker|cmake)/.*|setup\.py|\.git[a-z]+|Dockerfile[^/]*|Makefile"
    r"|build\.sh|[^/]*\.(?:toml|cfg|txt|in)",
}
_SUMMARIES = {
    _SMALL: "Make small changes that belong to no larger feature",
    "ci": "Adapt the CI and lint set-up",
    "docs": "Adapt the documentation",
    "packaging": "Adapt the build and the packaging",
    _FORMATTING: "Reformat files, with no change to their code",
}
_HEADING = """\
# A draft by `portkit extract --suggest-groups`. Correct it: rename, join or split the groups, and
# let each summary say why. A file goes to the first group whose paths match it.
format = 1
"""


class SuggestedGroup(NamedTuple):
    """A drafted group, with what helps a person to judge it."""

    group: Group
    files: int
    lines: int
    subjects: list[str]
    """Of the commits that wrote most of it."""


def suggest_groups(
    repo: Repo, fork: Fork, tags: Sequence[str], progress: Progress
) -> list[SuggestedGroup]:
    """Sort the files of a fork's net diff into features, those that others import first."""
    base, goal, splits = traced_files(repo, fork, progress)
    imports = find_imports({split.edit.path: b"".join(split.new) for split in splits})
    files = [_changed_file(split, imports[split.edit.path]) for split in splits]
    moved_to = dict(renames(repo, base, goal))
    chores: dict[str, Cluster] = defaultdict(list)
    code: Cluster = []
    for split, file in zip(splits, files, strict=True):
        path = moved_to.get(file.path, file.path)
        chore = next((name for name, paths in _CHORES.items() if re.fullmatch(paths, path)), None)
        chore = _FORMATTING if only_reformats(repo, split.edit) else chore
        (chores[chore] if chore else code).append(file)
    progress("Finding features", 0, 0)
    units = _units(repo, base, code, moved_to)
    features, chores[_SMALL] = cluster(units, _FEWEST - len(chores), _MOST - len(chores))
    namer, taken = Namer(code), {"series", "pin", *chores}
    # The subject of a fork's only commit says nothing of any one feature.
    subjects = {step.oid: step.commit.subject for step in fork.steps if fork.steps[1:2]}
    named = []
    for feature in _imported_first(features):
        phrases = namer.phrases(feature) or ["other files"]
        if all(_TEST.search(file.path) for file in feature):
            phrases[-1] += " tests"
        name = _free_name(phrases, feature, taken)
        taken.add(name)
        named.append((name, _summary(feature, phrases, subjects), feature))
    named += [(name, summary, chores[name]) for name, summary in _SUMMARIES.items() if chores[name]]
    below = Counter(folder for file in files for folder in parent_folders(file.path))
    return [
        SuggestedGroup(
            Group(name, summary, list(tags), _paths(members, below)),
            len(members),
            lines_in(members),
            [
                subjects[oid]
                for oid, _ in _commits(members).most_common(_SUBJECTS_SHOWN)
                if subjects
            ],
        )
        for name, summary, members in named
    ]


def _changed_file(split: SplitFile, imports: set[str]) -> ChangedFile:
    hunks = [fragment.hunk for fragment in split.fragments]
    lines = sum(hunk.end - hunk.start + hunk.new_end - hunk.new_start for hunk in hunks)
    commits: Counter[str] = Counter()
    for fragment in split.fragments:
        commits.update(() if fragment.only_layout else fragment.commits)
    return ChangedFile(split.edit.path, lines or 1, split.edit.old is None, commits, imports)


def _units(
    repo: Repo, base: str, files: Sequence[ChangedFile], moved_to: dict[str, str]
) -> list[Cluster]:
    """Bundle the files that stay together: both ends of a rename, and a folder that is new."""
    base_has = {"": True}
    keys = {}
    for file in files:
        path = moved_to.get(file.path, file.path)
        folder = path.rpartition("/")[0]
        if folder not in base_has:
            base_has[folder] = lookup(repo, base, folder) is not None
        keys[file] = (path if base_has[folder] or len(files) < _MOST * 2 else folder).split("/")
    depth = max(map(len, keys.values()), default=0)
    if len({tuple(key) for key in keys.values()}) > _MOST_UNITS:
        keys = {file: moved_to.get(file.path, file.path).split("/")[:-1] for file in files}
    while len({tuple(key[:depth]) for key in keys.values()}) > _MOST_UNITS and depth > 1:
        depth -= 1
    units = defaultdict(list)
    for file, key in keys.items():
        units[tuple(key[:depth])].append(file)
    return list(units.values())


def _imported_first(features: list[Cluster]) -> list[Cluster]:
    """Order features so that each imports as few as possible of the new files of later ones."""
    waiting = sorted(features, key=lambda feature: min(file.path for file in feature))
    ordered = []
    while waiting:
        absent = {file.path for feature in waiting for file in feature if file.is_new}
        lacking = [len(absent & _imported_from_outside(feature)) for feature in waiting]
        ordered.append(waiting.pop(lacking.index(min(lacking))))
    return ordered


def _imported_from_outside(files: Cluster) -> set[str]:
    return {path for file in files for path in file.imports} - {file.path for file in files}


def _free_name(phrases: list[str], files: Cluster, taken: set[str]) -> str:
    """Join the phrases into a name. If that is taken, a folder tells it apart, or else a number."""
    name = "-and-".join(phrases).replace(" ", "-")[:60].rstrip("-")
    largest = max(files, key=lambda file: file.lines)
    folders = re.findall("[a-z0-9]{1,30}", largest.path.rpartition("/")[0].lower())
    prefixed = (f"{folder}-{name}" for folder in folders if folder not in name)
    numbered = (f"{name}-{number}" for number in range(2, len(taken) + 2))
    return next(free for free in (name, *prefixed, *numbered) if free not in taken)


def _summary(files: Cluster, phrases: list[str], subjects: dict[str, str]) -> str:
    """Use the subject of a commit that wrote most of the feature and names it, or its place."""
    commits = _commits(files)
    for oid, lines in commits.most_common(1 if subjects else 0):
        words = words_of(subjects[oid].replace(".", " "))
        fits = len(subjects[oid]) <= _LONGEST_SUMMARY and set(phrases[0].split()) <= set(words)
        if fits and lines * 2 > commits.total():
            return printable(subjects[oid], "")
    folders: Counter[str] = Counter()
    for file in [file for file in files if not _TEST.search(file.path)] or files:
        folders[file.path.rpartition("/")[0]] += file.lines
    where = printable(folders.most_common(1)[0][0], "")
    verb = "Add" if lines_in(f for f in files if f.is_new) >= 0.9 * lines_in(files) else "Adapt"
    if where and " ".join(words_of(where.rpartition("/")[2])) == " and ".join(phrases):
        return f"{verb} {where}"
    return f"{verb} {' and '.join(phrases)}" + (f" in {where}" if where else "")


def _paths(files: Cluster, below: Counter[str]) -> list[str]:
    """Name the files, or instead the widest folders in which all changed files are these."""
    own = Counter(folder for file in files for folder in parent_folders(file.path))
    paths = set()
    for file in files:
        whole = [folder for folder in parent_folders(file.path) if own[folder] == below[folder] > 1]
        path = whole[-1] if whole else file.path
        paths.add(re.sub("[*?[]", r"[\g<0>]", path))
    # TOML cannot spell a byte that is not UTF-8.
    return sorted(re.sub("[\ud800-\udfff]", "?", path) for path in paths)


def _commits(files: Cluster) -> Counter[str]:
    commits: Counter[str] = Counter()
    for file in files:
        commits.update(file.commits)
    return commits


def render_groups(suggestions: Iterable[SuggestedGroup]) -> str:
    """Return the text of a group file, with a comment above each group."""
    import tomlkit

    text = _HEADING
    for group, files, lines, subjects in suggestions:
        table = {"name": group.name, "summary": group.summary}
        paths = tomlkit.item(group.paths).multiline(len(group.paths) > 1)
        text += f"\n# {plural(files, 'file')}, {plural(lines, 'changed line')}"
        text += ". Most come from:\n" if subjects else ".\n"
        text += "".join(f"#   {printable(subject, '')[:96]}\n" for subject in subjects)
        tags = {"tags": group.tags} if group.tags else {}
        text += "[[group]]\n" + tomlkit.dumps({**table, **tags, "paths": paths})
    return text
