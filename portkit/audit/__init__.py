"""Judging a plugin's monkeypatches against upstream, and turning them into modules."""
