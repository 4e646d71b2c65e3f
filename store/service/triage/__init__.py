"""Findings as people read them, and muting."""
