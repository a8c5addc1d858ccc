"""Lets a model's note, like an operator's fact, cite no message."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.execute(
        "ALTER TABLE keepline.facts DROP CONSTRAINT has_evidence, ADD CONSTRAINT has_evidence "
        "CHECK (extractor IN ('operator', 'remember') OR (quote <> '' AND origin_seq > 0))"
    )
