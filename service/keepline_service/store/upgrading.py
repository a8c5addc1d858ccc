"""Runs the migrations, through Alembic."""

from collections.abc import Callable
from typing import TypeVar
from uuid import uuid4

import asyncpg
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects.postgresql.asyncpg import AsyncAdapt_asyncpg_connection as Adapted
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.util import await_only

from keepline_service.errors import SetupError
from keepline_service.store.migrate import LOCK, scripts
from keepline_service.store.url import connect_options

T = TypeVar("T")


async def upgrade(url: str) -> None:
    """Safe to run from several processes at once: they take turns, in one transaction each."""
    try:
        await in_transaction(url, _upgrade)
    except CommandError as error:
        raise SetupError(f"the database was migrated by a newer Keepline; upgrade this one ({error})") from None
    except sa.exc.DBAPIError as error:
        raise SetupError(f"cannot migrate the database: {error.orig}") from None


async def in_transaction(url: str, work: Callable[[sa.Connection], T]) -> T:
    def connect() -> Adapted:
        # asyncpg reads libpq URLs, which SQLAlchemy does not. Unique statement names suit a pooler.
        connection = await_only(asyncpg.connect(**connect_options(url), statement_cache_size=0))
        return Adapted(engine.dialect.dbapi, connection, 0, lambda: f"keepline_{uuid4().hex}")  # type: ignore[no-untyped-call]

    engine = create_async_engine("postgresql+asyncpg://", creator=connect, poolclass=sa.NullPool)
    async with engine.begin() as connection:
        return await connection.run_sync(work)


def _upgrade(connection: sa.Connection) -> None:
    if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
        raise SetupError(f"the database's encoding is {encoding}; create one with ENCODING 'UTF8'")
    connection.exec_driver_sql(LOCK)
    # CREATE SCHEMA IF NOT EXISTS would need the right to create one even when it is there.
    if connection.exec_driver_sql("SELECT to_regnamespace('keepline') IS NULL").scalar():
        connection.exec_driver_sql("CREATE SCHEMA keepline")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(scripts()).replace("%", "%%"))
    command.upgrade(config, "head")
