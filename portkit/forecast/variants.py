"""Keeping apart the modules whose `[when]` tables make them alternatives for the same files."""

from __future__ import annotations

from collections.abc import Sequence

from portkit.forecast.items import ForecastItem
from portkit_runtime._format.source_change import SourceChange


def set_aside(items: Sequence[ForecastItem]) -> dict[ForecastItem, list[ForecastItem]]:
    """The items that a later variant excludes, each with the series in which to try it instead."""
    variants = {it: it.module for it in items if it.module and it.module.when and it.changes}
    paths = {item: SourceChange(module).paths for item, module in variants.items()}

    def are_rivals(one: ForecastItem, other: ForecastItem) -> bool:
        if one not in variants or other not in variants:
            return False
        first, second = variants[one], variants[other]
        same_rules = {r.paths for r in first.rules} & {r.paths for r in second.rules}
        return (
            first.is_variant_of(second)
            and first.name not in second.requires
            and bool(paths[one] & paths[other] or same_rules)
        )

    aside: dict[ForecastItem, list[ForecastItem]] = {}
    for index, item in enumerate(items if variants else ()):
        needed = [it for it in aside if item.module and it.name in item.module.requires]
        if needed or any(are_rivals(item, later) for later in items[index + 1 :]):
            along = {item, *(it for other in needed for it in aside[other] if it in aside)}
            aside[item] = [it for it in items[: index + 1] if it in along or it not in aside]
    return aside
