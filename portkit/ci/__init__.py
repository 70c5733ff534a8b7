"""The scheduled port job: its steps, and the workflow that runs them."""
