"""Clean-ups that a port folds into its commits: whitespace and formatting."""
