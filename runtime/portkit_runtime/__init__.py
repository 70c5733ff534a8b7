"""Deliver patch modules to a running Python process."""
