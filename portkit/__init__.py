"""The portkit command. Its Python modules are internal; programs import `portkit_runtime`."""
