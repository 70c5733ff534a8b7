"""Validating a range of commits."""
