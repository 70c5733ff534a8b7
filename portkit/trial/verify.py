"""Proving, in a fresh process, that every target of a selection ends up patched."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from portkit.errors import PortkitError
from portkit.process import CommandResult, run_command
from portkit.trial.process_reports import environment, gather_warnings
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.selection import Catalog
from portkit_runtime._format.states import (
    APPLIED,
    FAILED,
    NO_CHANGE,
    NOT_APPLICABLE,
    REMOVED,
    UPSTREAM,
    WAITING,
)
from portkit_runtime._format.variables import ON_ERROR, VERIFYING

_PROBE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "probe.py")


class Verified(NamedTuple):
    """What `verify` found."""

    modules: list[dict[str, Any]]
    """Each active module's `status()` entry and name; anything short of patched is `failed`."""
    warnings: list[str]

    @property
    def passed(self) -> bool:
        """Whether no module failed, and some module that has anything to deliver applies."""
        states = {module["state"] for module in self.modules if module["reason"] != NO_CHANGE}
        failed = any(module["state"] == FAILED for module in self.modules)
        return not failed and states != {NOT_APPLICABLE}

    def applied_in(self, catalog: Catalog) -> list[Module]:
        """The catalog's modules of which some target was patched."""
        known = set(catalog.names())
        return [
            catalog.get(module["name"])
            for module in self.modules
            if module["name"] in known and any(it["state"] == APPLIED for it in module["targets"])
        ]


def verify(
    modules: Sequence[Module],
    by_tag: Container[str],
    python: str,
    timeout: float,
    off: Sequence[str] = (),
) -> Verified:
    """Import every target in `python`, and judge each module by what happened to it."""
    with tempfile.TemporaryDirectory(prefix="portkit-") as folder:
        # Warnings, so that one module's failure does not hide the next one's.
        env = environment(modules, folder, off=off) | {ON_ERROR: "warn", VERIFYING: "1"}
        path = os.path.join(folder, "answer")
        outcome = run_command([python, _PROBE, path, REMOVED], ".", timeout, env=env)
        if not os.path.exists(path):
            raise PortkitError(
                f"cannot check with {python}: {_last_words(outcome)}",
                "Give --python the interpreter that runs the program, and select some modules.",
            )
        with open(path, "rb") as file:
            text = file.read()
        warnings = gather_warnings(folder)
    if not text:
        reason = f"importing the targets ended the process: {_last_words(outcome)}"
        names = [module.name for module in modules] or ["(the active modules)"]
        crashed = {"state": FAILED, "reason": reason, "package": None}
        return Verified([{"name": name, **crashed, "targets": []} for name in names], [])
    answer = json.loads(text)
    if not answer["modules"]:
        raise PortkitError(
            "no module is selected, and none is active in this environment",
            "Name some, or use --tag or --all.",
        )
    judged = [
        _judged(name, found, answer["imports"], name in by_tag)
        for name, found in answer["modules"].items()
    ]
    return Verified(judged, warnings)


def _judged(
    name: str, module: dict[str, Any], imports: dict[str, Any], by_tag: bool
) -> dict[str, Any]:
    """A module's entry, failed if a target could not be imported or stayed unpatched."""
    package = module["package"] or ""
    if (error := imports.get(package)) and module["state"] not in (FAILED, UPSTREAM):
        absent = error["missing"] == package.partition(".")[0]
        state = NOT_APPLICABLE if absent and by_tag else FAILED
        module.update(state=state, reason=f"{name}: {package}: cannot be imported: {error['text']}")
        return {"name": name, **module}
    for target in module["targets"] if module["state"] not in (FAILED, UPSTREAM) else ():
        error = imports.get(target["target"].partition(":")[0])
        if error or target["state"] == WAITING:
            reason = (
                f"cannot be imported: {error['text']}" if error else "was imported, but not patched"
            )
            target.update(state=FAILED, reason=reason)
            if module["state"] != FAILED:
                module.update(state=FAILED, reason=f"{name}: {target['target']}: {reason}")
    return {"name": name, **module}


def _last_words(outcome: CommandResult) -> str:
    last = outcome.output.strip().rpartition("\n")[2]
    return "; ".join(filter(None, [outcome.reason or "exited early", last]))
