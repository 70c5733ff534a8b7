"""Writing patch modules into a wheel."""
