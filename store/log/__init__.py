"""The truth: events and the encrypted blobs that they name, in SQLite or PostgreSQL."""
