"""Upstreams that are not git: wheels, folders, releases and what is installed."""
