"""Delivering hooks and overlays as their targets are imported."""
