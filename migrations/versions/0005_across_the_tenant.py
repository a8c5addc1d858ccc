"""Adds what answers questions across a tenant: lookups by identifier, promises, flagged replies and token totals."""

import re
from pathlib import Path

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    # asyncpg prepares each statement, so they go one at a time. Inside a function, the next line is indented or is END.
    for statement in re.split(r";\n(?! |END)", Path(__file__).with_suffix(".sql").read_text("utf-8"))[:-1]:
        op.get_bind().exec_driver_sql(statement)
