"""Applying a list of changes to a tree, in memory."""
