"""Rendering results as documents."""
