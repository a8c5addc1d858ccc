"""Adds templates: versioned settings that sessions follow."""

from pathlib import Path

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for statement in Path(__file__).with_suffix(".sql").read_text("utf-8").split(";\n")[:-1]:
        op.get_bind().exec_driver_sql(statement)
