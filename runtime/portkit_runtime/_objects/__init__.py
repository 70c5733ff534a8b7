"""Patching live functions, classes and values, reversibly."""
