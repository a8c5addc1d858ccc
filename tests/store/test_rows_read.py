"""How many rows Postgres reads for a long session, where a poor plan would read far more."""

import asyncio

import pytest

from keepline_service.recall.postings import Place
from keepline_service.store import inspection, recalled
from keepline_service.store.pool import connect
from tests.support import stack
from tests.support.talk import user

MANY = 5000
ADD_SESSIONS = """
INSERT INTO keepline.sessions (tenant, id, settings) SELECT 'others', n, '{}' FROM generate_series(1, 500) n
"""
# These copy the one fact and the one build: many times for their own session, and 20 times for each other one.
COPIES = f"keepline.sessions s, generate_series(1, CASE s.id WHEN 'long' THEN {MANY} ELSE 20 END) n"
ADD_ENDED_FACTS = f"""
INSERT INTO keepline.facts SELECT copy.* FROM keepline.facts f, {COPIES},
    json_populate_record(
        f, json_build_object('session_pk', s.pk, 'id', f.id + n, 'origin_seq', 2 + n, 'status', 'retracted')
    ) copy
"""
ADD_BUILDS = f"""
INSERT INTO keepline.builds (session_pk, last_seq, turn, input_tokens, history_tokens, built_at, report)
SELECT s.pk, b.last_seq + n, 1, 1, 1, b.built_at, (b.report::jsonb || jsonb_build_object('last_seq', b.last_seq + n))
FROM keepline.builds b, {COPIES}
"""
ROWS_READ = "SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) FROM pg_index WHERE indrelid = to_regclass($1)"


@pytest.fixture(scope="module")
def long_session(postgres, migrated):
    """The URL and the pk of one long session among many short ones, which Postgres plans for."""
    with stack.database(postgres, copy_of=migrated) as url:
        with stack.Process(url, "--no-worker") as server, server.client() as client:
            said = [user("My order number is SF-129377."), user("It has still not come.")]
            client.session("long").build_context(append=said)
            ((pk,),) = stack.eventually(lambda: server.sql("SELECT session_pk FROM keepline.builds"))
        for statement in (ADD_SESSIONS, ADD_ENDED_FACTS, ADD_BUILDS, "VACUUM ANALYZE keepline.facts"):
            stack.sql(url, statement)
        yield url, pk


def counting_rows(url, table, read):
    async def run():
        async with connect(url, 1) as pool, pool.transaction() as db:
            ((before,),) = await db.fetch(ROWS_READ, table)
            found = await read(db)
            ((after,),) = await db.fetch(ROWS_READ, table)
            return found, after - before

    return asyncio.run(run())


def test_recalling_a_message_reads_only_the_newest_ended_facts(long_session):
    url, pk = long_session
    found, rows = counting_rows(url, "keepline.facts", lambda db: recalled.at(db, pk, [Place(pk, 2)]))
    assert found[pk, 2].text == "It has still not come."
    assert 0 < rows < MANY / 10


def test_the_inspectors_chart_does_not_read_all_builds_for_each_point_when_postgres_has_no_statistics(long_session):
    url, pk = long_session
    found, rows = counting_rows(url, "keepline.builds", lambda db: inspection.sampled_builds(db, pk, MANY + 2, 101))
    assert [build.report.last_seq for build in found] == list(range(2, MANY + 3, MANY // 100))
    assert 0 < rows < 10 * MANY
