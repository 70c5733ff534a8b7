"""`--at-once`: one stop for all the changes, and the series built from its resolution."""
