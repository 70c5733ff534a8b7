"""The patches folder: reading modules into a plan, and writing commits into modules."""
