"""One audit: read the plugin, open upstream, judge every site and apply the waivers."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from portkit.audit.by_value import ValueImports
from portkit.audit.model import FAULTS, VERDICTS, AuditedSite
from portkit.audit.targets import has_package
from portkit.audit.verdicts import Auditor, Judged
from portkit.checks.runner import AUDIT, validate_check_settings, waive
from portkit.errors import PortkitError
from portkit.model import Check, Finding, Progress, Result, no_progress
from portkit.python.cache import LARGEST_SOURCE, collector_paused
from portkit.python.plugin.folders import python_files_under, top_package
from portkit.python.plugin.scan import scan_plugin
from portkit.python.plugin.sites import PluginScan
from portkit.python.project import Project
from portkit.python.replacements import SourceFile, VendorSource
from portkit.settings import Settings
from portkit.text import plural
from portkit.upstreams.opened import INSTALLED, OpenedUpstream
from portkit.upstreams.opener import UpstreamOpener

_MOST_NAMED = 4
_HUGE = {"torch", "triton"}


@dataclass
class Audit:
    """The sites, and the same as a `Result` for the reports."""

    sites: list[AuditedSite]
    result: Result
    judged: list[Judged]
    scan: PluginScan
    written_for: OpenedUpstream
    """The base, or else the only upstream."""


@collector_paused(lasting=True)
def audit_plugin(
    paths: Sequence[str],
    onto_name: str,
    base_name: str | None,
    opener: UpstreamOpener,
    settings: Settings,
    progress: Progress = no_progress,
) -> Audit:
    validate_check_settings(settings)
    names = _python_files(paths)
    vendor, own = _vendor_source(names)
    read = {
        name: vendor.read(name) if os.path.getsize(name) <= LARGEST_SOURCE else None
        for name in names
    }
    files = [file for file in read.values() if file]

    def scan(is_upstream: Callable[[str], bool]) -> PluginScan:
        progress("Reading the plugin", 0, 0)
        return scan_plugin(
            files, vendor, lambda it: it not in own and is_upstream(it), settings.patch_helpers
        )

    packages: list[str] = []
    if any(name == INSTALLED or os.path.isdir(name or "") for name in (onto_name, base_name)):
        packages = _patched_packages(scan(lambda package: True))
    opener.read_ahead([onto_name, base_name or onto_name])
    onto = opener.open(onto_name, packages, "--onto")
    base = opener.open(base_name, packages, "--base") if base_name else None
    project, earlier = Project(opener.repo, onto.tree), base and Project(opener.repo, base.tree)
    projects = [project, *filter(None, [earlier])]
    found = scan(cache(lambda package: any(has_package(it, package) for it in projects)))
    auditor = Auditor(found, vendor, project, earlier, label_of(base) if base else "")
    judged: list[Judged] = []
    for patch in found.patches:
        progress("Judging the sites", len(judged), len(found.patches))
        judged.append(auditor.judge(patch))
    patched = {it.site.target.partition(":")[0].partition(".")[0] for it in judged if it.exists}
    if earlier and patched and not any(has_package(earlier, it) for it in patched):
        raise PortkitError(
            f"--base {base_name} does not hold {min(patched)}, so nothing could be compared",
            "Give the upstream that the plugin was written for.",
        )
    sites = [
        *(it.site for it in judged),
        *auditor.broken_imports(onto.is_installed),
        *_unread(read),
    ]
    sites.sort(key=lambda site: (site.path, site.line))
    _note_value_imports(project, judged)
    result = Result(
        onto.commit, label_of(onto), ", ".join(paths), base and base.commit, only_checked=True
    )
    result.checks = _checks(sites, settings)
    result.status = "checks-failed" if result.checks[0].blocks else "ok"
    if base is None:
        result.warnings.append("without --base, no replaced function was checked for changes")
    if not sites:
        result.warnings.append(
            "no monkeypatch was found; [[patch_helpers]] can name a plugin's own helper"
        )
    elif all(not it.exists and it.site.verdict == "unknown" for it in judged):
        result.warnings.append(f"no site has a target in {onto_name}; is that the right upstream?")
    return Audit(sites, result, judged, found, base or onto)


def label_of(upstream: OpenedUpstream) -> str:
    """A short name for it: the release that a wheel holds, or else what the user gave."""
    is_wheel = upstream.name.endswith(".whl") and len(upstream.releases) == 1
    return upstream.releases[0] if is_wheel else upstream.name


def _python_files(paths: Sequence[str]) -> list[str]:
    found: list[str] = []
    for path in paths:
        inside = [path] if os.path.isfile(path) else sorted(python_files_under(path))
        if not inside:
            problem = "holds no Python file" if os.path.isdir(path) else "does not exist"
            raise PortkitError(f"{path} {problem}", "Name the plugin's files, or their folders.")
        found += map(os.path.abspath, inside)
    return list(dict.fromkeys(found))


def _vendor_source(files: Sequence[str]) -> tuple[VendorSource, set[str]]:
    """Where the plugin's imports are looked for, and its own top-level names."""
    roots: list[Path] = []
    own: set[str] = set()
    for file in map(Path, files):
        top = top_package(file)
        own.update([top.name] if top else [])
        # Without `__init__.py`, any of the nearest folders may be a namespace package.
        roots += [top.parent] if top else file.parents[:3]
    extra = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return VendorSource([*dict.fromkeys([*map(str, roots), *map(os.path.abspath, extra)])]), own


def _patched_packages(scan: PluginScan) -> list[str]:
    """The packages to take from an environment: each but torch, unless nothing else is patched."""
    packages = {target.package for patch in scan.patches for target in patch.targets}
    packages -= sys.stdlib_module_names
    if not packages:
        packages = {name.partition(".")[0] for name in scan.read} - sys.stdlib_module_names - {""}
    return sorted(packages - _HUGE or packages)


def _unread(files: dict[str, SourceFile | None]) -> Iterator[AuditedSite]:
    for path in (os.path.relpath(path) for path, file in files.items() if file is None):
        why = "is larger than 4 MiB" if os.path.getsize(path) > LARGEST_SOURCE else "does not parse"
        yield AuditedSite(
            path, 1, "", "file", "unknown", f"the file {why}, so its sites are not known"
        )


def _note_value_imports(project: Project, judged: list[Judged]) -> None:
    """Fill in `missed_by` for each site that rebinds a name of a Python module."""
    patched = {it.site.target for it in judged}
    sites = [it.site for it in judged if it.exists and not it.patch.everywhere]
    rebinding = [(it, it.target.partition(":")) for it in sites]
    rebinding = [(site, parts) for site, parts in rebinding if parts[2].isidentifier()]
    imports = ValueImports(project, {name for _, (_, _, name) in rebinding})
    for site, (module, _, name) in rebinding:
        site.missed_by = [
            it.partition(":")[0] for it in imports.users(module, name) if it not in patched
        ]


def missed_message(site: AuditedSite) -> str:
    more = len(site.missed_by) - _MOST_NAMED
    named = ", ".join(site.missed_by[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
    return (
        f"{site.target} is imported by value, so if loaded first these keep the original: {named}"
    )


def _checks(sites: list[AuditedSite], settings: Settings) -> list[Check]:
    """The faults as one check, and as two more what only warns."""
    faults = [
        (it, Finding(it.path, it.line, it.message, detail=it.detail))
        for it in sites
        if it.verdict in FAULTS
    ]
    unknown = [
        (it, Finding(it.path, it.line, it.message, detail=it.detail))
        for it in sites
        if it.verdict == "unknown"
    ]
    missed = [(it, Finding(it.path, it.line, missed_message(it))) for it in sites if it.missed_by]
    checks = []
    for name, pairs in ((AUDIT, faults), ("unknown", unknown), ("imported by value", missed)):
        check = Check(AUDIT, "passed", findings=[finding for _, finding in pairs])
        waive(check, settings)
        check.name = name
        for site, finding in pairs:
            if finding in check.waived and pairs is missed:
                site.missed_by = []
            elif finding in check.waived:
                site.waived = True
        if check.findings:
            check.result = "failed" if pairs is faults else "warned"
        checks.append(check)
    checks[0].command = summary(sites)
    return checks


def summary(sites: Sequence[AuditedSite]) -> str:
    tally = Counter("waived" if site.waived else site.verdict for site in sites)
    counts = [f"{tally[word]} {word}" for word in (*VERDICTS, "waived") if tally[word]]
    return ": ".join(filter(None, (plural(len(sites), "site"), ", ".join(counts))))
