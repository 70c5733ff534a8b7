"""Lay a forecast out in rows and columns, and join forecasts that were made apart."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.forecast.model import Cell, Forecast, JobSize, Ref
from portkit.text import short

_OID = re.compile(r"^(?:[0-9a-f]{40}|[0-9a-f]{64})(?=$|[~^.])")


class Row(NamedTuple):
    """One change's line in the grid."""

    label: str
    subject: str
    cells: list[Cell | None]
    """One for each ref; None where the change was not tried."""


class Trouble(NamedTuple):
    """One change's trouble, told once for all the refs on which it is the same."""

    cell: Cell
    refs: list[Ref]


def label(name: str) -> str:
    """A name as tables show it: ids are abbreviated, and a wheel is its name and version."""
    if name.endswith(".whl"):
        return "-".join(name.rpartition("/")[2].split("-")[:2])
    return _OID.sub(lambda oid: short(oid[0]), name)


def rows(forecast: Forecast) -> list[Row]:
    changes: dict[str, dict[str, Cell]] = {}
    for cell in sorted(forecast.results, key=lambda cell: cell.position):
        changes.setdefault(cell.change, {})[cell.onto] = cell
    return [
        Row(
            label(change),
            next((cell.subject for cell in cells.values() if cell.subject != change), ""),
            [cells.get(ref.onto) for ref in forecast.refs],
        )
        for change, cells in changes.items()
    ]


def troubles(forecast: Forecast) -> list[Trouble]:
    """Each cell that needs explaining, grouped by refs that agree, in the order of the grid."""
    found: dict[object, Trouble] = {}
    for row in rows(forecast):
        for ref, cell in zip(forecast.refs, row.cells, strict=True):
            if cell and not cell.is_quiet:
                told = (*cell.files, *cell.blocked_by, *(item.message for item in cell.findings))
                key = (cell.change, cell.word, cell.first_bad, told or tuple(cell.remarks))
                found.setdefault(key, Trouble(cell, [])).refs.append(ref)
    return list(found.values())


def join(forecasts: Iterable[Forecast]) -> Forecast:
    cells: dict[tuple[str, str], Cell] = {}
    refs: dict[tuple[str, str], Ref] = {}
    warnings: dict[str, None] = {}
    sizes: dict[str, JobSize] = {}
    unclear = set()
    pins = set()
    for forecast in forecasts:
        refs.update({(ref.name, ref.onto): ref for ref in forecast.refs})
        named = {ref.onto for ref in refs.values()}
        for cell in forecast.results:
            _add(cells, cell)
            if cell.onto not in named:
                refs[cell.onto, cell.onto] = Ref(label(cell.onto), cell.onto)
        warnings.update(dict.fromkeys(forecast.warnings))
        for size in forecast.sizes:
            # Forecasts of different changes on one commit do not add up to one job.
            if sizes.setdefault(size.onto, size) != size:
                unclear.add(size.onto)
        pins.add(forecast.pin)
    pins.discard(None)
    pin = next(iter(pins)) if len(pins) == 1 else None
    known = [size for size in sizes.values() if size.onto not in unclear]
    return Forecast(list(cells.values()), list(refs.values()), pin, list(warnings), known)


def _add(cells: dict[tuple[str, str], Cell], cell: Cell) -> None:
    earlier = cells.setdefault((cell.change, cell.onto), cell)
    if earlier.verdict != cell.verdict and earlier.word != cell.word:
        raise PortkitError(
            f"the results disagree: {label(cell.change)} on {label(cell.onto)} is both "
            f"{earlier.verdict} and {cell.verdict}",
            "Merge only results that were made from the same changes.",
        )
