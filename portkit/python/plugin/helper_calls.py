"""Noting the calls and decorators that name a target for a helper to patch."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence

from portkit.python.plugin.expressions import Invocation
from portkit.python.plugin.sites import StoreFinder
from portkit.python.plugin.values import (
    Defined,
    Imported,
    Scope,
    Values,
    is_code,
    only,
)
from portkit.python.replacements import SourceFile, VendorSource
from portkit.settings import PatchHelper

_DOTTED = re.compile(r"[^\W\d]\w*(?:[.:][^\W\d]\w*)*")
_PATCHING = re.compile(
    r"(?i)(?<!dis)(?<!un)patch(?!es|ed|ify|_?(?:embed|size))|^wrap_(?:function|object)"
)


class HelperCallFinder(StoreFinder):
    """Also finds the sites that go through a helper, whether a setting describes it or not."""

    def __init__(
        self,
        files: Sequence[SourceFile],
        vendor: VendorSource,
        is_upstream: Callable[[str], bool],
        helpers: Sequence[PatchHelper],
    ) -> None:
        super().__init__(files, vendor, is_upstream)
        self._helpers = {helper.name.rpartition(".")[2]: helper for helper in helpers}

    def invoke(self, call: Invocation, scope: Scope) -> Values:
        if helper := self._helpers.get(call.name):
            # Its own `setattr` is accounted for by its calls.
            self.entered.update(n for n in self.functions if getattr(n, "name", "") == call.name)
            self._add_named(call, helper, scope)
            return ()
        if self.is_store(call, scope):
            return ()
        before = len(self.sites)
        helper = self._guessed_helper(call)
        if helper and call.decorated:
            self._add_named(call, helper, scope)
            self.entered.update(it.node for it in only(Defined, self.resolve(call.callee)))
            return ()
        result = super().invoke(call, scope)
        if helper and not any(patch.targets for patch in self.sites[before:]):
            del self.sites[before:]
            self._add_named(call, helper, scope)
        if not only(Defined, call.callee) and call.name not in ("wraps", "signature", "isinstance"):
            scope.called.update(it.name for it in only(Imported, call.arguments))
        return result

    def _guessed_helper(self, call: Invocation) -> PatchHelper | None:
        """How a call that no setting describes seems to name a target, if it does."""
        arguments = [self.resolve(it) for it in (*call.positional, *call.keywords.values())[:3]]
        keys: list[int | str] = [*range(len(call.positional)), *call.keywords]
        names = [any(map(_DOTTED.fullmatch, only(str, it))) for it in (*arguments, (), ())]
        says_patch = bool(_PATCHING.search(call.name)) or (
            call.name == "object" and bool(_PATCHING.search(ast.unparse(call.node.func)))
        )
        first = (
            [*only(str, arguments[0]), *(i.name for i in only(Imported, arguments[0]))]
            if keys
            else []
        )
        in_upstream = any(self.is_upstream(re.split("[.:]", it)[0]) for it in first)
        length = 2 if names[1] and not (names[0] and len(keys) == 2 and not call.decorated) else 1
        replacement = keys[length] if len(keys) > length and not call.decorated else None
        gives_code = bool(call.decorated) or any(map(is_code, arguments[length:]))
        is_dotted = length == 2 or any(re.search("[.:]", it) for it in first)
        if names[0]:
            fits = is_dotted and (says_patch or (in_upstream and gives_code))
        elif first:
            fits = says_patch and (length == 2 or bool(call.decorated))
        else:
            fits = says_patch and gives_code and bool(keys) and not is_code(arguments[0])
        return PatchHelper(call.name, keys[:length], replacement) if fits else None

    def _add_named(self, call: Invocation, helper: PatchHelper, scope: Scope) -> None:
        """Add the site of a call or decorator that names its target."""
        first, *rest = (self.resolve(call.argument(key)) for key in helper.target)
        texts = [it.partition(":") for it in only(str, first) if _DOTTED.fullmatch(it)]
        targets = only(Imported, first) + [
            Imported(f"{module}.{name}" if name else module, module if name else "")
            for module, _, name in texts
        ]
        for names in rest:
            targets = [target.child(name) for target in targets for name in only(str, names)]
        values = call.decorated
        if not values:
            given = len(helper.target) if helper.replacement is None else helper.replacement
            values = call.argument(given)
        elif isinstance(call.node.args[0] if call.node.args else None, (ast.Name, ast.Attribute)):
            # `@patch(Class)` sets the member that has the function's name.
            name = getattr(only(Defined, values)[0].node, "name", "")
            if not (rest or texts) and all(
                it.name.rpartition(".")[2][:1].isupper() for it in targets
            ):
                targets = [target.child(name) for target in targets]
        if any(
            k.arg and k.arg.startswith("create") and getattr(k.value, "value", 0) is True
            for k in call.node.keywords
        ):
            scope.probed.update(target.name for target in targets)
        form = "decorator" if call.decorated else "call"
        self.add_site(form, targets, values, call.node, scope).everywhere = helper.everywhere
