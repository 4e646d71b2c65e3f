"""Verdicts and causes: history in, findings out."""
