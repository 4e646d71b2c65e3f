"""The backend, and every version and resource that it has held."""
