"""Diffs and merges of text. Nothing here knows of a repository."""
