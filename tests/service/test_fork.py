"""A fork is a session of its own, and the user's other sessions see what it copied only once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from keepline import ConflictError, KeeplineError, NotFoundError
from tests.support.talk import assistant, chatter, user

OLD, NEW = "415-555-0134", "415-555-0199"
HERON = "The heron statue stood beside the blue greenhouse."


def facts(session, **options):
    return [(f.key, f.value, f.status, f.later_words) for f in session.facts(**options)]


def phones(session):
    return [fact.value for fact in session.facts() if fact.key == "phone"]


def test_a_fork_at_any_seq_has_the_facts_as_they_stood_then(client, name):
    parent, stood = client.session(name, user_id=name), [[]]
    for message in (
        user(f"My phone number is {OLD}. I am allergic to walnuts."),
        assistant("I will send you a voucher by Friday."),
        user(f"Sorry, my phone number is {NEW}."),
        assistant("The voucher has been sent."),
        user("The walnuts turned out to be fine."),
    ):
        parent.append([message])
        stood.append(facts(parent, history=True))
    assert "superseded" in str(stood[-1])
    for seq, expected in enumerate(stood):
        branch = parent.fork(f"{name}-{seq}", seq)
        assert facts(branch, history=True) == expected
        assert list(branch.messages()) == list(parent.messages())[:seq]
        assert (NEW in str(branch.build_context(append=[user("What is my phone number?")]).body)) == (seq >= 3)
    assert facts(parent, history=True) == stood[-1]


def test_a_fork_keeps_settings_pins_and_summaries_and_outlives_its_parent(client, replica, server, name):
    parent = client.session(name, system="Be brief.", max_input_tokens=900)
    parent.append([user("Deliveries go to gate nine.", pin=True), user(HERON), *chatter(40)])
    parent.consolidate()
    middle = parent.append(chatter(10)).first_seq + 3
    parent.consolidate()
    whole, part = parent.fork(f"{name}-whole"), parent.fork(f"{name}-part", middle)
    summaries = "SELECT first_seq, last_seq, summary FROM keepline.session_summaries WHERE session_id = $1 ORDER BY 1"
    assert server.sql(summaries, whole.id) == server.sql(summaries, name) != []
    assert whole.info().settings == parent.info().settings
    assert whole.build_context().body == parent.build_context().body
    assert part.info().history_tokens == sum(message.tokens for message in part.messages())

    whole.rewind(0)
    assert parent.search("heron") and parent.delete()
    body = str(replica.get_session(part.id).build_context(append=[user("Where did the heron statue stand?")]).body)
    assert "gate nine" in body and "blue greenhouse" in body
    assert part.consolidate() == middle + 1


@pytest.mark.parametrize("remove", [lambda session: session.delete(), lambda session: session.rewind(0)])
def test_other_sessions_get_the_copies_once_for_as_long_as_one_is_left(client, name, remove):
    parent = client.session(name, user_id=name)
    parent.append([user(f"My phone number is {OLD}."), assistant("Noted."), user(HERON), assistant("Lovely.")])
    first, second = parent.fork(f"{name}-1"), parent.fork(f"{name}-2")
    third = first.fork(f"{name}-3")
    other = client.session(f"{name}-other", user_id=name)

    def seen():
        body = str(other.build_context(append=[user("Where did I say the heron statue stood?")]).body)
        hits = [hit for hit in other.search("heron greenhouse", with_other_sessions=True) if hit.text == HERON]
        return phones(other), body.count("blue greenhouse"), len(hits)

    for session in (first, parent, third, second):
        assert phones(session) == [OLD] and seen() == ([OLD], 1, 1)
        assert len([hit for hit in client.search_user(name, "heron") if hit.text == HERON]) == 1
        assert str(session.build_context(append=[user("And the heron?")]).body).count("blue greenhouse") == 1
        remove(session)
    assert seen() == ([], 0, 0)


def test_a_correction_in_a_fork_reaches_other_sessions_and_leaves_its_parent_alone(client, name):
    parent, other = client.session(name, user_id=name), client.session(f"{name}-other", user_id=name)
    parent.append([user(f"My phone number is {OLD}.")])
    assert OLD in str(other.build_context(append=[user("Hello")]).body)
    branch = parent.fork(f"{name}-1")
    branch.append([user(f"Sorry, my phone number is {NEW}.")])
    assert (phones(parent), phones(branch), phones(other)) == ([OLD], [NEW], [NEW])
    assert OLD not in str(other.build_context(append=[assistant("Hi"), user("Hello again")]).body)
    branch.rewind(1)
    assert phones(other) == [OLD]


def test_what_another_session_corrects_or_retracts_ends_in_every_copy(client, name):
    parent, other = client.session(name, user_id=name), client.session(f"{name}-other", user_id=name)
    parent.append([user(f"My phone number is {OLD}.")])
    family = [parent, parent.fork(f"{name}-1"), parent.fork(f"{name}-2")]
    for session in family:
        session.build_context()
    other.append([user(f"Sorry, my phone number is {NEW}.")])
    assert [phones(session) for session in family] == [[NEW]] * 3
    assert len({str(session.build_context().body) for session in family}) == 1
    other.rewind(0)
    assert [phones(session) for session in family] == [[OLD]] * 3
    other.retract_fact(other.facts()[0])
    assert [phones(session) for session in family] == [[]] * 3


def test_a_retry_makes_one_fork_and_a_used_id_is_refused(client, replica, name):
    parent = client.session(name)
    parent.append(chatter(2))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda one: one.get_session(name).fork(f"{name}-1", request_id="r"), [client, replica] * 2))
    parent.append(chatter(1))
    assert parent.fork(f"{name}-1", request_id="r").info().last_seq == 4
    for taken in (name, f"{name}-1"):
        with pytest.raises(ConflictError, match="already"):
            parent.fork(taken)
    for seq in (-1, 7):
        with pytest.raises(KeeplineError, match="between 0 and 6"):
            parent.fork(f"{name}-2", seq)
    with pytest.raises(NotFoundError):
        client.get_session(f"{name}-2").fork(f"{name}-3")


def test_erasing_the_user_erases_forks_even_as_they_are_made(client, replica, name):
    def fork(number):
        with suppress(NotFoundError):
            replica.get_session(name).fork(f"{name}-{number}")

    for _ in range(5):
        client.session(name, user_id=name).append([user(f"My phone number is {OLD}.")])
        fork("first")
        with ThreadPoolExecutor() as pool:
            forks = pool.map(fork, range(4))
            assert client.delete_user(name) >= 2
            list(forks)
        assert not list(client.sessions(user_id=name))
