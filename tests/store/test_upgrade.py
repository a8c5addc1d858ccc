"""A database that version 0.1.0 wrote opens whole."""

import json

import httpx
import pytest

from keepline_service.cli.wire import plain_fact, settings_of
from keepline_service.facts.making import slot
from keepline_service.facts.types import fact_types
from keepline_service.model import Rank, Subject
from tests.support import providers, stack
from tests.support.released import RELEASED, SECRETS, restore
from tests.support.talk import user

# Every Postgres has this role, so the test leaves none behind.
READER = "pg_monitor"


@pytest.fixture(scope="module")
def upgraded(postgres):
    with stack.database(postgres) as url:
        restore(url)
        assert stack.sql(url, "SELECT FROM keepline.sessions WHERE position('4111 1111' IN carry) > 0")
        stack.sql(url, f"GRANT SELECT ON keepline.session_overview TO {READER}")
        with stack.Process(url, "--no-worker") as server, server.client() as client:
            yield server, client


@pytest.mark.parametrize("file", ["english", "chinese", "later"])
def test_every_message_fact_and_setting_is_there(upgraded, file):
    before = json.loads((RELEASED / f"{file}.json").read_text())
    session = upgraded[1].get_session(before["session_id"])
    info = session.info()
    assert settings_of(info) == before["settings"] | {"fact_types": [], "gives_memory": True, "takes_memory": True}
    assert (info.user_id, list(info.pinned_seqs)) == (before["user_id"], before["pinned_seqs"])
    for stored, old in zip(session.messages(), before["messages"], strict=True):
        assert stored.to_dict() | {"created_at": stored.created_at.isoformat()} == old
    for fact, old in zip(session.facts(history=True, own_only=True), before["facts"], strict=True):
        if old["value"] in SECRETS:
            old["status"] = "retracted"
        for secret in SECRETS:
            old |= {name: old[name].replace(secret, "[secret]") for name in ("value", "quote")}
        assert old.items() <= plain_fact(fact).items()
    providers.check(session.build_context(trial=True).body)


def test_recorded_builds_still_open(upgraded):
    server, _ = upgraded
    builds = server.sql("SELECT s.id, b.last_seq FROM keepline.builds b JOIN keepline.sessions s ON s.pk = session_pk")
    assert builds
    with httpx.Client(base_url=server.http, trust_env=False) as http:
        for session_id, seq in builds:
            assert "recorded only this report" in http.get("/context", params={"id": session_id, "seq": seq}).text
            assert http.get("/transcript", params={"id": session_id, "context": seq}).status_code == 200


def test_secrets_are_left_in_the_log_only(upgraded):
    server, _ = upgraded
    derived = "SELECT f::text FROM keepline.facts f UNION ALL SELECT text FROM keepline.summaries"
    text = str([row[0] for row in server.sql(derived)])
    text += str([row[0] for row in server.sql("SELECT carry FROM keepline.sessions")])
    assert not [secret for secret in SECRETS if secret in text]
    assert "charge my card [secret] for the rest" in text


def test_slots_and_ranks_are_those_of_new_facts(upgraded):
    rows = upgraded[0].sql("SELECT * FROM keepline.facts")
    for row in rows:
        subject = Subject(row["subject_key"], row["subject_value"])
        assert row["slot"] == slot(fact_types().of(row["kind"], row["key"]), row["key"], row["value"], subject)
    ranks = {row["key"]: row["rank"] for row in rows}
    expected = {"phone": Rank.CONTACT, "commitment": Rank.PROMISE, "status": Rank.STATUS, "tier": Rank.OPERATOR}
    assert expected.items() <= ranks.items()


def test_readers_of_the_views_can_read_the_new_one(upgraded):
    assert upgraded[0].sql("SELECT has_table_privilege($1, 'keepline.extractor_usage', 'SELECT')", READER)[0][0]


def test_a_new_phone_supersedes_a_migrated_one(upgraded):
    session = upgraded[1].session("new", user_id="zhou")
    try:
        assert "13800138011" in str(session.build_context().body)
        session.append([user("我的手机号是13900139022")])
        assert [fact.value for fact in session.facts() if fact.key == "phone"] == ["13900139022"]
    finally:
        session.rewind(0)


def test_its_sessions_are_found_by_their_facts_and_names_and_not_by_a_secret(upgraded):
    english, chinese = (json.loads((RELEASED / f"{n}.json").read_text())["session_id"] for n in ("english", "chinese"))

    def found(query):
        return [session.id for session in upgraded[1].sessions(query=query)]

    assert all(english in found(query) for query in ("6612 0054", "+14155550171", "INES@example.org", english))
    assert found("+86 138 0013 8011") == [chinese]
    assert not any(map(found, SECRETS))
    assert sum(day.contexts for day in upgraded[1].usage()) > 0
