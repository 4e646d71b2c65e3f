"""Alembic's entry point. The daemon passes in a connection that is already inside a transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
