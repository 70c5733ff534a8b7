"""Turning commits into patch modules and back."""
