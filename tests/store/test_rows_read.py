"""What a turn reads from Postgres does not grow with the session."""

import asyncio

from keepline_service.recall.postings import Place
from keepline_service.store import recalled
from keepline_service.store.pool import connect
from tests.support.talk import user

ENDED_FACTS = 5000
ADD_ENDED_FACTS = """
INSERT INTO keepline.facts
SELECT (json_populate_record(f, json_build_object('id', f.id + n, 'status', 'retracted'))).*
FROM keepline.facts f, generate_series(1, $2) n WHERE f.session_pk = $1
"""
FACTS_READ = """
SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = 'keepline.facts'::regclass
"""


def test_recalling_a_message_reads_only_the_newest_ended_facts(server, client, name):
    session = client.session(name)
    session.append([user("My order number is SF-129377."), user("It has still not come.")])
    ((pk,),) = server.sql("SELECT pk FROM keepline.sessions WHERE id = $1", name)
    server.sql(ADD_ENDED_FACTS, pk, ENDED_FACTS)
    server.sql("ANALYZE keepline.facts")

    async def recall():
        async with connect(server.url, 1) as pool, pool.transaction() as db:
            ((before,),) = await db.fetch(FACTS_READ)
            (said,) = (await recalled.at(db, pk, [Place(pk, 2)])).values()
            ((after,),) = await db.fetch(FACTS_READ)
            return said.text, after - before

    text, facts_read = asyncio.run(recall())
    assert text == "It has still not come."
    assert 0 < facts_read < ENDED_FACTS / 10
