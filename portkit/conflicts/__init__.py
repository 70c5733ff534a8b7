"""Conflicts: explaining them, remembering resolutions, and resolving them automatically."""
