"""Turns a plan's entries into one `AttributeChange` for each changed attribute."""
