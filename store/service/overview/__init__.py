"""The feed, the runs, and each stack's status."""
