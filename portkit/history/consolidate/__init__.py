"""`--consolidate`: rebuilding a tangled fork from its net diff."""
