"""The scheduled port job: fetch upstream, prepare the port, publish it."""
