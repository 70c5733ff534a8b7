"""Writing a branch's edits back into the modules that built it."""
