"""Gives facts a subject, a due date and two more ways to end, and records the extractor's tokens."""

from pathlib import Path

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # asyncpg prepares each statement, so they go one at a time.
    for statement in Path(__file__).with_suffix(".sql").read_text("utf-8").split(";\n")[:-1]:
        op.get_bind().exec_driver_sql(statement)
