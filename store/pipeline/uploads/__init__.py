"""Talking to the daemon: the HTTP client, its credentials, and the uploads of a run."""
