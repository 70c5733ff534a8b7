"""The commits that a module makes: one for its rules and added files, and one for each mail."""

from __future__ import annotations

import hashlib
import json
import os
from typing import Any, NamedTuple

from portkit.model import subject_of
from portkit.modules.patch_file import render_mail
from portkit.replay.recipes import patch_recipe, rules_recipe
from portkit_runtime._format.diff_targets import Read, no_tree
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.mail import Mail, is_own_mail, parse_patch
from portkit_runtime._format.manifest import MANIFEST, Module
from portkit_runtime._format.module_patches import module_mails
from portkit_runtime._format.rules import check_rule


class ModuleCommit(NamedTuple):
    """One commit as a module stores it: a mail in a patch file, or the rules and added files."""

    file: str
    """The patch's name in the module; the manifest's for the rules and added files."""
    mail: Mail
    recipe: dict[str, Any]

    @property
    def is_rules(self) -> bool:
        return self.file == MANIFEST

    @property
    def subject(self) -> str:
        return subject_of(self.mail.message)


def read_module_commits(module: Module, read: Read = no_tree) -> list[ModuleCommit]:
    """Read a module's commits in order, for the tree of `read`. Anything malformed raises."""
    message = "\n\n".join(filter(None, (module.summary, module.reason))) + "\n"
    stored_commits = []
    if module.rules or module.files:
        for number, rule in enumerate(module.rules, 1):
            check_rule(rule, f"{module.manifest}: rule {number}")
        mail = Mail(message, module.author or None, None, [])
        stored_commits.append(ModuleCommit(MANIFEST, mail, rules_recipe(module)))
    for name, data, mail in module_mails(module, read):
        if "\0" in mail.message:
            path = os.path.join(module.path, name)
            raise PatchError(f"{path}: the message holds a NUL byte", "Remove it.")
        exact = data if _stands_alone(data, mail) else render_mail(mail._replace(stored_files=()))
        if not mail.message and not mail.origin:
            alone = len(module.patches) == 1 and not stored_commits
            mail = mail._replace(message=message if alone else f"{module.summary}: {name}\n")
        mail = mail._replace(author=mail.author or module.author or None)
        recipe = patch_recipe(f"{module.name}/{name}", exact)
        stored_commits.append(ModuleCommit(name, mail, recipe))
    return stored_commits


def _stands_alone(data: bytes, mail: Mail) -> bool:
    """Whether the bytes give the same diffs with no manifest or tree, as a recipe's must."""
    if mail.stored_files:
        return False
    try:
        return is_own_mail(data) or parse_patch(data, "")[0].files == mail.files
    except PatchError:
        return False


def digest(stored_commits: list[ModuleCommit]) -> str:
    """A short hash of a module's source, which its ledger and file encodings do not affect."""
    content = hashlib.sha256()
    for stored in stored_commits:
        if stored.is_rules:
            content.update(json.dumps(stored.recipe, sort_keys=True, default=str).encode())
            continue
        content.update(ascii(stored.mail.message).encode())
        for diff in stored.mail.files:
            content.update(ascii((diff.old_path, diff.new_path, diff.new_mode)).encode())
            content.update(diff.binary.data if diff.binary else b"")
            content.update(b"".join(line for hunk in diff.hunks for line in hunk.lines))
    return content.hexdigest()[:12]
