"""Brings a database to the current schema."""

from pathlib import Path

import asyncpg

from keepline_service.store.database import Db

# Held to the end of the transaction, which also works behind a pooler. The number spells "keepline".
LOCK = "SELECT pg_advisory_xact_lock(7738703050985991781)"


async def migrate(db: Db, url: str) -> None:
    """Most starts find nothing to do, and so save importing Alembic. `db` is a pool on `url`."""
    latest = max(path.name.partition("_")[0] for path in (scripts() / "versions").glob("[0-9]*.py"))
    try:
        if [row[0] for row in await db.fetch("SELECT version_num FROM keepline.alembic_version")] == [latest]:
            return
    except (asyncpg.UndefinedTableError, asyncpg.InsufficientPrivilegeError):
        pass  # The database is new, or the upgrade will say what is wrong with it.
    from keepline_service.store.upgrading import upgrade

    await upgrade(url)


def scripts() -> Path:
    """In the checkout, or beside this package in an installed wheel."""
    home = Path(__file__).parents[2]
    return home.parent / "migrations" if home.name == "service" else home / "keepline_migrations"
