"""Remembered resolutions: recording, storing and reusing them."""
