"""The file in a patches folder that names the upstream commit of the last good port."""

from __future__ import annotations

import os
import re

from portkit.errors import PortkitError
from portkit_runtime._format.files import read_text

PIN_FILE = "pin"


def read_pin(folder: str) -> str | None:
    path = os.path.join(folder, PIN_FILE)
    words = re.sub("#.*", "", read_text(path)).split() if os.path.exists(path) else []
    if words and not re.fullmatch("[0-9a-f]{7,64}", " ".join(words)):
        raise PortkitError(f"{path} must hold one commit id", "Correct it, or delete it.")
    return words[0] if words else None
