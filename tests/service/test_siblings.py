"""Sessions of one user, written through several replicas and at the same moment."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from keepline import ConflictError
from keepline_service.store.snapshots import REWOUND_KEPT


def user(text):
    return {"role": "user", "content": text}


def agent(text):
    return {"role": "assistant", "content": text}


def values(session, key):
    return [fact.value for fact in session.facts() if fact.key == key]


def at_once(*tasks):
    gate = Barrier(len(tasks))

    def run(task):
        gate.wait()
        return task()

    with ThreadPoolExecutor(len(tasks)) as pool:
        return list(pool.map(run, tasks))


def test_fact_ids_do_not_collide_across_replicas(client, replica, name):
    session = client.session(name)
    session.append([user("My name is Ines Duarte.")])
    replica.get_session(name).append([user("Actually my name is Ines Barros.")])
    session.append([user("My order number is 60418823. Actually my name is Ines Couto.")])
    assert values(session, "name") == ["Ines Couto"]
    ids = [fact.id for fact in session.facts(history=True)]
    assert len(set(ids)) == len(ids) >= 4


def test_an_open_session_corrects_what_its_sibling_was_just_told(client, name):
    first, second = (client.session(f"{name}-{n}", user_id=name) for n in range(2))
    second.build_context([user("Hello")])
    first.append([user("My email is ines@old.example.")])
    second.append([user("Sorry, my new email is ines@new.example.")])
    assert values(first, "email") == values(second, "email") == ["ines@new.example"]


def test_two_corrections_at_once_leave_one_value(client, replica, name):
    first, second = client.session(f"{name}-1", user_id=name), replica.session(f"{name}-2", user_id=name)
    for n in range(15):
        at_once(
            lambda n=n: first.append([user(f"My new email is a{n}@example.org.")]),
            lambda n=n: second.append([user(f"My new email is b{n}@example.org.")]),
        )
        assert len(values(first, "email")) == 1


def test_siblings_that_write_and_remove_at_once_do_not_deadlock(server, client, replica, name):
    def work(via, label):
        for n in range(6):
            session = via.session(f"{name}-{label}", user_id=name)
            session.append(
                [user(f"My new email is {label}{n}@example.org."), agent(f"I will send you form {n} today.")]
            )
            session.build_context([user("Which form did you promise me earlier?")])
            if n % 3 == 0:
                session.rewind(0)
            elif n % 3 == 1:
                session.erase_message(1)
            else:
                session.delete()

    at_once(lambda: work(client, "a"), lambda: work(client, "b"), lambda: work(replica, "c"))
    assert "Deadlock" not in server.log
    assert not server.sql("SELECT FROM pg_stat_database WHERE datname = current_database() AND deadlocks > 0")
    assert not server.sql("SELECT FROM keepline.users WHERE user_id = $1", name)


@pytest.mark.parametrize("removal", ["erase", "rewind", "delete", "stop giving"])
def test_later_words_leave_the_session_whose_fact_they_followed(server, client, name, removal):
    first, second, third = (client.session(f"{name}-{n}", user_id=name) for n in range(3))
    first.append([user("I am allergic to sesame.")])
    second.append([user("About the sesame, only the raw kind, says Dr Okafor.")])
    allergy = next(fact for fact in first.facts() if fact.session_id == first.id)
    if not allergy.later_words:
        cited = {"quote": "only the raw kind, says Dr Okafor", "origin_seq": 1, "scope": "session"}
        second.put_fact("constraint", "note", cited["quote"], supersedes=allergy, outcome="active", **cited)
    for session in (first, third):
        assert "Okafor" in str(session.build_context([user("Suggest a lunch.")]).body)

    {
        "erase": lambda: second.erase_message(1),
        "rewind": lambda: second.rewind(0),
        "delete": second.delete,
        "stop giving": lambda: client.session(second.id, gives_memory=False),
    }[removal]()
    assert not server.sql("SELECT FROM keepline.sessions WHERE user_id = $1 AND position('Okafor' IN carry) > 0", name)
    for session in (first, third):
        shown = str(session.build_context().body)
        assert "sesame" in shown and "Okafor" not in shown


def test_deleting_a_session_leaves_alone_the_siblings_that_never_showed_it(server, client, name):
    for n in range(12):
        client.session(f"{name}-{n}", user_id=name).build_context([user("Hello")])
    client.session(f"{name}-gone", user_id=name).append([user("My name is Ines Duarte.")])
    assert "Duarte" in str(client.get_session(f"{name}-0").build_context([user("Hi")], system="Be brief.").body)

    rows = "SELECT id, version FROM keepline.sessions WHERE user_id = $1"
    before = set(map(tuple, server.sql(rows, name)))
    client.get_session(f"{name}-gone").delete()
    assert {id for id, _ in set(map(tuple, server.sql(rows, name))) - before} <= {f"{name}-0"}
    assert "Duarte" not in str(client.get_session(f"{name}-0").build_context(system="Be brief.").body)


def test_a_rewind_keeps_only_the_latest_answers_to_what_it_removed(server, client, name):
    session, total = client.session(name), REWOUND_KEPT + 30
    for n in range(total):
        session.append([agent("OK")], request_id=f"r{n}")
    session.rewind(1)
    query = "SELECT FROM keepline.requests JOIN keepline.sessions ON pk = session_pk WHERE id = $1"
    assert len(server.sql(query, name)) == REWOUND_KEPT + 1
    assert session.append([agent("OK")], request_id="r0").first_seq == 1
    with pytest.raises(ConflictError, match="rewound"):
        session.append([agent("OK")], request_id=f"r{total - 1}")


def test_a_fork_is_seen_alike_with_and_without_the_cache(client, replica, name):
    parent, sibling = (client.session(f"{name}-{n}", user_id=name) for n in range(2))
    parent.append([user("I am allergic to sesame."), user("I am not allergic to sesame any more.")])
    sibling.build_context([user("Hello")])
    parent.fork(f"{name}-fork", 1)
    assert sibling.build_context().body == replica.get_session(sibling.id).build_context().body
