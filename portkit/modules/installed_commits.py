"""A module's commits as they apply to an installed package, whose paths are not a repository's."""

from __future__ import annotations

from dataclasses import dataclass, field

from portkit.git.repo import Repo
from portkit.git.trees import lookup, read_file
from portkit.modules.commits import ModuleCommit, read_module_commits
from portkit.modules.patch_file import render_mail
from portkit.replay.recipes import patch_recipe
from portkit.upstreams.native import is_native
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.diff_targets import Read
from portkit_runtime._format.layout import import_name, installed_path, is_aside, is_test
from portkit_runtime._format.manifest import Module


@dataclass
class InstalledCommits:
    """The commits with installed paths, and the paths and globs that were taken out of them."""

    commits: list[ModuleCommit] = field(default_factory=list)
    aside: list[str] = field(default_factory=list)
    """Tests, docs and the like, which are not installed and which no program needs."""
    unreached: list[str] = field(default_factory=list)
    """Compiled code and build files, whose change matters and cannot be made here."""


def installed_commits(
    repo: Repo, tree: str, module: Module, read: Read | None = None
) -> InstalledCommits:
    """Map the module's paths to those of `tree`. `read` takes an installed path."""
    content = read or (lambda path: read_file(repo, tree, path))
    stored = read_module_commits(module, lambda p: content(installed_path(p, module.package).path))
    mapper = _Mapper(repo, tree, module, stored)
    for commit in stored:
        if mapped := mapper.rules(commit) if commit.is_rules else mapper.patch(commit):
            mapper.result.commits.append(mapped)
    return mapper.result


class _Mapper:
    def __init__(self, repo: Repo, tree: str, module: Module, stored: list[ModuleCommit]) -> None:
        self._repo, self._tree, self._package = repo, tree, module.package
        diffs = (diff for commit in stored for diff in commit.mail.files)
        self._created = {*module.files, *(d.path for d in diffs if d.old_path != d.path)}
        places = (installed_path(path, module.package) for path in self._created)
        self._tops = {place.top for place in places if import_name(place.path)}
        self._tops.add(module.package.partition(".")[0])
        self.result = InstalledCommits()

    def patch(self, commit: ModuleCommit) -> ModuleCommit | None:
        diffs = [mapped for diff in commit.mail.files if (mapped := self._diff(diff))]
        if diffs == commit.mail.files:
            return commit
        mail = commit.mail._replace(files=diffs)
        recipe = patch_recipe(commit.recipe["source"], render_mail(mail))
        return ModuleCommit(commit.file, mail, recipe) if diffs else None

    def rules(self, commit: ModuleCommit) -> ModuleCommit | None:
        added = commit.recipe["files"].items()
        files = {place: content for path, content in added if (place := self._place(path))}
        rules = []
        for rule in commit.recipe["rules"]:
            wanted = [glob for glob in rule["paths"] if glob[0] != "!"]
            globs = list(filter(None, map(self._place, wanted)))
            excepted = (glob[1:] for glob in rule["paths"] if glob[0] == "!")
            paths = globs + [f"!{installed_path(glob, self._package).path}" for glob in excepted]
            # A count is over the whole repository, of which only a part may be installed.
            is_whole = len(globs) == len(wanted) and not any(map(_starts_anywhere, globs))
            count = {} if is_whole else {"expected": 1, "or_more": True}
            rules += [{**rule, "paths": paths, **count}] if globs else []
        recipe = {**commit.recipe, "files": files, "rules": rules}
        return commit._replace(recipe=recipe) if files or rules else None

    def _diff(self, diff: FileDiff) -> FileDiff | None:
        places = {path: self._place(path) for path in diff.paths}
        if all(places.values()):
            old, new = (places[path] if path else None for path in (diff.old_path, diff.new_path))
            return diff._replace(old_path=old, new_path=new)
        # A file that moves into the package or out of it.
        self.result.unreached += [path for path, place in places.items() if place]
        return None

    def _place(self, path: str) -> str | None:
        """The installed form of a path or a glob; or None, after noting why there is none."""
        place = installed_path(path, self._package)
        top = lookup(self._repo, self._tree, place.path.partition("/")[0])
        is_there = lookup(self._repo, self._tree, place.path) is not None
        is_new = path in self._created
        is_glob = bool({"*", "?"} & set(path))
        is_inside = place.top in self._tops or (top is not None and place.top.isidentifier())
        if is_aside(place, self._package):
            # Such as a type stub or a prompt in Markdown, which the package ships.
            is_shipped = is_there or (top and (is_glob or (is_new and not is_test(place.path))))
            left_out = None if is_shipped and is_inside else self.result.aside
        elif is_native(path):
            left_out = self.result.unreached
        elif is_test(place.path) and not (is_there or is_new or is_glob):
            left_out = self.result.aside
        elif is_inside or _starts_anywhere(place.path):
            left_out = None
        else:
            left_out = self.result.unreached
        if left_out is not None and path not in left_out:
            left_out.append(path)
        return place.path if left_out is None else None


def _starts_anywhere(glob: str) -> bool:
    return bool({"*", "?"} & set(glob.partition("/")[0]))
