"""Alembic's entry point. `keepline migrate` supplies the connection, already locked."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table_schema="keepline")
context.run_migrations()
