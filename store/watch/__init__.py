"""Scheduled checks: what the daemon and `driftlog watch` both run."""
