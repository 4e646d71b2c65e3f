"""Alerts, from a destination's settings through the outbox to the message that is sent."""
