"""The states of a module and its hooks, as `status()` and the report files give them."""

WAITING = "waiting"
APPLIED = "applied"
UPSTREAM = "already upstream"
NOT_APPLICABLE = "not applicable"
FAILED = "failed"
REMOVED = "removed"
"""The `reason` of a target that an overlay deletes."""
