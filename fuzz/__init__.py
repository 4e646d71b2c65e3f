"""Fuzzers. `make fuzz` runs them all; docs/architecture.md says what each checks."""
