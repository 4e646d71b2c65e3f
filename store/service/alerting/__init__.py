"""Destinations and the outbox."""
