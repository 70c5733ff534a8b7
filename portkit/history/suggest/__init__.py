"""`--suggest-groups`: drafting the features of a fork from its net diff."""
