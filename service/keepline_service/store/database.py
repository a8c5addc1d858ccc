"""The connection pool, and statements that are written in SQLAlchemy Core and compiled once."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import asyncpg
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.sql.compiler import SQLCompiler

from keepline_service.errors import SetupError

if TYPE_CHECKING:
    Pool = asyncpg.Pool[asyncpg.Record]

Row = asyncpg.Record

# The database is away or gave up on the transaction. Trying again can succeed.
TRANSIENT = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.TransactionRollbackError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)
_DIALECT = PGDialect_asyncpg(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]


class Db(Protocol):
    """The pool, or one connection in a transaction."""

    async def fetch(self, query: str, *args: Any) -> list[Row]: ...


class Query:
    """Runs on asyncpg directly: SQLAlchemy's own execution costs as much as a short statement."""

    def __init__(self, statement: sa.ClauseElement) -> None:
        self._statement = statement

    @cached_property
    def _compiled(self) -> tuple[str, list[str], dict[str, Any]]:
        compiled = self._statement.compile(dialect=_DIALECT)
        assert isinstance(compiled, SQLCompiler)
        constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
        return compiled.string, [name.removesuffix("_") for name in compiled.positiontup or ()], constants

    async def __call__(self, db: Db, **values: Any) -> list[Row]:
        sql, names, constants = self._compiled
        values |= constants
        return await db.fetch(sql, *[values[name] for name in names])

    async def one(self, db: Db, **values: Any) -> Row | None:
        rows = await self(db, **values)
        return rows[0] if rows else None


def arg(name: str, kind: Any = None) -> sa.BindParameter[Any]:
    # The suffix keeps it apart from the names that SQLAlchemy reserves for columns.
    return sa.bindparam(f"{name}_", type_=kind)


def sql(text: str) -> sa.ColumnClause[Any]:
    """A constant that the planner has to see, such as the condition of a partial index."""
    return sa.literal_column(text)


def records(table: sa.Table, name: str) -> sa.TableValuedAlias:
    """Rows of `table` from one JSON parameter: any number of rows, with one statement and one plan."""
    rows = sa.func.json_populate_recordset(sql(f"NULL::{table.fullname}"), sa.cast(arg(name, sa.Text), sa.JSON))
    return rows.table_valued(*(sa.column(column.name, column.type) for column in table.c))


def each(name: str, kind: Any, lookup: Callable[[sa.ColumnElement[Any]], sa.Select[Any]]) -> sa.Select[Any]:
    """Runs `lookup` for each value of an array parameter.

    With `= ANY`, a plan made while the table was small may scan all of a session's rows for ever after.
    OFFSET 0 keeps the planner from turning the index probes back into such a join.
    """
    values = sa.func.unnest(arg(name, sa.ARRAY(kind))).table_valued("value").render_derived()
    found = lookup(values.c.value).offset(sql("0")).lateral()
    return sa.select(found).select_from(values.join(found, sa.true()))


def nested(select: sa.Select[Any]) -> sa.ColumnElement[Any]:
    """The rows of `select` as one array of tuples, so that one statement can read several tables."""
    return sa.func.array(select.with_only_columns(sa.func.row(*select.selected_columns)).scalar_subquery())


def storable(text: str) -> str:
    """Postgres text cannot hold NUL. This is for readable copies; originals are kept as JSON."""
    return text.replace("\0", "␀")


async def connect(url: str, *, size: int, pooler: bool) -> "Pool":
    async def keep_state(_: object) -> None:
        """Keepline sets nothing on a connection, so it skips the pool's reset statement."""

    try:
        return await asyncpg.create_pool(
            url,
            min_size=1,
            max_size=size,
            reset=keep_state,
            timeout=5,
            command_timeout=120,
            statement_cache_size=0 if pooler else 256,
            max_cached_statement_lifetime=0,
        )
    except (OSError, ValueError, asyncpg.PostgresError) as error:
        raise SetupError(f"cannot connect to Postgres; check KEEPLINE_DATABASE_URL: {error or 'timed out'}") from None


@asynccontextmanager
async def transaction(pool: "Pool") -> AsyncIterator[Db]:
    async with pool.acquire() as connection, connection.transaction():
        yield connection


async def close(pool: "Pool") -> None:
    """A database that has stopped answering must not hold up a shutdown."""
    with suppress(*TRANSIENT):
        await asyncio.wait_for(pool.close(), 5)
