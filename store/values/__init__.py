"""Terraform's values: null, unknown, exact numbers, sets, paths, equality, diff and redaction."""
