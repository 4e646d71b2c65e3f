"""Runs `terraform` or `tofu`, and uploads what they did. Nothing here prints: a `Reporter` is told."""
