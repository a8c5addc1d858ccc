"""An upgrade drops the search index of version 0.1.0. It comes back by itself, and nothing is missed meanwhile."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import stack
from tests.support.providers import text_of
from tests.support.released import SECRETS, restore
from tests.support.stack import eventually
from tests.support.talk import user

UNINDEXED = "SELECT id FROM keepline.sessions WHERE unindexed"


def found(hits):
    return sorted((hit.session_id, hit.seq) for hit in hits)


def search_within(client):
    assert found(client.get_session("bicycle").search("saddle")) == [("bicycle", 6)]
    assert found(client.get_session("bicycle").search("ZX99001177")) == [("bicycle", 5)]
    assert found(client.get_session("车灯").search("补发")) == [("车灯", 3)]


def search_across(client):
    later = client.get_session("bicycle-again")
    assert found(later.search("latex", with_other_sessions=True)) == [("bicycle", 2)]
    assert found(later.search("deliveries", with_other_sessions=True)) == [("bicycle", 7)]
    assert not later.search(" ".join([*SECRETS, "ZX99001177"]), with_other_sessions=True)


def search_a_user(client):
    assert found(client.search_user("ines", "latex")) == [("bicycle", 2)]
    assert found(client.search_user("zhou", "补发")) == [("车灯", 3)]


def ask(session, question):
    return session.build_context(append=[user(question)], trial=True)


def recall_within(client):
    assert 2 in ask(client.get_session("bicycle"), "What did I say about latex?").report.recalled_seqs


def recall_across(client):
    context = text_of(ask(client.get_session("bicycle-again"), "What did I say about latex and my card?").body)
    assert "I am allergic to latex" in context and "earlier session, user: «I prefer morning deliveries." in context
    assert not [secret for secret in SECRETS if secret in context]
    assert "补发车灯。»" in text_of(ask(client.session("回头客", user_id="zhou"), "你们之前说补发什么？").body)


READERS = [search_within, search_across, search_a_user, recall_within, recall_across]


@pytest.fixture(scope="module")
def upgraded(postgres):
    with stack.database(postgres) as url:
        restore(url)
        assert stack.sql(url, "SELECT FROM keepline.postings")
        with stack.Process(url, "--no-worker", cache_mb=0) as server, server.client() as client:
            assert not server.sql("SELECT FROM keepline.postings") and len(server.sql(UNINDEXED)) == 3
            yield server, client


def drop_index(server):
    """Puts back, in one statement, what the upgrade left. Any reader may have indexed a part of it since."""
    server.sql(
        "WITH a AS (DELETE FROM keepline.postings), b AS (DELETE FROM keepline.user_postings), "
        "c AS (UPDATE keepline.messages SET shared_text = NULL) "
        "UPDATE keepline.sessions SET indexed_seq = 0, user_chunks = '{}'"
    )


@pytest.mark.parametrize("reader", READERS)
def test_the_first_reader_misses_nothing_with_no_worker(upgraded, reader):
    server, client = upgraded
    drop_index(server)
    reader(client)


def entries(server):
    """Each index's size in bytes. A message that was indexed twice would add to it."""
    sizes = "SELECT sum(length(data)) FROM keepline.{}"
    return [server.sql(sizes.format(table))[0][0] for table in ("postings", "user_postings")]


def test_the_worker_rebuilds_it_unasked_and_readers_miss_nothing_during_or_after(upgraded):
    server, client = upgraded
    drop_index(server)
    with stack.Process(server.url, command="worker"):
        eventually(lambda: not server.sql(UNINDEXED))
        alone = entries(server)
        for reader in READERS:
            reader(client)

        # Several readers and the worker now index the same messages at once.
        drop_index(server)
        with ThreadPoolExecutor(len(READERS)) as threads:
            list(threads.map(lambda reader: reader(client), READERS))
        eventually(lambda: not server.sql(UNINDEXED))
        assert entries(server) == alone
