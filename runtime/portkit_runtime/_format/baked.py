"""The note that `bake` leaves in a wheel, which says what modules it holds."""

from __future__ import annotations

NOTE = "portkit-baked.json"
"""Its name in the `.dist-info` folder."""
