"""Finding out who sent a request."""
