"""Keeps every build, with what it takes to write its context again. Earlier builds keep their reports."""

from pathlib import Path

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    # asyncpg prepares each statement, so they go one at a time.
    for statement in Path(__file__).with_suffix(".sql").read_text("utf-8").split(";\n")[:-1]:
        op.get_bind().exec_driver_sql(statement)
