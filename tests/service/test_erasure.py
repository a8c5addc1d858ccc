"""After an erasure nothing of the text is left, and nothing brings it back."""

import subprocess

import pytest

from keepline import NotFoundError
from keepline_service.store.embedded import binary
from keepline_service.store.schema import metadata
from tests.support.stack import eventually
from tests.support.talk import chatter, user


def dump(server):
    """Every row, with bytea spelled out."""
    text = subprocess.run([binary("pg_dump"), "--data-only", server.url], capture_output=True, check=True).stdout
    return text.decode()


def mentions(text, word):
    return word in text or word.encode().hex() in text


def fill(client, session_id, user_id, word):
    """Puts the word into every table that can hold text."""
    session = client.session(session_id, user_id=user_id, system=word, state={"s": word}, max_input_tokens=700)
    session.append([user(f"Never leave it with the {word}. I want a {word} refund."), *chatter(40)])
    session.put_fact("entity", "note", word)
    session.consolidate()
    session.build_context(append=[user(f"What about the {word}?")], documents=[{"id": word, "text": word}])
    assert session.check_reply(f"We have refunded $500 for the {word}.").action == "review"
    return session


def rows_of(server, pk):
    tables = [table.fullname for table in metadata.tables.values() if "session_pk" in table.c]
    return {table for table in tables if server.sql(f"SELECT FROM {table} WHERE session_pk = $1 LIMIT 1", pk)}


def test_a_dump_holds_nothing_of_a_deleted_user(client, replica, server, name):
    sessions = [fill(client, f"{name}-{n}", f"{name}-gone", "quokkaword") for n in range(2)]
    fill(client, f"{name}-other", f"{name}-stays", "wombatword")
    ((pk,),) = server.sql("SELECT pk FROM keepline.sessions WHERE id = $1", sessions[0].id)
    eventually(lambda: {"keepline.builds", "keepline.postings", "keepline.verdicts"} <= rows_of(server, pk))
    assert mentions(dump(server), "quokkaword")
    sessions[0].build_context()

    assert replica.delete_user(f"{name}-gone") == 2
    with pytest.raises(NotFoundError):
        sessions[0].build_context()
    assert "quokka" not in str(client.session(sessions[1].id).build_context().body)
    left = dump(server)
    assert not mentions(left, "quokkaword") and f"{name}-gone" not in left and mentions(left, "wombatword")
    assert not rows_of(server, pk)


def test_a_deleted_sessions_facts_leave_the_stored_blocks_of_its_siblings(client, server, name):
    first = fill(client, f"{name}-1", name, "numbatword")
    assert "numbatword" in str(client.session(f"{name}-2", user_id=name).build_context().body)
    assert first.delete() and not first.delete()
    assert not mentions(dump(server), "numbatword")


def test_a_session_expires_only_if_asked_to(client, name):
    kept = client.session(f"{name}-kept")
    client.session(f"{name}-brief").append([user("Hi")])
    client.session(f"{name}-brief", ttl_seconds=1)
    busy = client.session(f"{name}-long", ttl_seconds=3600)
    eventually(lambda: len(list(client.sessions(query=name))) < 3)
    assert {session.id for session in client.sessions(query=name)} == {kept.id, busy.id}
