"""A plugin's hand-written monkeypatches, found without running it."""
