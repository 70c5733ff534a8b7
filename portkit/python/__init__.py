"""A static model of Python code in a git tree. None of that code is run."""
