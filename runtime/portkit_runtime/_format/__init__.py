"""The format of patch modules. This is the one private package that the tool may import."""
