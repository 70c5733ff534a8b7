"""What ties changed files together: their names and folders, their imports and their commits."""

from __future__ import annotations

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

Trait = tuple[str, str]
"""A kind, such as `word` or `commit`, and a value."""

_WEIGHTS = {"word": 1.0, "folder": 1.0, "parent": 0.5, "import": 0.6, "commit": 0.8}
_FILLER = re.compile(
    r"test(?:s|ing)?|unit|run|c?src|lib|includes?|contrib|init|main|common|base|utils?|cuda"
    r"|kernels?|cpp|py|python|impl|examples?|tools|and|for|of|the|[lv]?\d+"
)
_IMPORT = re.compile(
    rb"(?m)^[ \t]*(?:from[ \t]+(\.*)([\w.]*)[ \t]+import[ \t(]+(\w*)|import[ \t]+([\w.]+)"
    rb'|#[ \t]*include[ \t]*["<]([\w./-]+))'
)


@dataclass(eq=False)
class ChangedFile:
    """A file in a fork's net diff."""

    path: str
    lines: int
    """How many are added or removed."""
    is_new: bool
    commits: Counter[str]
    """Those that wrote the change, with their lines."""
    imports: set[str] = field(default_factory=set)
    """The other changed files that it imports or includes."""


def words_of(name: str) -> list[str]:
    """Return the words of a file's or folder's name that may say what it is about."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name.lstrip(".").partition(".")[0])
    words = re.findall("[a-z0-9]+", spaced.lower())
    return [word for word in words if not _FILLER.fullmatch(word)]


def find_imports(sources: Mapping[str, bytes]) -> dict[str, set[str]]:
    """Map each path to the others that it imports or includes."""
    by_ending: dict[str, list[str]] = defaultdict(list)
    for path in sources:
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        for start in range(len(parts)):
            by_ending["/".join(parts[start:])].append(path)
    return {
        path: {
            found[0]
            for ending in _imported(path, source)
            if len(found := by_ending.get(ending, [])) == 1 and found[0] != path
        }
        for path, source in sources.items()
    }


def _imported(path: str, source: bytes) -> Iterator[str]:
    """Yield the possible ends of the paths that a file imports, without `.py`."""
    for found in _IMPORT.findall(source):
        dots, package, name, module, header = map(bytes.decode, found)
        start = posixpath.join(path, *[".."] * len(dots)) if dots else ""
        stem = posixpath.normpath(posixpath.join(start, *(package or module).split(".")))
        yield from (header,) if header else (stem, f"{stem}/{name}")


def trait_vectors(files: Sequence[ChangedFile]) -> dict[ChangedFile, dict[Trait, float]]:
    """Weigh each file's traits. One that few files share counts most, and each kind has its say."""
    found = {file: dict(_traits(file)) for file in files}
    holders = Counter(trait for traits in found.values() for trait in traits)
    vectors = {}
    for file, traits in found.items():
        kinds: dict[str, dict[Trait, float]] = defaultdict(dict)
        for trait, share in traits.items():
            if 1 < holders[trait] < len(files):
                kinds[trait[0]][trait] = share * math.log(len(files) / holders[trait])
        # A kind with only commonplace traits is not scaled up to count as much as the others.
        least = math.log(len(files)) / 2
        vectors[file] = {
            trait: value * _WEIGHTS[kind] / max(math.hypot(*values.values()), least)
            for kind, values in kinds.items()
            for trait, value in values.items()
        }
    return vectors


def _traits(file: ChangedFile) -> Iterable[tuple[Trait, float]]:
    *folders, name = file.path.split("/")
    yield ("parent", "/".join(folders)), 1
    for part in [*folders, name]:
        words = [word.removesuffix("s") for word in words_of(part)]
        yield from ((("word", word), 1) for word in words)
        if words:
            yield ("folder", " ".join(words)), 1
    yield from ((("import", path), 1) for path in sorted({file.path, *file.imports}))
    for commit, lines in file.commits.items():
        yield ("commit", commit), math.sqrt(lines / file.commits.total())
