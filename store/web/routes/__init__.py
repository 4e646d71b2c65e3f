"""The routes of the backend protocol and of the API."""
