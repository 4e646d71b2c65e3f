"""Uploads, and the verdict on each plan."""
