import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from keepline_service.errors import SetupError
from keepline_service.store.schema import metadata
from keepline_service.store.upgrading import in_transaction, upgrade
from tests.support.stack import sql


async def test_migrations_run_at_once_and_give_the_declared_schema(empty_database):
    await asyncio.gather(*(upgrade(empty_database) for _ in range(4)))

    def differences(connection):
        # A role named keepline would otherwise make the schema the default one, which has no name.
        connection.dialect.default_schema_name = "public"
        connection.exec_driver_sql("SET LOCAL search_path = public")
        options = {"include_schemas": True, "version_table_schema": "keepline", "compare_type": True}
        return compare_metadata(MigrationContext.configure(connection, opts=options), metadata)

    assert await in_transaction(empty_database, differences) == []
    assert not sql(empty_database, "SELECT FROM pg_class WHERE relnamespace = 'public'::regnamespace")


async def test_a_newer_schema_is_refused(empty_database):
    await upgrade(empty_database)
    sql(empty_database, "UPDATE keepline.alembic_version SET version_num = '9999'")
    with pytest.raises(SetupError, match="newer Keepline"):
        await upgrade(empty_database)
