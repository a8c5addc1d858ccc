import secrets
from pathlib import Path

import asyncpg
import pytest

from tests.support import stack

SCRIPT = Path(__file__).parents[2] / "deploy/readonly-role.sql"


@pytest.mark.slow
def test_the_reader_sees_every_view_and_no_table(database):
    with stack.Process(database) as server, server.client() as client:
        client.session("ticket").append([{"role": "user", "content": "My order number is 20240518001."}])
    for _ in range(2):
        applied = stack.keepline("psql", "-v", "ON_ERROR_STOP=1", "-f", SCRIPT, url=database)
        assert applied.returncode == 0, applied.stderr

    person, password = f"reader_{secrets.token_hex(6)}", secrets.token_hex(12)
    server.sql(f"CREATE ROLE {person} LOGIN PASSWORD '{password}' IN ROLE keepline_reader")
    url = f"postgresql://{person}:{password}@{database.rpartition('@')[2]}"
    try:
        assert stack.sql(url, "SELECT value FROM keepline.session_facts")[0]["value"] == "20240518001"
        relations = server.sql(
            "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'keepline'"
        )
        assert ("api_keys", "BASE TABLE") in map(tuple, relations)
        for name, kind in relations:
            if kind == "VIEW":
                stack.sql(url, f"SELECT * FROM keepline.{name}")
                writes = f"SELECT has_table_privilege('keepline.{name}', 'INSERT, UPDATE, DELETE')"
                assert not stack.sql(url, writes)[0][0]
                continue
            for statement in ("SELECT FROM", "DELETE FROM"):
                with pytest.raises(asyncpg.InsufficientPrivilegeError):
                    stack.sql(url, f"{statement} keepline.{name}")
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            stack.sql(url, "CREATE TABLE keepline.mine ()")
    finally:
        server.sql(f"DROP ROLE {person}")
