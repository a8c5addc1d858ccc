"""The worker, against a scripted model."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from keepline import KeeplineError
from tests.support import stack
from tests.support.model import Model, claim, completion, extraction, prompt
from tests.support.providers import text_of
from tests.support.stack import eventually
from tests.support.talk import assistant, chatter, user

BEES = "We keep  bees on the roof, ５ hives."


@pytest.fixture(scope="module")
def rig(postgres):
    """No background worker, so that each test says when the model is called."""
    with Model() as model, stack.database(postgres) as url:
        settings = {"extractor_model": "m", "extractor_base_url": model.url}
        with (
            stack.Process(url, "--no-worker", OPENAI_API_KEY="sk-ambient", **settings) as server,
            server.client() as client,
        ):
            yield model, server, client


@pytest.fixture
def model(rig):
    rig[0].requests.clear()
    rig[0].released = threading.Event()
    return rig[0]


@pytest.fixture
def session(rig, name):
    return rig[2].session(name, user_id=name, max_input_tokens=900)


def learn(model, session, message, *claims, **options):
    """Appends one message. Each claim is (quote, fields); `replaces` is the value of a known fact."""
    seq = session.append([message]).last_seq

    def script(request):
        ids = {fact["value"]: fact["id"] for fact in prompt(request)["known_facts"]}
        facts = [
            claim(seq, quote, **fields | {"replaces": ids.get(fields.get("replaces"))}) for quote, fields in claims
        ]
        return extraction(*facts, **options)

    model.script = script
    session.consolidate()


def by_model(session, **options):
    return [fact for fact in session.facts(**options) if fact.extractor == "model:m"]


def test_only_what_the_message_proves_is_stored(model, session):
    session.append([user("I once had a goat.")])
    model.script = lambda request: extraction()
    session.consolidate()
    session.append([user(BEES)])
    model.script = lambda request: extraction(
        claim(2, "keep bees on the roof, 5 hives", "keeps 5 hives", "entity", "Hobby!"),
        claim(2, "We keep wasps", "keeps wasps"),
        claim(2, "We keep  bees", "keeps 50 hives"),
        claim(1, "I once had a goat."),
        claim(7, BEES),
        {"seq": 2},
        summary="They keep 5 hives.",
    )
    assert session.consolidate() == 2
    (fact,) = by_model(session)
    assert (fact.key, fact.value, fact.quote) == ("hobby", "keeps 5 hives", "keep  bees on the roof, ５ hives")
    assert model.requests[-1]["response_format"]["json_schema"]["strict"]
    assert "sk-ambient" not in str(model.headers[-1])


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (completion('{"facts": [{"seq": 1}, {"seq": 1}, {"se', "length"), "cut off"),
        (completion('{"facts": [{"seq": 1, "quo'), "not the JSON"),
        (completion("   "), "blank"),
        ((400, {"error": {"message": BEES}}), "HTTP 400"),
        ((401, {}), "HTTP 401"),
        ((429, {}), "HTTP 429"),
        ((500, {}), "HTTP 500"),
        ((200, "<html>"), "not in the OpenAI format"),
    ],
)
def test_no_failure_moves_the_watermark(model, session, answer, cause):
    session.append([user(BEES), assistant("Nice.")])
    model.script = lambda request: answer
    for _ in range(4):
        with pytest.raises(KeeplineError, match=cause) as failure:
            session.consolidate()
    info = session.info()
    assert failure.value.reason == "EXTRACTOR_FAILED" and "bees" not in info.worker_error
    assert info.consolidated_seq == 0 and cause in info.worker_error and info.worker_failures >= 4
    model.script = lambda request: extraction()
    assert session.consolidate() == 2 and not session.info().worker_error


def test_a_hung_model_delays_no_request_and_uncovered_messages_stay_as_long_as_they_can(model, session):
    session.append(chatter(40))
    model.script = model.hang
    waiting = ThreadPoolExecutor(1).submit(session.consolidate)
    eventually(lambda: model.requests)
    context = session.build_context(append=[user("Still there?")])
    assert not waiting.done() and context.input_tokens > 800
    assert context.report.uncovered_messages == context.report.window_start_seq - 1 > 0
    model.released.set()
    assert waiting.result() >= 80


def test_a_model_that_does_not_answer_in_time_moves_no_watermark(rig, model, session):
    session.append([user(BEES)])
    model.script = model.hang
    settings = {"extractor_model": "m", "extractor_base_url": model.url, "extractor_timeout": 0.2}
    with (
        stack.Process(rig[1].url, "--no-worker", **settings) as hasty,
        hasty.client() as client,
        pytest.raises(KeeplineError, match="no answer within"),
    ):
        client.get_session(session.id).consolidate()
    assert session.info().consolidated_seq == 0


def test_a_cut_off_batch_is_halved_and_one_impossible_message_is_left_to_the_rules(rig, model, session):
    session.append([*chatter(3), user("POISON, order number 11110001"), *chatter(3)])
    model.script = lambda request: (
        completion("{", "length") if "POISON" in str(prompt(request)["messages"]) else extraction()
    )
    assert session.consolidate() == 13
    sizes = [len(prompt(request)["messages"]) for request in model.requests]
    assert sizes[:2] == [13, 6] and [fact.value for fact in session.facts()] == ["11110001"]
    skipped = (
        "SELECT first_seq, last_seq FROM keepline.session_summaries WHERE session_id = $1 AND extractor = 'rules only'"
    )
    assert list(map(tuple, rig[1].sql(skipped, session.id))) == [(7, 7)]


def test_batches_are_bounded_and_the_model_sees_no_summary_or_memory_block(rig, model, session):
    model.script = lambda request: extraction(summary="They talked of a zeppelin.")
    session.append([*chatter(80), user("long words " * 3000)])
    session.build_context(max_input_tokens=9000)
    session.consolidate()
    assert len(model.requests) > 3 and max(len(str(request["messages"])) for request in model.requests) < 14_000
    assert not any(word in str(model.requests) for word in ("zeppelin", "<memory>"))
    assert "zeppelin" in text_of(session.build_context(append=[*chatter(4), user("OK")]).body)


def test_a_summary_with_an_invented_number_is_not_kept(rig, model, session):
    learn(model, session, user("I want to return the kettle."), summary="A refund of 4999 was approved.")
    assert "4999" not in str(rig[1].sql("SELECT * FROM keepline.session_summaries WHERE session_id = $1", session.id))


def test_a_change_of_mind_supersedes_and_a_further_duty_adds(model, session):
    learn(model, session, user("Mmm, coffee."), ("Mmm, coffee", {"kind": "preference", "value": "coffee"}))
    learn(
        model,
        session,
        user("我是华星公司的会计王芳"),
        ("华星公司的会计", {"kind": "entity", "key": "job", "value": "华星公司会计"}),
    )
    learn(model, session, user("也管采购"), ("也管采购", {"kind": "entity", "key": "job", "value": "采购"}))
    gone_off = {"kind": "preference", "value": "no coffee", "replaces": "coffee"}
    learn(model, session, user("Ugh, coffee."), ("Ugh, coffee", gone_off))
    coffee, *active = by_model(session, history=True)
    assert [fact.value for fact in active] == ["华星公司会计", "采购", "no coffee"]
    assert (coffee.status, coffee.successor_id) == ("superseded", active[-1].id)
    session.rewind(3)
    assert [fact.value for fact in by_model(session)] == ["coffee", "华星公司会计", "采购"]


def test_a_change_of_mind_reaches_the_users_earlier_session(rig, model, session):
    learn(model, session, user("Mmm, coffee."), ("Mmm, coffee", {"kind": "preference", "value": "coffee"}))
    later = rig[2].session(f"{session.id}-2", user_id=session.id)
    assert "«coffee»" in text_of(later.build_context().body)
    gone_off = {"kind": "preference", "value": "tea", "replaces": "coffee"}
    learn(model, later, user("Mmm, tea."), ("Mmm, tea", gone_off))
    assert [f.value for f in by_model(session)] == [f.value for f in by_model(later)] == ["tea"]
    assert "«coffee»" not in text_of(later.build_context().body)


def test_an_old_backlog_is_not_shown_the_users_later_facts(rig, model, session):
    session.append([user("I prefer tea.", created_at="2025-01-01")])
    imported = rig[2].session(f"{session.id}-2", user_id=session.id)
    learn(model, imported, user("Mmm, coffee.", created_at="2024-01-01"))
    assert prompt(model.requests[-1])["known_facts"] == []


def test_the_model_repeats_no_rule_and_a_user_cannot_retire_a_promise(model, session):
    promise = "I will refund $30 tomorrow for order number 11110001."
    repeats = [
        (promise, {"kind": "promise", "value": "refund $30"}),
        ("11110001", {"kind": "entity", "key": "order_id"}),
    ]
    learn(model, session, assistant(promise), *repeats)
    assert not by_model(session)
    learn(model, session, user("Forget that."), ("Forget that.", {"kind": "completed_step", "replaces": promise}))
    assert promise in [fact.value for fact in session.facts()]
    learn(model, session, assistant("All settled."), ("All settled.", {"kind": "completed_step", "replaces": promise}))
    assert promise not in [fact.value for fact in session.facts()]


def while_the_model_thinks(model, session, act):
    def script(request):
        model.script = lambda request: extraction()
        act()
        return extraction(claim(1, BEES, "keeps bees", replaces=1))

    model.script = script
    session.consolidate()


def test_an_operators_work_during_the_call_survives(model, session):
    session.append([user(f"{BEES} Order number 11110001.")])
    while_the_model_thinks(model, session, lambda: (session.retract_fact(1), session.put_fact("entity", "vip", "yes")))
    assert [(f.value, f.status) for f in session.facts(history=True)] == [
        ("11110001", "retracted"),
        ("yes", "active"),
        ("keeps bees", "active"),
    ]


@pytest.mark.parametrize("erase", [lambda s: s.delete(), lambda s: s.rewind(0)])
def test_a_job_writes_nothing_once_its_messages_are_gone(rig, model, session, erase):
    session.append([user(BEES)])
    while_the_model_thinks(model, session, lambda: (erase(session), rig[2].session(session.id).append([user(BEES)])))
    assert not session.facts(history=True)


def test_a_separate_worker_takes_overflow_honours_retry_after_and_falls_back_to_json_object(database):
    def script(request):
        if len(model.requests) == 1:
            return 429, {}, {"Retry-After": "600"}
        if request["response_format"]["type"] == "json_schema":
            return 400, {"error": {"message": "This response_format type is unavailable now"}}
        return completion("done thinking</think>\n" + extraction(claim(1, BEES))["choices"][0]["message"]["content"])

    with Model(script) as model, stack.Process(database, "--no-worker") as server, server.client() as client:
        sessions = [client.session(name, max_input_tokens=600) for name in ("limited", "busy", "quiet")]
        sessions[0].append(chatter(10))
        with stack.Process(database, command="worker", extractor_model="m", extractor_base_url=model.url):
            eventually(lambda: "429" in sessions[0].info().worker_error)
            sessions[2].append([user(BEES)])
            sessions[1].append([user(BEES), *chatter(10)])
            eventually(lambda: by_model(sessions[1]))
        assert [session.info().consolidated_seq for session in sessions] == [0, 21, 0]
        with pytest.raises(KeeplineError, match="asked to wait"):
            sessions[0].consolidate()
        assert server.sql("SELECT FROM keepline.sessions WHERE retry_at > now() + interval '9 minutes'")


def test_an_ambient_key_sends_nothing_and_an_idle_session_is_consolidated(database):
    with Model() as model:
        ambient = {"OPENAI_API_KEY": "sk-ambient", "OPENAI_BASE_URL": model.url}
        with stack.Process(database, idle_seconds=0.2, **ambient) as server, server.client() as client:
            session = client.session("s")
            session.append([user(BEES)])
            eventually(lambda: session.info().consolidated_seq == 1)
        refused = stack.keepline("worker", url=database, extractor_model="m", **ambient)
        assert refused.returncode == 1 and "KEEPLINE_EXTRACTOR_API_KEY" in refused.stderr
        assert not model.requests
