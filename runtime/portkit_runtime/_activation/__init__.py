"""Turning modules on and off in this process and its children."""
