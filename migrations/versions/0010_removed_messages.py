"""Counts the messages that have left each user's index, so that ranking knows how many are in it."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.get_bind().exec_driver_sql("ALTER TABLE keepline.users ADD removed BIGINT DEFAULT 0 NOT NULL")
