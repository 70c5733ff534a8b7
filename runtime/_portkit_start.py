"""What portkit.start calls. It is outside the package so that an idle Python imports no more."""

import os


def start() -> None:
    if os.environ.get("PORTKIT_PATCHES"):
        from portkit_runtime.startup import from_environment

        from_environment()
