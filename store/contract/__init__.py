"""The types of every reply, which the server, the Python client, `--json`, alerts and OpenAPI share.

A client ignores the fields that a newer daemon adds, and gives a default to those that an older one lacks.
"""
