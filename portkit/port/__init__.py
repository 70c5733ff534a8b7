"""Replaying changes onto a target, and stopping safely at a conflict."""
