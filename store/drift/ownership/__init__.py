"""Finds which other resource manages an object or a value, in this stack or another."""
