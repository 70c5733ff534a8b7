"""Sharing the difference to a wanted tree out among the steps of a series."""
