"""Watched stacks, leases on their checks, and silence."""
