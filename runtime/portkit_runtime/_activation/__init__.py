"""Turning modules on and off in this process, and reporting their state."""
