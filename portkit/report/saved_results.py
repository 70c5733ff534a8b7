"""Results saved with `--json`, read back to report on them later or elsewhere."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from portkit.codec import DecodeError, check_format, decode
from portkit.errors import PortkitError
from portkit.forecast import grid
from portkit.forecast.model import Forecast
from portkit.model import Result
from portkit.text import short

_MOST_BYTES = 256 << 20
_HINT = "Give files that hold the --json output of forecast, port, apply, continue, check or audit."


def forecast_payload(forecast: Forecast) -> dict[str, Any]:
    return {"status": "trouble" if forecast.trouble else "ok", **asdict(forecast)}


def read_json(path: str) -> dict[str, Any]:
    with open(path, "rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise PortkitError(f"{path} is larger than 256 MiB", _HINT)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = "is empty" if not data.strip() else f"is not JSON: {error}"
        raise PortkitError(f"{path} {cause}", _HINT) from None
    if not isinstance(document, dict) or "format" not in document:
        raise PortkitError(f"{path} was not written by portkit", _HINT)
    try:
        check_format(document["format"], 1, path)
    except DecodeError as error:
        raise PortkitError(f"{path} is not a result: {error}", _HINT) from None
    return document


def load_saved(paths: Sequence[str]) -> tuple[list[Result], Forecast | None]:
    """The ports in `paths`, and their forecasts joined into one."""
    ports: list[Result] = []
    forecasts = []
    for path in paths:
        document = read_json(path)
        try:
            if document.get("status") == "error":
                said = document["error"]["message"]
                raise PortkitError(f"{path} holds an error: {said}", "Fix that step and rerun it.")
            if "results" in document:
                forecasts.append(decode(Forecast, document, ignore_unknown=True))
            if "ports" in document:
                ports += map(_port, document["ports"])
            elif "results" not in document:
                ports.append(_port(document))
        except (DecodeError, KeyError, TypeError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise PortkitError(f"{path} is not a result: {cause}", _HINT) from None
    return ports, grid.join(forecasts) if forecasts else None


def _port(document: dict[str, Any]) -> Result:
    fields = {"onto_name": short(document["onto"]), **document}
    if conflict := document.get("conflict"):
        files = conflict.get("stages") or [{"path": path} for path in conflict["files"]]
        merge = {"tree": "", "files": files, "messages": conflict.get("messages", [])}
        fields["conflict"] = {**conflict, "merge": merge, "onto_tree": ""}
    result = decode(Result, fields, ignore_unknown=True)
    # The JSON does not name its command, but only `check` gives each commit as its own source.
    result.only_checked = bool(result.commits) and all(
        record.ported and record.ported == record.source for record in result.commits
    )
    result.only_checked |= "sites" in document
    if result.conflict and not 0 <= result.conflict.index < len(result.commits):
        raise DecodeError("the conflict is in none of its commits")
    files = result.conflict.merge.files if result.conflict else []
    ids = [oid for record in result.commits for oid in (record.source, record.ported)]
    ids += [entry.oid for file in files for entry in (file.base, file.ours, file.theirs) if entry]
    for oid in ids:
        if oid and not re.fullmatch("[0-9a-f]+", oid):
            raise DecodeError(f"{oid!a} is not an object id")
    return result
