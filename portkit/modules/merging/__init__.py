"""Settling a merge of two versions of the folder by merging the code that they make."""
