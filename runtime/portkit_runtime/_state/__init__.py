"""What is active in this process, how that is reported, and what a failure does to it."""
