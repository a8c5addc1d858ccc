"""Statements that are written in SQLAlchemy Core and compiled once."""

from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, Protocol

import asyncpg
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.sql.compiler import SQLCompiler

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
# Above any pk or row id, so that a first page can ask for what is before it.
PAST_ANY_ID = 2**62
_DIALECT = PGDialect_asyncpg(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]


class Db(Protocol):
    """The pool, or one connection in a transaction."""

    def fetch(self, query: str, *args: Any) -> Awaitable[list[Row]]: ...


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

    def bind(self, values: dict[str, Any]) -> tuple[str, list[Any]]:
        sql, names, constants = self._compiled
        values |= constants
        return sql, [values[name] for name in names]

    async def __call__(self, db: Db, **values: Any) -> list[Row]:
        sql, args = self.bind(values)
        return await db.fetch(sql, *args)

    async def one(self, db: Db, **values: Any) -> Row | None:
        rows = await self(db, **values)
        return rows[0] if rows else None


def arg(name: str, kind: Any = None) -> sa.BindParameter[Any]:
    # The suffix keeps it apart from the names that SQLAlchemy reserves for columns.
    return sa.bindparam(f"{name}_", type_=kind)


def sql(text: str) -> sa.ColumnClause[Any]:
    """A constant that the planner has to see, such as the condition of a partial index."""
    return sa.literal_column(text)


# Among a statement's outputs, this lets its transaction commit without waiting for the disk.
NO_FLUSH = sa.func.set_config(sql("'synchronous_commit'"), sql("'off'"), sa.true())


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
