"""Words that are taken out of one session leave the user's other sessions too, and what those have stored."""

import pytest

from keepline.tools import SCHEMAS, MemoryTools
from tests.support.providers import text_of
from tests.support.returning import CLUE, QUESTION, SAID, Customer
from tests.support.stack import eventually
from tests.support.talk import TOOLS, assistant, call, chatter, result, user


@pytest.fixture
def customer(client, name):
    return Customer(client, name)


def erase(server, client, source):
    source.erase_message(3)


def rewind(server, client, source):
    source.rewind(2)


def delete(server, client, source):
    source.delete()


def expire(server, client, source):
    client.session(source.id, ttl_seconds=60)
    server.sql(
        "UPDATE keepline.sessions SET updated_at = now() - interval '1 hour', expires_after = now() WHERE id = $1",
        source.id,
    )
    eventually(lambda: not list(client.sessions(query=source.id)))


def stop_giving(server, client, source):
    client.session(source.id, gives_memory=False)


def retract(server, client, source):
    for fact in source.facts():
        if fact.origin_seq == 3:
            source.retract_fact(fact)


def stored_state(server, user_id):
    return b"".join(row[0] for row in server.sql("SELECT carry FROM keepline.sessions WHERE user_id = $1", user_id))


def source_of(customer, scope):
    """A session whose third message is `SAID`, with a fact drawn from it."""
    source = customer.session(*chatter(1), user(SAID), assistant("How lovely."))
    source.put_fact("entity", "role", "lighthouse keeper", quote="a lighthouse keeper", origin_seq=3, scope=scope)
    return source


# With a full window, recall is stored with a checkpoint of its own. A user's fact is quoted in the usual one.
@pytest.mark.parametrize(("scope", "history"), [("session", 0), ("user", 40)], ids=["recall", "checkpoint"])
@pytest.mark.parametrize("remove", [erase, rewind, delete, expire, stop_giving, retract])
def test_removed_words_leave_a_tool_loop_and_what_it_stored(server, client, replica, customer, remove, scope, history):
    source = source_of(customer, scope)
    customer.session(user("My daughter has taken up the oboe."))
    session = customer.session(*chatter(history), tools=TOOLS, max_input_tokens=1500)
    session.build_context(append=[user(QUESTION)])
    assert SAID in text_of(session.build_context(append=[call("a"), result("a", "none")]).body)
    assert CLUE.encode() in stored_state(server, customer.id)

    remove(server, client, source)
    assert CLUE.encode() not in stored_state(server, customer.id)
    cold = replica.get_session(session.id).build_context(trial=True)
    warm = session.build_context(append=[call("b"), result("b", "none")])
    searched = MemoryTools(session).call("search_history", {"query": "daughter"})
    for text in (text_of(cold.body), text_of(warm.body), searched, customer.asks()):
        assert "oboe" in text and CLUE not in text


@pytest.mark.parametrize("remove", [erase, rewind, delete, stop_giving, retract])
def test_words_removed_before_they_were_indexed_are_never_recalled(server, client, customer, remove):
    remove(server, client, source_of(customer, "session"))
    assert CLUE not in customer.asks()


def test_a_rewound_place_is_recalled_with_its_new_words_only(customer):
    source = customer.tells()
    assert CLUE in customer.asks()
    source.rewind(0)
    source.append([user("The boiler hums.")])
    assert not customer.session().search("daughter", with_other_sessions=True)
    assert "boiler hums" in customer.asks("What did I say about the boiler?")


def test_a_retracted_value_does_not_come_back_in_the_reply_that_repeated_it(customer):
    source = customer.session(user("My phone number is 415-555-0142."), assistant("I have 415-555-0142 as your phone."))
    source.append([user("The phone has a cracked screen.")])
    source.retract_fact(next(fact for fact in source.facts() if fact.key == "phone"))
    context = customer.asks("What did I tell you about my phone?")
    assert "cracked screen" in context and "0142" not in context


def test_a_retraction_marks_what_the_sessions_own_tool_loop_recalled(customer):
    session = customer.session(user(SAID), *chatter(60), tools=TOOLS, max_input_tokens=1500)
    fact = session.put_fact("entity", "role", "the lead", quote="the lead", origin_seq=1)
    assert f"user: «{SAID}»" in text_of(session.build_context(append=[user(QUESTION)]).body)
    session.retract_fact(fact)
    context = session.build_context(append=[call("a"), result("a", "none")])
    assert f"user (since superseded): «{SAID}»" in text_of(context.body)


def test_an_erased_message_does_not_come_back_as_a_forks_copy(customer):
    parent = customer.tells()
    parent.fork(f"{parent.id}-branch").append([user("My daughter likes the banjo.")])
    parent.erase_message(1)
    context = customer.asks()
    assert "banjo" in context and CLUE not in context


def test_an_erased_user_starts_from_nothing(server, client, customer):
    customer.tells()
    session = customer.session(tools=TOOLS)
    assert CLUE in text_of(session.build_context(append=[user(QUESTION)]).body)
    client.delete_user(customer.id)
    assert not server.sql("SELECT FROM keepline.user_postings WHERE user_id = $1", customer.id)
    again = client.session(session.id, user_id=customer.id, tools=TOOLS)
    assert CLUE not in text_of(again.build_context(append=[user(QUESTION)]).body)


def test_a_stored_tool_answer_is_this_sessions_own_message_and_spreads_no_further(customer):
    source, session = customer.tells(), customer.session(user("Look her up."), tools=SCHEMAS)
    answer = MemoryTools(session).call("search_history", {"query": "daughter"})
    session.append([call("a", name="search_history"), result("a", answer)])
    source.delete()
    assert CLUE in text_of(session.build_context().body)
    assert not session.search(CLUE) and CLUE not in customer.asks("What did I say when you looked her up?")
    session.erase_message(3)
    assert CLUE not in text_of(session.build_context().body)


def test_a_deleted_or_rewound_message_no_longer_counts_toward_how_rare_a_word_is(client, name):
    def score():
        (hit,) = asker.search("otters", with_other_sessions=True)
        return hit.score

    asker, said = client.session(name, user_id=name), client.session(f"{name}-said", user_id=name)
    said.append([user("The otters are back.")])
    before = score()
    gone = client.session(f"{name}-gone", user_id=name)
    for session in (said, gone):
        session.append(chatter(20))
    assert score() > before
    gone.delete()
    said.rewind(1)
    assert score() == before
