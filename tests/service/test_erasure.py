"""After an erasure nothing of the text is left, and nothing brings it back."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from keepline import ConflictError, KeeplineError, NotFoundError
from keepline_service.store.schema import metadata
from tests.support import providers, stack
from tests.support.model import Model, extraction
from tests.support.stack import eventually
from tests.support.talk import WORDS, assistant, awkward, chatter, user


def dump(server):
    """Every row, with bytea spelled out. Not through pg_dump, whose settings would stay on a pooler's connections."""
    tables = server.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'keepline'")
    rows = server.sql(" UNION ALL ".join(f"SELECT one::text FROM keepline.{name} one" for (name,) in tables))
    return "\n".join(text for (text,) in rows)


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
    client.template(name, blocks={"tone": "Be kind."})
    client.session(sessions[0].fork(f"{name}-fork").id, template=name).build_context()
    fill(client, f"{name}-other", f"{name}-stays", "wombatword")
    ((pk,),) = server.sql("SELECT pk FROM keepline.sessions WHERE id = $1", sessions[0].id)
    eventually(
        lambda: {f"keepline.{t}" for t in ("build_parts", "builds", "postings", "verdicts")} <= rows_of(server, pk)
    )
    assert mentions(dump(server), "quokkaword")
    sessions[0].build_context()

    assert replica.delete_user(f"{name}-gone") == 3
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


def test_an_erased_message_is_in_no_table_and_no_replicas_context(client, replica, server, name):
    word = "pangolinword"
    first, second = (client.session(f"{name}-{n}", user_id=name, max_input_tokens=900) for n in (1, 2))
    said = user(f"Never leave it with the {word}. My order number is 77123409.", id="m1", pin=True, metadata=word)
    batch = [said, *chatter(30)]
    first.append(batch, request_id="once")
    first.put_fact("preference", "door", word, quote=word, origin_seq=1)
    first.consolidate()
    assert first.check_reply(f"We have refunded $500. Never leave it with the {word}.").action == "review"
    for session in (first, second):
        assert word in str(session.build_context(append=[user("Where should it not be left?")]).body)
    turns = [(message.seq, message.turn) for message in first.messages()]

    with pytest.raises(ConflictError):
        first.erase_message(1, expected_revision=0)
    assert replica.get_session(first.id).erase_message(1) and not first.erase_message(1)
    assert first.append(batch, request_id="once").first_seq == 1 and first.append([said]).skipped == 1
    for session in (first, second):
        assert word not in str(session.build_context().body)
    left = dump(server)
    assert not mentions(left, word) and not mentions(left, "77123409")
    assert not first.search(word) and first.search("breeze")
    info, messages = first.info(), list(first.messages())
    assert [(message.seq, message.turn) for message in messages] == turns and not info.pinned_seqs
    assert messages[0].to_dict()["content"] == "[erased]"
    assert info.history_tokens == sum(message.tokens for message in messages)
    with pytest.raises(KeeplineError, match="no message 999"):
        first.erase_message(999)


def test_contexts_stay_valid_whatever_is_erased(client, name):
    rng, session = random.Random(3), client.session(name, max_input_tokens=30_000)
    last = session.append(awkward(rng, 40)).last_seq
    turns = [message.turn for message in session.messages()]
    for count, seq in enumerate(rng.sample(range(1, last + 1), last), 1):
        session.erase_message(seq)
        if count % 10 == 0:
            for profile in ("openai", "openai-responses", "anthropic", "gemini", "deepseek", "mistral"):
                providers.check(session.build_context(profile=profile).body, profile)
    bodies = [message.to_dict() for message in session.messages()]
    assert not [word for word in WORDS if word in str(bodies)]
    copy = client.session(f"{name}-copy")
    copy.append(bodies)
    assert [message.turn for message in copy.messages()] == turns


def test_reasoning_that_was_signed_over_erased_text_is_left_out(client, name):
    session = client.session(name, profile="anthropic")
    session.build_context(append=[user("Hello there")])
    thought = [{"type": "thinking", "thinking": "Hm", "signature": "signed"}, {"type": "text", "text": "Hi"}]
    assert "signed" in str(session.build_context(append=[assistant(thought), user("Well")]).body)
    session.erase_message(1)
    assert "signed" not in str(session.build_context().body)


@pytest.mark.slow
def test_a_running_job_and_the_vectors_keep_nothing_of_an_erased_message(database):
    def script(request):
        if "input" in request:
            data = [{"index": n, "embedding": [1.0, 0.5]} for n in range(len(request["input"]))]
            return {"object": "list", "model": "m", "data": data}
        model.released.wait(20)
        return extraction(summary="They spoke of an okapi." if "okapi" in str(request) else "Small talk.")

    with Model(script) as model:
        settings = {"extractor_model": "m", "extractor_base_url": model.url}
        if vectors := stack.sql(database, "SELECT FROM pg_available_extensions WHERE name = 'vector'"):
            settings |= {"embedding_model": "m", "embedding_base_url": model.url}
        with stack.Process(database, **settings) as server, server.client() as client, ThreadPoolExecutor() as pool:
            session = client.session("zoo")
            session.append([user("There was an okapi by the gate"), *chatter(1)])
            job = pool.submit(session.consolidate)
            eventually(lambda: any("messages" in request for request in model.requests))
            eventually(lambda: not vectors or server.sql("SELECT FROM keepline.vectors WHERE seq = 1"))
            session.erase_message(1)
            model.released.set()
            assert job.result() == 3 and not mentions(dump(server), "okapi")
            assert not vectors or not server.sql("SELECT FROM keepline.vectors WHERE seq = 1")
