"""Changing the stack in the folder itself: rename, move, join, split and drop."""
