"""Whether a hook can take every call that its target can."""

from __future__ import annotations

from collections.abc import Iterator
from types import FunctionType
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import ast

# As in `inspect`, which is slow to import.
_CO_VARARGS, _CO_VARKEYWORDS = 0x04, 0x08


class Signature(NamedTuple):
    """A function's parameters, whether read from a syntax tree or from a function object."""

    positional: list[str]
    keywords: list[str]
    """The keyword-only parameters."""
    required: set[str]
    more_positional: bool
    more_keywords: bool


def signature_of(arguments: ast.arguments, skip: int = 0) -> Signature:
    """The signature in a syntax tree, without its first `skip` parameters."""
    positional = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    keywords = [argument.arg for argument in arguments.kwonlyargs]
    required = set(positional[skip : len(positional) - len(arguments.defaults)])
    required |= {n for n, value in zip(keywords, arguments.kw_defaults, strict=True) if not value}
    return Signature(
        positional[skip:], keywords, required, bool(arguments.vararg), bool(arguments.kwarg)
    )


def live_signature(function: FunctionType, skip: int = 0) -> Signature:
    """The signature of a function object, without its first `skip` parameters."""
    code = function.__code__
    positional = list(code.co_varnames[: code.co_argcount])
    keywords = list(code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount])
    required = set(positional[skip : len(positional) - len(function.__defaults__ or ())])
    required |= set(keywords).difference(function.__kwdefaults__ or ())
    more = bool(code.co_flags & _CO_VARARGS), bool(code.co_flags & _CO_VARKEYWORDS)
    return Signature(positional[skip:], keywords, required, *more)


def misfits(
    hook: Signature, target: Signature, at_base: Signature | None = None, *, strict: bool = True
) -> list[str]:
    """Each way in which a call that suits `target` fails in `hook`, as a clause for a message.

    Unless `strict`, the call is taken to pass each named parameter, and nothing more. The run
    time asks that way, so as not to stop a program over calls that it may never make.
    """
    if not strict:
        target = target._replace(required={*target.positional, *target.keywords})
    return [
        *_misplaced(hook, target, at_base),
        *untaken(hook, target, strict),
        *_ungiven(hook, target),
    ]


def _misplaced(hook: Signature, target: Signature, at_base: Signature | None) -> Iterator[str]:
    """A clause for the first positional parameter that upstream has moved or renamed."""
    for index, (ours, theirs) in enumerate(zip(hook.positional, target.positional, strict=False)):
        renamed = at_base is not None and at_base.positional[index : index + 1] == [ours]
        if ours != theirs and (renamed or ours in (*target.positional, *target.keywords)):
            yield f"it takes {ours} where upstream takes {theirs}"
            return


def reordered(hook: Signature, target: Signature) -> Iterator[str]:
    """A clause if the positional parameters that both name come in different orders."""
    ours = [name for name in hook.positional if name in target.positional]
    theirs = [name for name in target.positional if name in ours]
    return _misplaced(hook._replace(positional=ours), target._replace(positional=theirs), None)


def untaken(hook: Signature, target: Signature, strict: bool = False) -> Iterator[str]:
    """Clauses for the target's parameters that the hook does not take."""
    extra = [] if hook.more_positional else target.positional[len(hook.positional) :]
    names = [n for n in (*extra, *target.keywords) if n not in (*hook.positional, *hook.keywords)]
    if hook.more_keywords:
        names = []
    elif strict and target.more_keywords:
        names.append("**kwargs")
    if strict and target.more_positional and not hook.more_positional:
        names.append("*args")
    if names:
        yield f"it does not take {', '.join(names)}"
    if strict and (by_name := [name for name in extra if name in hook.keywords]):
        yield f"it takes {', '.join(by_name)} only by keyword"


def _ungiven(hook: Signature, target: Signature) -> Iterator[str]:
    """Clauses for the parameters that the hook requires and callers may not give."""
    known = (*target.positional, *target.keywords)
    counterparts = dict(zip(hook.positional, target.positional, strict=False))
    for name in (*hook.positional, *hook.keywords):
        theirs = name if name in known else counterparts.get(name)
        if name not in hook.required or theirs in target.required:
            continue
        if theirs:
            yield f"it requires {name}, which callers may leave out"
        elif not (target.more_keywords or (target.more_positional and name in hook.positional)):
            yield f"it requires {name}, which upstream does not have"
