"""A small upstream, a tangled fork of it, and a tour of the real commands on them."""
