"""Fuzzers. `make fuzz` runs them all; docs/contributing.md says what each checks."""
