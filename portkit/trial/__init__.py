"""Trying modules in real processes: `run`, `verify` and `test`."""
