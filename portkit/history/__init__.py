"""Reading a fork: what its commits are, where it began, and what it adds up to."""
