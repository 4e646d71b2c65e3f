"""Fuzzers. `make fuzz` runs them all; docs/limits.md says what each checks."""
