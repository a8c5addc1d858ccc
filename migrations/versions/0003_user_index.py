"""Indexes messages by passage and across a user's sessions. The old index is dropped, and is rebuilt on its own."""

import re
from pathlib import Path

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # asyncpg prepares each statement, so they go one at a time. Inside a function, the next line is indented or is END.
    for statement in re.split(r";\n(?! |END)", Path(__file__).with_suffix(".sql").read_text("utf-8"))[:-1]:
        op.get_bind().exec_driver_sql(statement)
