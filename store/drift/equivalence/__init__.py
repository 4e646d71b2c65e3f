"""Decides whether two values mean the same, and names the rule that says so."""
