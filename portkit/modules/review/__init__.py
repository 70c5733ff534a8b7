"""Reviewing modules: how two versions of a folder differ, and which modules change a line."""
