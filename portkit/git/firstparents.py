from portkit.git.graph import first_parents
from portkit.git.graph import latest_commit as newest

__all__ = ["first_parents", "newest"]
