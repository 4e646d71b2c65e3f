"""HTTP: the backend protocol, the API and the feed."""
