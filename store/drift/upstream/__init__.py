"""Traces an attribute back to the resources, data sources and variables that it is set from."""
