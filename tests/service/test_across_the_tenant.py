"""What a support team asks of all its sessions at once."""

from datetime import UTC, datetime, timedelta
from itertools import count

import grpc
import pytest

from keepline import AsyncClient, KeeplineError, NotFoundError
from keepline.v1 import memory_pb2 as pb
from keepline.v1.memory_pb2_grpc import MemoryServiceStub
from keepline_service.memory.access import create_key
from tests.support import stack
from tests.support.model import Model, extraction
from tests.support.stack import eventually
from tests.support.talk import assistant, chatter, user
from tests.web.keys import on_database

TODAY = datetime.now(UTC).date()
UNBACKED = "We have refunded $500."
_tenants = count()


@pytest.fixture(scope="module")
def shop(postgres):
    with Model(lambda _: extraction(summary="Small talk.")) as model, stack.database(postgres) as url:
        settings = {"extractor_model": "m", "extractor_base_url": model.url}
        with stack.Process(url, "--no-worker", **settings) as server:
            yield server


@pytest.fixture
def key(shop):
    """Each test has a tenant to itself, beside those that the earlier tests filled."""
    return on_database(shop.url, create_key, f"tenant-{next(_tenants)}", "")


@pytest.fixture
def client(shop, key):
    with shop.client(key) as client:
        yield client


@pytest.fixture
def call(shop, key):
    with grpc.insecure_channel(shop.address) as channel:
        stub, metadata = MemoryServiceStub(channel), [("authorization", f"Bearer {key}")]
        yield lambda method, **fields: getattr(stub, method)(getattr(pb, f"{method}Request")(**fields), None, metadata)


def one_by_one(call, method, **fields):
    """Everything that a list call gives, with one item on each page."""
    token, found = "", []
    while True:
        page = call(method, page_size=1, page_token=token, **fields)
        (item,) = getattr(page, page.DESCRIPTOR.fields[0].name)
        found.append(item)
        if not (token := page.next_page_token):
            return found


def ids(client, query, **options):
    return [session.id for session in client.sessions(query=query, **options)]


SAID = {
    "order": "My order number is 20240518001.",
    "lettered": "My order number is NW-48213907.",
    "american": "My phone number is (415) 555-0134.",
    "british": "My phone number is +44 7700 900123.",
    "chinese": "我的手机号是138 0013 8011，订单号是ＳＦ１２９３８８７７。",
    "mail": "My email is Ines.Okafor@Example.org.",
}
TYPED = {
    "order": ["20240518001", " 20240518001 ", "#20240518001", "2024 0518 001", "２０２４０５１８００１"],
    "lettered": ["NW-48213907", "nw48213907", "nw 4821 3907", "48213907", "NW–48213907"],
    "american": ["4155550134", "415-555-0134", "415.555.0134", "+1 (415) 555-0134", "14155550134", "555-0134"],
    "british": ["+447700900123", "07700 900123", "0044 7700 900123", "7700900123", "+44 (0)7700 900123"],
    "chinese": ["13800138011", "+86 138-0013-8011", "sf12938877"],
    "mail": ["ines.okafor@example.org", "<INES.OKAFOR@EXAMPLE.ORG>", "mailto:ines.okafor@example.org"],
}
OTHERS = ["20230518001", "0518001", "XY-48213907", "212-555-0134", "inesokafor@example.org", "%", "_", "--", "\\1@a.b"]


def test_a_session_is_found_by_a_value_however_it_is_typed(client):
    for name, text in SAID.items():
        client.session(name).append([user(text)])
    expected = {query: [name] for name, queries in TYPED.items() for query in queries} | {q: [] for q in OTHERS}
    assert {query: ids(client, query) for query in expected} == expected


def test_names_and_facts_match_together_and_page_newest_first(client, call):
    order = user("My order number is 55120077.")
    client.session("about-55120077").append([order])
    client.session("plain", user_id="ada").append([order, order])
    client.session("unrelated-55120-20077")
    client.session("late")
    client.session("late", user_id="Buyer-55120077x")
    expected = ["late", "plain", "about-55120077"]
    assert [session.id for session in one_by_one(call, "ListSessions", query="55120077")] == expected
    assert ids(client, "55120077", user_id="ada") == ["plain"]
    assert ids(client, "buyer-551") == ids(client, "BUYER") == ids(client, "7x") == ["late"]


def test_a_corrected_value_still_finds_the_session_and_one_that_was_taken_out_does_not(client):
    session = client.session("s")
    session.append([user(f"My order number is 6600110{n}.") for n in range(4)])
    facts = {fact.value: fact for fact in session.facts()}
    session.put_fact("entity", "order_number", "77001100", supersedes=facts["66001100"])
    session.retract_fact(facts["66001101"])
    session.rewind(3)
    session.erase_message(3)
    assert [ids(client, f"6600110{n}") for n in range(4)] == [["s"], [], [], []]


def test_open_promises_come_most_urgent_first(shop, client, call):
    ada, bo = client.session("a", user_id="ada"), client.session("b", user_id="bo")
    ada.put_fact("promise", "gift", "Undated")
    ada.put_fact("promise", "gift", "Today", due=TODAY)
    bo.put_fact("promise", "gift", "Late", due=TODAY - timedelta(days=1))
    bo.put_fact("promise", "gift", "Undated too")
    bo.append([assistant("I will email you the return label tomorrow.")])
    for outcome in ("fulfilled", "cancelled"):
        ended = ada.put_fact("promise", "gift", f"To be {outcome}", due="2020-01-01")
        ada.put_fact("completed_step", "done", outcome, supersedes=ended, outcome=outcome)

    expected = ["Late", "Today", "I will email you the return label tomorrow.", "Undated", "Undated too"]
    assert [promise.value for promise in client.promises()] == expected
    assert [promise.value for promise in one_by_one(call, "ListPromises")] == expected
    assert [(promise.session_id, promise.value) for promise in client.promises(overdue=True)] == [("b", "Late")]
    assert [promise.value for promise in client.promises(user_id="ada")] == ["Today", "Undated"]
    rows = shop.sql("SELECT value, overdue FROM keepline.open_promises WHERE session_id IN ('a', 'b')")
    assert dict(rows) == {value: value == "Late" for value in expected}


def test_flagged_replies_are_listed_for_the_tenant_and_a_rewound_one_says_so(client, call):
    first = client.session("first", user_id="ada")
    second = client.session("second", guards=[{"pattern": "walrus"}])
    for text in ("Hello", "Where is my money?"):
        first.append([user(text)])
        first.check_reply(UNBACKED)
        first.append([assistant("One moment.")])
    verdict = second.check_reply("A walrus.")
    second.check_reply("Fine.")
    first.rewind(3)
    assert not any(reply.rewound for reply in client.flagged_replies())
    first.rewind(2)
    first.append([user("Something else")])

    listed = [(r.session_id, r.user_id, r.turn, r.action, r.rewound) for r in client.flagged_replies()]
    assert listed == [
        ("second", "", 0, "block", False),
        ("first", "ada", 2, "review", True),
        ("first", "ada", 1, "review", False),
    ]
    assert [r.id for r in one_by_one(call, "ListFlaggedReplies")] == [r.id for r in client.flagged_replies()]
    assert [(r.draft, r.findings) for r in client.flagged_replies(action="block")] == [("A walrus.", verdict.findings)]
    assert [r.turn for r in client.flagged_replies(session_id="first")] == [2, 1]
    with pytest.raises(NotFoundError):
        list(client.flagged_replies(session_id="missing"))


def test_what_is_remembered_about_a_user_is_what_a_new_session_gets(shop, client, call):
    client.session("one", user_id="cy").append([user("My phone number is 415-555-0101. My order number is 31200455.")])
    client.session("two", user_id="cy").append([user("My phone number is 415-555-0102. I am allergic to latex.")])
    client.session("private", user_id="cy", gives_memory=False).put_fact("preference", "seat", "Aisle")
    client.session("three", user_id="di").put_fact("preference", "seat", "Window")

    remembered = list(client.user_facts("cy"))
    values = [fact.value for fact in remembered]
    assert remembered == client.session("new", user_id="cy").facts() and "415-555-0102" in values
    assert [fact.value for fact in one_by_one(call, "ListUserFacts", user_id="cy")] == values
    assert {value for (value,) in shop.sql("SELECT value FROM keepline.user_memory WHERE user_id = 'cy'")} == {*values}
    everything = {fact.value for fact in client.user_facts("cy", everything=True)}
    assert everything - {*values} == {"415-555-0101", "31200455", "Aisle"}
    assert not list(client.user_facts("nobody"))


def test_a_fork_doubles_no_promise_and_both_sides_are_found(shop, client):
    session = client.session("trunk", user_id="flo")
    session.append([user("My order number is 41200977."), assistant("I will email you the return label tomorrow.")])
    promises, remembered = list(client.promises()), list(client.user_facts("flo"))
    session.fork("branch-1")
    assert (list(client.promises()), list(client.user_facts("flo"))) == (promises, remembered)
    for view in ("open_promises", "user_memory"):
        assert len(shop.sql(f"SELECT FROM keepline.{view} WHERE user_id = 'flo'")) == len(promises) == 1
    assert ids(client, "41200977") == ["branch-1", "trunk"] and ids(client, "anch-1") == ["branch-1"]


def test_token_totals_count_every_context_and_outlive_the_session(shop, client, call):
    session = client.session("long", max_input_tokens=600)
    built = [session.build_context([user("Hi")]), session.build_context([*chatter(60), user("Well?")])]
    built.append(session.build_context())
    session.build_context(trial=True)
    session.consolidate()
    eventually(lambda: sum(day.contexts for day in client.usage()) == len(built))
    (spent,) = shop.sql("SELECT * FROM keepline.extractor_usage WHERE session_id = 'long'")
    session.delete()

    (day,) = client.usage()
    assert (day.day, day.context_tokens) == (TODAY, sum(context.input_tokens for context in built))
    assert day.saved_tokens == sum(context.report.history_tokens - context.input_tokens for context in built[1:]) > 0
    assert day.extractor_calls == spent["calls"] > 0
    assert (day.extractor_input_tokens, day.extractor_output_tokens) == (spent["input_tokens"], spent["output_tokens"])
    shop.sql("INSERT INTO keepline.daily_totals (tenant, day) VALUES ($1, '2020-02-29')", spent["tenant"])
    assert [day.day for day in one_by_one(call, "ListUsage")] == [str(TODAY), "2020-02-29"]


def everything_listed(client):
    return [
        list(client.sessions(query="90817263")),
        list(client.promises()),
        list(client.flagged_replies()),
        list(client.user_facts("eve")),
    ]


def fill(client):
    session = client.session("held", user_id="eve")
    session.build_context([user("My order number is 90817263.")])
    session.append([assistant("I will email you the return label tomorrow.")])
    session.check_reply(f"{UNBACKED} It is for order 90817263.")
    eventually(lambda: list(client.usage()))
    assert all(everything_listed(client))
    return session


@pytest.mark.parametrize(
    "erase",
    [
        lambda client, session: client.delete_user("eve"),
        lambda client, session: session.delete(),
        lambda client, session: [session.erase_message(seq) for seq in (1, 2)],
    ],
    ids=["user", "session", "messages"],
)
def test_no_list_keeps_what_was_erased(client, erase):
    erase(client, fill(client))
    assert not any(everything_listed(client))


def test_no_list_shows_another_tenant(shop, client):
    fill(client)
    with shop.client(on_database(shop.url, create_key, "rival", "")) as rival:
        rival.session("held", user_id="eve")
        assert not any(everything_listed(rival)) and not list(rival.usage())
        assert not list(rival.flagged_replies(session_id="held")) and not list(rival.promises(user_id="eve"))


async def test_the_async_client_lists_the_same(shop, key, client):
    fill(client)
    async with AsyncClient(shop.address, key) as other:
        for method, args in [("promises", ()), ("flagged_replies", ()), ("user_facts", ("eve",)), ("usage", ())]:
            assert [item async for item in getattr(other, method)(*args)] == list(getattr(client, method)(*args))


@pytest.mark.parametrize("method", ["ListPromises", "ListFlaggedReplies", "ListUsage"])
def test_a_made_up_page_token_is_refused(call, method):
    for token in ("x", "9" * 30, "99999999.1.1", "1.2.3.4"):
        with pytest.raises(grpc.RpcError, match="page_token"):
            call(method, page_token=token)


def test_a_users_facts_need_a_user(client):
    with pytest.raises(KeeplineError, match="user_id"):
        list(client.user_facts(""))
