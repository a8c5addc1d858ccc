"""The worker, against a scripted model."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

from keepline import KeeplineError
from keepline_service.config import Config
from keepline_service.facts.secrets import MASK
from keepline_service.llm.extractor import Extractor
from keepline_service.tokens import meter_for
from tests.support import stack
from tests.support.model import Model, claim, completion, extraction, known, prompt
from tests.support.providers import text_of
from tests.support.stack import eventually
from tests.support.talk import assistant, chatter, user

BEES = "We keep  bees on the roof, ５ hives."
ENDINGS = ("replaced", "fulfilled", "cancelled")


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
    """Appends one message. Each claim is (quote, fields); an ending gives words of the known facts that it ends."""
    seq = session.append([message]).last_seq

    def script(request):
        facts = [
            claim(seq, quote, **fields | {how: known(request, fields[how]) for how in ENDINGS if how in fields})
            for quote, fields in claims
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
        claim(2, "keep bees on the roof, 5 hives", "keeps 5 hives", "Hobby!"),
        claim(2, "We keep wasps", "keeps wasps"),
        claim(2, "We keep  bees", "keeps 50 hives"),
        claim(1, "I once had a goat."),
        claim(7, "We keep wasps"),
        {"seq": 2},
        summary="They keep 5 hives.",
    )
    assert session.consolidate() == 2
    (fact,) = by_model(session)
    assert (fact.key, fact.value, fact.quote) == ("detail", "keeps 5 hives", "keep  bees on the roof, ５ hives")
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
    learn(model, session, user("Mmm, coffee."), ("Mmm, coffee", {"type": "preference", "value": "coffee"}))
    learn(model, session, user("华星公司，会计"), ("华星公司，会计", {"type": "done", "value": "华星公司会计"}))
    learn(model, session, user("也管采购"), ("也管采购", {"type": "done", "value": "采购"}))
    gone_off = {"type": "preference", "value": "no coffee", "replaced": "coffee"}
    learn(model, session, user("Ugh, coffee."), ("Ugh, coffee", gone_off))
    coffee, *active = by_model(session, history=True)
    assert [fact.value for fact in active] == ["华星公司会计", "采购", "no coffee"]
    assert (coffee.status, coffee.successor_id) == ("superseded", active[-1].id)
    session.rewind(3)
    assert [fact.value for fact in by_model(session)] == ["coffee", "华星公司会计", "采购"]


def test_a_change_of_mind_reaches_the_users_earlier_session(rig, model, session):
    learn(model, session, user("Mmm, coffee."), ("Mmm, coffee", {"type": "preference", "value": "coffee"}))
    later = rig[2].session(f"{session.id}-2", user_id=session.id)
    assert "«coffee»" in text_of(later.build_context().body)
    gone_off = {"type": "preference", "value": "tea", "replaced": "coffee"}
    learn(model, later, user("Mmm, tea."), ("Mmm, tea", gone_off))
    assert [f.value for f in by_model(session)] == [f.value for f in by_model(later)] == ["tea"]
    assert "«coffee»" not in text_of(later.build_context().body)


def test_an_old_backlog_is_not_shown_the_users_later_facts(rig, model, session):
    session.append([user("I prefer tea.", created_at="2025-01-01")])
    imported = rig[2].session(f"{session.id}-2", user_id=session.id)
    learn(model, imported, user("Mmm, coffee.", created_at="2024-01-01"))
    assert prompt(model.requests[-1])["known_facts"] == []


def test_the_model_repeats_no_rule(model, session):
    learn(model, session, user("My order number is 11110001."), ("11110001", {"type": "identifier"}))
    assert [fact.value for fact in session.facts()] == ["11110001"] and not by_model(session)


def answer(model, session, messages, claims):
    """Appends messages and has them read. `claims` is a list, or makes one from the request."""
    session.append(messages)
    model.script = lambda request: extraction(*(claims(request) if callable(claims) else claims))
    session.consolidate()


def active(session, kind=None):
    return " | ".join(fact.value for fact in session.facts() if kind in (None, fact.kind))


def stored(rig, session, column, kind):
    query = f"""SELECT {column} FROM keepline.facts f JOIN keepline.sessions s ON s.pk = f.session_pk
                WHERE s.id = $1 AND f.kind = $2 ORDER BY f.id"""
    return [row[0] for row in rig[1].sql(query, session.id, kind)]


def test_a_user_may_confirm_a_promise_but_not_raise_or_invent_one(rig, model, session):
    promise = "I will refund $30 tomorrow."
    learn(model, session, assistant(promise, created_at="2026-03-02"), (promise, {"type": "commitment"}))
    raised = [("$900", {"type": kind, "replaced": "$30", "value": "refund $900"}) for kind in ("commitment", "detail")]
    learn(model, session, user("Make that $900."), *raised)
    assert active(session, "promise") == promise
    learn(model, session, user("There it is!"), ("There it is!", {"type": "done", "fulfilled": "$30"}))
    assert stored(rig, session, "status", "promise") == ["fulfilled"]


def test_one_claim_cancels_several_facts_and_a_promise_gets_its_due_date(rig, model, session):
    plans = [("A mug", {"type": "commitment"}), ("a cap", {"type": "commitment"})]
    learn(model, session, assistant("A mug for you, plus a cap."), *plans)

    def swap(request):
        both = known(request, "mug") + known(request, "cap")
        return [claim(2, "a scarf, next Friday", "a scarf on 2026-03-13", "commitment", cancelled=both)]

    answer(model, session, [assistant("Instead: a scarf, next Friday.", created_at="2026-03-02")], swap)
    assert stored(rig, session, "status", "promise")[-3:] == ["cancelled", "cancelled", "active"]
    assert stored(rig, session, "due", "promise")[-1] == date(2026, 3, 13)


def test_a_change_of_diet_leaves_the_allergy_from_the_same_sentence(model, session):
    both = [("I'm vegetarian", {"type": "preference"}), ("allergic to peanuts", {"type": "health"})]
    learn(model, session, user("I'm vegetarian and allergic to peanuts."), *both)
    learn(model, session, user("I eat fish now."), ("I eat fish now", {"type": "preference", "replaced": "vegetarian"}))
    assert "peanuts" in active(session) and "fish" in active(session) and "vegetarian" not in active(session)


def test_the_model_is_shown_the_profile_and_what_the_batch_may_touch(rig, model, session):
    learn(model, session, user("Home: Boston"), ("Boston", {"type": "home"}))
    for thing in ("The canoe is green", "The piano is tuned"):
        learn(model, session, user(thing), (thing, {"type": "detail"}))
    answer(model, session, chatter(80), [])
    for n in range(120):
        session.put_fact("promise", "commitment", f"We will deliver crate {n} to Denver")
    moved = ("Denver", {"type": "home", "replaced": "Boston"})
    learn(model, session, user("We moved to Denver. The canoe is red, not green."), moved)
    assert all(known(model.requests[-1], words) for words in ("Boston", "canoe"))
    assert not known(model.requests[-1], "piano")
    assert [fact.value for fact in session.facts() if fact.key == "home"] == ["Denver"]


def test_what_one_batch_raises_it_can_also_end(rig, model, session):
    said = ["Employer: Acme", "The printer is jammed.", "Employer from today: Initech", "Paper comes out again."]

    def claims(request):
        return [
            claim(1, "Acme", type="employer"),
            claim(2, said[1], type="issue", id="N2"),
            claim(3, "Initech", type="employer"),
            claim(4, said[3], type="done", fulfilled=["N2"]),
        ]

    answer(model, session, list(map(user, said)), claims)
    assert [fact.value for fact in session.facts() if fact.key == "employer"] == ["Initech"]
    assert stored(rig, session, "status", "pending_issue") == ["fulfilled"]


def test_a_fact_about_another_person_replaces_none_of_the_users(model, session):
    learn(model, session, user("Here: Lyon"), ("Lyon", {"type": "home"}))
    learn(model, session, user("Sis is in Oslo"), ("Oslo", {"type": "home", "about": "sister"}))
    assert [(fact.value, fact.about) for fact in by_model(session)] == [("Lyon", ""), ("Oslo", "person sister")]


def test_an_answer_is_read_with_its_question_from_the_batch_before(rig, model, session):
    answer(model, session, [assistant("Is 5 pm all right?")], [])
    answer(model, session, [user("Yes")], [claim(2, "Yes", "delivery at 5 pm", "detail")])
    assert "Is 5 pm all right?" in model.requests[-1]["messages"][-1]["content"]
    assert [(fact.origin_seq, fact.quote) for fact in by_model(session)] == [(2, "Yes")]
    context = text_of(session.build_context(append=chatter(60)).body)
    assert "delivery at 5 pm (“Is 5 pm all right?” “Yes”)" in context


def test_a_retracted_fact_stays_so_when_its_message_is_read_again_and_reworded(model, session):
    answer(model, session, [user("Roof: bees"), assistant("Nice.")], [claim(1, "Roof: bees", "keeps bees", "detail")])
    session.retract_fact(by_model(session)[0].id)
    model.script = lambda request: extraction(claim(1, "bees", "is a beekeeper", "profile"))
    session.rewind(1)
    session.consolidate()
    assert len(model.requests) == 2 and [fact.status for fact in by_model(session, history=True)] == ["retracted"]


def test_a_full_batch_costs_about_two_prompt_tokens_for_each_of_conversation(model, session):
    count = meter_for("gpt-4o", None).text
    asked = "I prefer the oak shelf in room {}, and I will never accept a delivery before noon."
    answered = "I will ask the warehouse about shelf {} and email you their answer tomorrow morning."
    answer(model, session, [m for n in range(150) for m in (user(asked.format(n)), assistant(answered.format(n)))], [])
    request = model.requests[-2]
    sent = sum(count(message["content"]) for message in request["messages"])
    conversation = sum(count(message["text"]) for message in prompt(request)["messages"])
    assert len(prompt(request)["known_facts"]) > 8 and sent / conversation < 2.2


def test_no_secret_goes_to_the_model_or_comes_back(rig, model, session):
    card, password = "4111 1111 1111 1111", "tr0ub4dor&3"
    session.put_fact("promise", "commitment", f"We will refund the card {card}")
    answer(model, session, [assistant("What is your password?")], [])
    session.append([user(password), user(f"Charge my card {card} for the lamp")])
    model.script = lambda request: extraction(
        claim(2, password, type="note"),
        claim(3, f"my card {card}", "has a card", "detail"),
        claim(3, f"my card {MASK}", "has a card", "detail"),
        claim(3, "for the lamp", f"pay with {card}", "detail"),
        claim(3, "for the lamp", "wants a lamp", "detail"),
        summary=f"They paid with {card}.",
    )
    session.consolidate()
    assert known(model.requests[-1], "We will refund") and [f.value for f in by_model(session)] == ["wants a lamp"]
    summaries = rig[1].sql("SELECT summary FROM keepline.session_summaries WHERE session_id = $1", session.id)
    assert not any(secret in str([model.requests, summaries]) for secret in ("4111", password))


async def test_no_secret_is_in_the_question_for_hyde(model):
    model.script = lambda request: completion("It was a lamp.")
    extractor = Extractor(Config(extractor_model="m", extractor_base_url=model.url))
    await extractor.imagine("What did I buy with card 4111 1111 1111 1111?")
    await extractor.close()
    assert model.requests[-1]["messages"][-1]["content"] == f"What did I buy with card {MASK}?"


def test_usage_counts_every_answered_call_even_one_that_was_cut_off(rig, model, session):
    session.append(chatter(2))
    model.script = lambda request: completion("{", "length") if len(prompt(request)["messages"]) > 2 else extraction()
    session.consolidate()
    query = "SELECT model, calls, input_tokens, output_tokens FROM keepline.extractor_usage WHERE session_id = $1"
    assert len(model.requests) == 3 and list(map(tuple, rig[1].sql(query, session.id))) == [("m", 3, 30, 15)]
    session.append([user("Hello")])
    model.script = lambda request: extraction() | {"usage": {"prompt_tokens": "many"}}
    session.consolidate()
    assert list(map(tuple, rig[1].sql(query, session.id))) == [("m", 4, 30, 15)]


def while_the_model_thinks(model, session, act):
    def script(request):
        model.script = lambda request: extraction()
        act()
        return extraction(claim(1, BEES, "keeps bees", replaced=["F1"]))

    model.script = script
    session.consolidate()


def test_an_operators_work_during_the_call_survives(model, session):
    session.append([user(f"{BEES} Order number 11110001.")])
    while_the_model_thinks(model, session, lambda: (session.retract_fact(1), session.put_fact("entity", "vip", "yes")))
    assert [(f.value, f.status) for f in session.facts(history=True) if f.value != BEES] == [
        ("11110001", "retracted"),
        ("yes", "active"),
        ("keeps bees", "active"),
    ]


@pytest.mark.parametrize("erase", [lambda s: s.delete(), lambda s: s.rewind(0)])
def test_a_job_writes_nothing_once_its_messages_are_gone(rig, model, session, erase):
    session.append([user(BEES)])
    while_the_model_thinks(model, session, lambda: (erase(session), rig[2].session(session.id).append([user(BEES)])))
    assert not by_model(session, history=True)


@pytest.mark.slow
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
