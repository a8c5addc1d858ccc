import json

import pytest

from keepline_service.cli.demo import conversation
from tests.support.released import RELEASED, SECRETS


def user(text, **more):
    return {"role": "user", "content": text, **more}


@pytest.fixture
def round_trip(run, load, name):
    """Restores the test's session under another id. Checks that it exports the same, then and after a rerun."""

    def round_trip():
        text = run("export", name).stdout
        for _ in range(2):
            assert load(text, session=f"copy-{name}")[0]["warnings"] == []
            assert run("export", f"copy-{name}").stdout.replace(f"copy-{name}", name) == text
        return json.loads(text)

    return round_trip


def test_settings_user_and_times(client, round_trip, name):
    settings = {
        "model": "qwen-max",
        "max_input_tokens": 5000,
        "context_window": 9000,
        "reserve_output_tokens": 500,
        "mode": "hybrid",
        "profile": "openai-responses",
        "system": "Be brief.",
        "blocks": {"tv": "电视不参加免单活动"},
        "tools": conversation.TOOLS,
        "state": {"step": 2},
        "shares": {"documents": 1, "recall": 0, "facts": 3, "summaries": 4, "window": 5},
        "max_raw_turns": 9,
        "max_tool_result_tokens": 700,
        "projections": {"get_order": "status"},
        "recall": "off",
        "guards": [{"pattern": "free", "when": "TV", "unless": "not", "name": "tv"}],
        "fact_rules": [{"key": "policy", "keywords": ["policy no"], "pattern": "", "kind": "entity"}],
        "ttl_seconds": 86400,
        "gives_memory": False,
        "takes_memory": True,
        "fact_types": [
            {"key": "seat", "description": "座位", "kind": "entity", "single": True, "scope": "user", "priority": "low"}
        ],
    }
    session = client.session(name, user_id=f"u{name[2:]}", **settings)
    session.append([user("My policy no is PX-99812", created_at="2024-05-18T23:30:00-08:00"), user("Hello? \x9b\0")])
    exported = round_trip()
    assert exported["settings"] == settings
    assert [(fact["value"], fact["origin_date"]) for fact in exported["facts"]] == [("PX-99812", "2024-05-18")]
    copy = client.get_session(f"copy-{name}")
    assert copy.info().user_id == session.info().user_id
    assert [m.created_at for m in copy.messages()] == [m.created_at for m in session.messages()]


def test_released_pins_stay_released_even_if_they_no_longer_fit(client, round_trip, name):
    rule, long = {"role": "system", "content": "No refunds."}, {"role": "system", "content": "rule " * 2000}
    session = client.session(name)
    session.append([rule, long, user("Call me Sam", pin=True)])
    client.session(name, unpin=[1, 2], max_input_tokens=1000)
    session.append([rule, rule])
    assert round_trip()["pinned_seqs"] == [3, 4]


def test_facts_of_every_origin_and_status(client, round_trip, name):
    session = client.session(name)

    def by_model(seq, quote, kind="preference", key="drink", **more):
        return session.put_fact(kind, key, quote, quote=quote, origin_seq=seq, extractor="model:m", **more)

    def by_rules(value):
        return next(fact for fact in session.facts() if fact.value == value)

    session.append([user("My name is Ann Lee. Coffee, always. Order number 20240518001, ticket number 7781234.")])
    coffee = by_model(1, "Coffee, always")
    session.put_fact("entity", "name", "Anne Lee")
    session.append([user("Tea these days. My name is Annie Lee. Again, ticket number 7781234.")])
    by_model(2, "Tea these days", supersedes=coffee.id)
    session.retract_fact(by_rules("7781234").id)
    session.retract_fact(by_rules("20240518001").id)
    session.append([user("It really is order number 20240518001.")])
    session.put_fact("entity", "order_number", "20240518002", supersedes=by_rules("20240518001").id)
    session.retract_fact(session.put_fact("promise", "voucher", "A 50 yuan voucher").id)
    session.put_fact("promise", "voucher", "A 50 yuan voucher", scope="session")
    session.append([{"role": "assistant", "content": "Your return is being looked at."}])
    by_model(4, "being looked at", "entity", "return_status")
    session.append([{"role": "tool", "tool_call_id": "c", "content": '{"return_status": "approved"}'}])

    kinds = {(fact["extractor"], fact["status"]) for fact in round_trip()["facts"]}
    assert kinds >= {(by, "active") for by in ("rules", "model:m", "operator")}
    assert kinds >= {("rules", "retracted"), ("rules", "superseded"), ("model:m", "superseded")}
    assert ("operator", "retracted") in kinds


def test_a_value_that_was_repeated_before_its_correction_stays_superseded(client, round_trip, name):
    session = client.session(name)
    session.append([user("Order number 20240518001"), user("I said order number 20240518001")])
    session.put_fact("entity", "order_number", "20240518002", supersedes=1)
    assert [fact["status"] for fact in round_trip()["facts"] if fact["kind"] == "entity"] == ["superseded", "active"]


def test_an_export_restores_under_its_own_id_and_leaves_its_source_alone(run, client, name, tmp_path):
    session, file = client.session(name), tmp_path / "backup.json"
    session.append([user("Order number 20240518001")])
    session.put_fact("promise", "voucher", "A voucher")
    run("export", name, "--output", file)
    assert run("import", file).stdout == f"{name}: added 0 messages, 1 already stored\n"
    assert run("export", name).stdout == file.read_text()
    session.delete()
    run("import", file)
    assert [fact.value for fact in session.facts()] == ["20240518001", "A voucher"]


def test_a_session_with_no_messages(client, round_trip, name):
    client.session(name, system="Be brief.").put_fact("constraint", "contact", "Never phone")
    assert [fact["value"] for fact in round_trip()["facts"]] == ["Never phone"]


def test_a_fact_superseded_from_another_session_does_not_come_back_active(run, load, client, name):
    client.session(name).append([user("Order number 20240518001")])
    exported = json.loads(run("export", name).stdout)
    exported["facts"][0] |= {"status": "superseded", "successor_id": 4, "successor_session_id": "elsewhere"}
    assert "1 was superseded and is retracted" in load([exported], session=f"copy-{name}")[0]["warnings"][0]
    assert client.get_session(f"copy-{name}").facts() == []


def test_a_fact_whose_evidence_was_edited_is_refused(run, refused, client, name):
    client.session(name).append([user("Order number 20240518001")])
    text = run("export", name).stdout.replace("20240518001", "20240518002", 1)
    assert "line 11," in refused("import", "-", "--session", f"copy-{name}", input=text)
    assert not list(client.sessions(query=f"copy-{name}"))


def test_outcomes_later_words_due_dates_and_erased_messages(client, round_trip, name):
    session = client.session(name)
    session.append([user("The sky is grey"), user("Hello")])
    session.erase_message(1)
    for outcome in ("fulfilled", "cancelled", "active"):
        promise = session.put_fact("promise", "gift", f"A gift that ends up {outcome}", due="2031-03-04")
        session.put_fact("completed_step", "news", f"Now it is {outcome}", supersedes=promise, outcome=outcome)
    session.append([user("Thanks")])

    def promises(facts):
        return [(f["status"], f["due"], f["later_words"]) for f in facts if f["kind"] == "promise"]

    assert promises(round_trip()["facts"]) == [
        (outcome, "2031-03-04", f"Now it is {outcome}") for outcome in ("fulfilled", "cancelled", "active")
    ]
    assert not client.get_session(f"copy-{name}").erase_message(1)


@pytest.mark.parametrize("file", ["english", "chinese"])
def test_an_export_of_the_first_release_imports_whole(load, client, name, file):
    old = json.loads((RELEASED / f"{file}.json").read_text())
    assert load([old], "--user-id", name)[0]["warnings"] == []
    session = client.get_session(name)
    assert [message.to_dict() for message in session.messages()] == old["messages"]
    facts = session.facts(history=True)
    assert not [secret for secret in SECRETS if secret in str(facts)]
    harmless = [fact for fact in old["facts"] if not any(secret in fact["value"] for secret in SECRETS)]
    assert {(f["value"], f["status"]) for f in harmless} <= {(f.value, f.status) for f in facts}
