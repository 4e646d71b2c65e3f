"""Stores the events and the encrypted blobs that they name, in SQLite or PostgreSQL. All else derives from them."""
