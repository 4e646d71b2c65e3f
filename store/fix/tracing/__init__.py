"""Evaluates as much of a configuration as its text tells, and remembers where each value is written."""
