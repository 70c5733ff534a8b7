"""Small resolvers for the conflicts that need no judgement, as functions of text."""
