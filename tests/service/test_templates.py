"""One write to a template reaches every session that follows it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from keepline import BudgetError, ConflictError, KeeplineError, NotFoundError
from keepline_service.config import Config
from keepline_service.memory import building
from keepline_service.memory.core import open_memory
from keepline_service.model import Ref
from tests.support import stack
from tests.support.stack import eventually
from tests.support.talk import assistant, user

TOOL = {"type": "function", "function": {"name": "track", "parameters": {"type": "object"}}}


def prompt(session, **options):
    return session.build_context(**options).messages[0]["content"]


@pytest.mark.slow
def test_one_call_changes_ten_thousand_sessions_on_two_replicas(database):
    rows = "SELECT md5(string_agg(xmin::text, ',' ORDER BY pk)) FROM keepline.sessions"
    with (
        stack.Process(database, "--no-worker") as one,
        stack.Process(database, "--no-worker") as two,
        one.client() as first,
        two.client() as second,
        ThreadPoolExecutor(4) as pool,
    ):
        first.template("shop", system="Returns take five days.")
        first.session("0", template="shop")
        columns = "tenant, settings, template, due_tokens"
        copies = f"SELECT n::text, {columns} FROM keepline.sessions, generate_series(1, 9999) n"
        one.sql(f"INSERT INTO keepline.sessions (id, {columns}) {copies}")
        warm = [client.get_session(str(n)) for n in range(0, 10_000, 100) for client in (first, second)]
        assert all("five days" in text for text in pool.map(prompt, warm))

        before = one.sql(rows)
        first.template("shop", system="Returns take three days.")
        assert one.sql(rows) == before
        cold = [client.get_session(str(n)) for client, n in ((first, 1), (second, 9999))]
        assert all("three days" in text and "five" not in text for text in pool.map(prompt, warm + cold))
        assert one.sql("SELECT count(*) FROM keepline.session_templates")[0][0] == 10_000


def test_a_change_reaches_each_kind_of_call_and_fails_no_reply_in_flight(client, replica, server, name):
    replica.template(name, system="Be brief.", tools=[TOOL])
    session = client.session(name, template=name)
    context = session.build_context(append=[user("Hello")])
    assert (context.report.template, context.report.template_version, context.tools) == (name, 1, [TOOL])

    replica.template(name, fact_rules=[{"key": "locker", "pattern": r"locker (\w+)"}])
    session.append([assistant("It is in locker kiwi.")], expected_revision=context.revision)
    assert ("locker", "kiwi") in [(fact.key, fact.value) for fact in session.facts()]
    replica.template(name, guards=[{"pattern": "guarantee"}])
    assert session.check_reply("We guarantee it.").action == "block"
    replica.template(name, system="Be thorough.")
    assert "Be thorough." in prompt(session) and "Be thorough." in prompt(session.fork(f"{name}-fork"))
    recorded = "SELECT built_with_version FROM keepline.session_templates WHERE session_id = $1"
    eventually(lambda: server.sql(recorded, name)[0][0] == 4)


async def test_a_warm_build_is_one_statement(client, server, name, monkeypatch):
    client.template(name, system="Be brief.")
    client.session(name, template=name).build_context(append=[user("Hello")])
    ((tenant,),) = server.sql("SELECT tenant FROM keepline.sessions WHERE id = $1", name)
    async with open_memory(Config(), server.url) as memory:
        await building.build(memory, Ref(tenant, name), building.Request())
        sent, fetch = [], type(memory.pool).fetch
        monkeypatch.setattr(type(memory.pool), "fetch", lambda *args: sent.append(args[1]) or fetch(*args))
        await building.build(memory, Ref(tenant, name), building.Request())
        assert len([query for query in sent if "keepline.builds" not in query]) == 1


def test_a_sessions_own_settings_win_even_at_their_defaults(client, name):
    blocks = {"a": "Rule A.", "b": "Rule B."}
    client.template(name, system="Shared.", max_input_tokens=2000, blocks=blocks, shares={"recall": 1, "facts": 2})
    own = {"system": "", "max_input_tokens": 8000, "blocks": {"b": "", "c": "Rule C."}, "shares": {"recall": 25}}
    session = client.session(name, template=name, **own)
    client.template(name, system="Changed.", max_input_tokens=3000, blocks={"a": "Rule A2."})
    info = session.info()
    assert (info.settings.system, info.settings.max_input_tokens, info.template_version) == ("", 8000, 2)
    assert (info.settings.shares.recall, info.settings.shares.facts) == (25, 2)
    assert dict(info.settings.blocks) == {"a": "Rule A2.", "c": "Rule C."}
    assert {field.name for field, _ in info.own_settings.ListFields()} == set(own)
    assert "For one call." in prompt(session, system="For one call.")

    client.session(name, inherit=["system", "blocks"])
    assert "Changed." in prompt(session) and "Rule B." in prompt(session) and "Rule C." not in prompt(session)
    revision = session.info().revision
    client.session(name, template=name, system="Changed.")
    client.template(name, system="Changed again.")
    assert (session.info().revision, session.info().settings.system) == (revision, "Changed.")
    assert "Rule" not in prompt(client.session(name, template=""))
    with pytest.raises(KeeplineError, match="'sytem' is not one of"):
        client.session(name, inherit=["sytem"])


def test_versions_are_kept_and_can_be_restored(client, replica, name):
    first = client.template(name, system="One.", blocks={"a": "Rule A."})
    assert client.template(name, system="One.").version == 1
    assert not client.template(name, replace=True, system="Two.", expected_version=1).settings.blocks
    with pytest.raises(ConflictError, match="version 2, not 1"):
        client.template(name, system="Late.", expected_version=1)
    assert client.restore_template(name, 1).settings == first.settings
    assert "Rule A." in prompt(client.session(name, template=name))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda n: (client, replica)[n % 2].template(name, blocks={str(n): "Text."}), range(6)))
    assert len(client.get_template(name).settings.blocks) == 7
    assert [one.version for one in client.template_versions(name)] == list(range(9, 0, -1))
    assert client.get_template(name, 2).settings.system == "Two."
    assert [one.version for one in client.templates() if one.name == name] == [9]
    with pytest.raises(NotFoundError, match="no version 10"):
        client.restore_template(name, 10)


def test_what_cannot_work_is_refused_and_stores_nothing(client, name):
    with pytest.raises(NotFoundError, match="no template"):
        client.session(name, template=name)
    assert not list(client.sessions(query=name))
    client.template(name, max_input_tokens=500)
    with pytest.raises(BudgetError):
        client.template(name, system="word " * 600)
    with pytest.raises(KeeplineError, match="guard"):
        client.template(name, guards=[{"pattern": "("}])
    for fixed, value in {"ttl_seconds": 60, "gives_memory": False, "takes_memory": False}.items():
        with pytest.raises(KeeplineError, match=f"{fixed} is fixed"):
            client.template(name, **{fixed: value})
    assert client.get_template(name).version == 1


@pytest.mark.parametrize("change", [{"system": "word " * 600}, {"reserve_output_tokens": 900}])
def test_a_version_that_one_session_cannot_fit_loses_no_message(client, name, change):
    client.template(name, system="Be brief.")
    session = client.session(name, template=name, context_window=500)
    client.template(name, **change)
    with pytest.raises(BudgetError) as refusal:
        session.build_context(append=[user("Hello")])
    assert refusal.value.stored
    client.restore_template(name, 1)
    assert "Hello" in str(session.build_context().messages)


def test_settings_that_sessions_keep_copies_of_take_effect(client, server, name):
    client.template(name, gives_memory=False, max_input_tokens=1000)
    private = client.session(name, user_id=name, template=name)
    private.build_context(append=[user("My phone number is 415-555-0134.")])
    other = client.session(f"{name}-other", user_id=name, max_input_tokens=50_000)
    assert private.facts() and not other.facts()

    client.template(name, max_input_tokens=50_000)
    private.build_context()
    assert len(server.sql("SELECT DISTINCT due_tokens FROM keepline.sessions WHERE user_id = $1", name)) == 1
    client.session(name, template="")
    assert other.facts()

    client.template(f"{name}-brief", ttl_seconds=1)
    client.session(f"{name}-gone", template=f"{name}-brief")
    eventually(lambda: not list(client.sessions(query=f"{name}-gone")))
