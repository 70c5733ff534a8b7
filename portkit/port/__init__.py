"""The operation that builds a branch: its journal, its stops, and the move of the branch."""
