"""An operator changes the fact that was meant, and links between facts survive it."""

from datetime import date

import pytest

from keepline import KeeplineError, NotFoundError
from keepline.tools import MemoryTools
from tests.service.test_erasure import dump, mentions
from tests.support.talk import user


@pytest.fixture
def pair(client, name):
    """Two sessions of one user, each with a fact 1."""
    first, second = (client.session(f"{name}-{n}", user_id=name) for n in (1, 2))
    first.put_fact("preference", "seat", "Aisle seats")
    second.put_fact("entity", "locker", "North wing")
    return first, second


@pytest.mark.parametrize("given", [lambda fact: fact, lambda fact: fact.id])
def test_the_listed_fact_is_the_one_retracted(pair, replica, given):
    first, second = pair
    assert "Aisle" in str(second.build_context().body)
    local, followed = second.facts()
    assert local.id == followed.id
    for _ in range(2):
        assert replica.get_session(second.id).retract_fact(given(followed)).session_id == first.id
    assert second.facts() == [local] and first.facts() == []
    assert "Aisle" not in str(second.build_context().body) + str(first.build_context().body)


def test_a_bare_number_that_names_two_facts_is_refused(pair):
    first, second = pair
    for change in (second.retract_fact, lambda number: second.put_fact("entity", "k", "v", supersedes=number)):
        with pytest.raises(KeeplineError, match=f"ambiguous.*{first.id}"):
            change(1)
    assert len(second.facts()) == 2


def test_only_a_fact_that_follows_the_user_can_be_reached(pair, client, name):
    first, second = pair
    local, followed = second.facts()
    for session, fact in ((first, local), (client.session(name, user_id=f"{name}-x"), followed)):
        with pytest.raises(NotFoundError):
            session.retract_fact(fact)
    second.put_fact("preference", "seat", "Window seats", supersedes=followed)
    (old,) = first.facts(history=True, own_only=True)
    assert (old.status, old.successor_session_id, old.later_words) == ("superseded", second.id, "Window seats")


@pytest.mark.parametrize("how", ["retract", "erase", "delete"])
@pytest.mark.parametrize("outcome", ["active", "cancelled"])
def test_later_words_that_go_leave_every_session(client, server, name, how, outcome):
    first, second, third = (client.session(f"{name}-{n}", user_id=name) for n in range(3))
    promise, words = first.put_fact("promise", "gift", "A tote bag", due=date(2031, 3, 4)), f"zebu {name}"
    second.append([user(words)])
    cited = {"quote": words, "origin_seq": 1, "scope": "session"}
    later = second.put_fact("entity", "aside", words, supersedes=promise, outcome=outcome, **cited)
    (fact,) = first.facts(history=True, own_only=True)
    assert (fact.status, fact.due, fact.later_words) == (outcome, date(2031, 3, 4), words)
    assert bool(fact.successor_id) == (outcome != "active")
    assert words in MemoryTools(first).call("find_evidence", {"query": "tote"})
    third.build_context()

    {"retract": lambda: second.retract_fact(later), "erase": lambda: second.erase_message(1), "delete": second.delete}[
        how
    ]()
    (fact,) = first.facts(history=True, own_only=True)
    assert fact.status == outcome and (outcome != "active" or not fact.later_words)
    assert words not in str(third.build_context().body) + str(first.build_context().body)
    assert how == "retract" or not mentions(dump(server), words)


def test_a_link_moves_on_to_the_next_words(client, name):
    session = client.session(name)
    fact = session.put_fact("preference", "drink", "Tea")
    doubt = session.put_fact("entity", "aside", "Perhaps less", supersedes=fact, outcome="active")
    session.put_fact("entity", "aside", "Green only", supersedes=doubt, outcome="active")
    assert session.facts()[0].later_words == "Perhaps less\nGreen only"
    session.retract_fact(doubt)
    assert session.facts()[0].later_words == "Green only"


def test_an_operator_cannot_store_a_secret(client, name):
    session = client.session(name)
    with pytest.raises(KeeplineError, match="no fact may hold"):
        session.put_fact("entity", "card_number", "5555 5555 5555 4444")
    assert session.put_fact("entity", "aside", "Pays with card 5555 5555 5555 4444").value == "Pays with card [secret]"
    assert session.put_fact("entity", "order_number", "5555555555554444").value == "5555555555554444"


def test_a_custom_type_decides_how_its_facts_behave(client, name):
    cabin = {"key": "cabin", "description": "the class that the user flies", "single": True, "scope": "user"}
    session = client.session(name, user_id=name, fact_types=[cabin])
    for value in ("economy", "business"):
        session.put_fact("entity", "cabin", value)
    assert [fact.value for fact in client.session(f"{name}-next", user_id=name).facts()] == ["business"]


@pytest.mark.parametrize(
    ("types", "cause"),
    [
        ([{"key": "Seat Class", "description": "d"}], "give a key"),
        ([{"key": "seat"}], "give a description"),
        ([{"key": "seat", "description": "d" * 201}], "limit of 200"),
        ([{"key": "seat", "description": "d"}] * 2, "twice"),
        ([{"key": "commitment", "description": "d"}], "kind 'promise'"),
        ([{"key": "seat", "description": "d", "scope": "world"}], "session, user"),
        ([{"key": "seat", "description": "d", "singel": True}], "singel"),
        ([{"key": f"k{n}", "description": "d"} for n in range(51)], "limit of 50"),
    ],
)
def test_a_bad_type_is_refused_with_the_cause(client, name, types, cause):
    with pytest.raises(KeeplineError, match=cause):
        client.session(name, fact_types=types)
