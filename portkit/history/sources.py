"""The former name of `port_plan`."""

from portkit.history.port_plan import Pick, Sources, plan_sources

__all__ = ["Pick", "Sources", "plan_sources"]
