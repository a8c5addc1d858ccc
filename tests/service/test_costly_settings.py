"""Projections, guards and rules are bounded by what they cost, and make no other caller wait."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from keepline import KeeplineError
from tests.support.providers import text_of
from tests.support.talk import call, result, user

DOUBLING = "|".join(["[@,@]"] * 40)
HEAVY_GUARDS = [{"pattern": f"a[ab ]{{999}}[ab ]{{999}}[ab ]{{999}}c{n}"} for n in range(200)]
MANY_KEYWORDS = [{"key": "part", "keywords": [f"part{n}x" for n in range(20_000)]}]


def store_unchecked(server, name, **settings):
    """As a release with wider limits did."""
    ((stored,),) = server.sql("SELECT settings FROM keepline.sessions WHERE id = $1", name)
    changed = json.dumps(json.loads(stored) | settings)
    server.sql("UPDATE keepline.sessions SET settings = $2, version = version + 1 WHERE id = $1", name, changed)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"projections": {"t": "|".join(["[@,@]"] * 16)}}, "copies of a value"),
        ({"projections": {"t": "rows" + ".{a: @, b: @}" * 16}}, "copies of a value"),
        ({"projections": {"t": "|".join(["join('', [@, @])"] * 16)}}, "copies of a value"),
        ({"projections": {"t": "[" + "a," * 3000 + "a]"}}, "characters in a projection"),
        ({"guards": HEAVY_GUARDS}, "instructions in guards"),
        ({"guards": [{"pattern": "a", "unless": one["pattern"]} for one in HEAVY_GUARDS]}, "instructions in guards"),
        ({"fact_rules": [{"key": "k"} | one for one in HEAVY_GUARDS]}, "instructions in fact_rules"),
        ({"fact_rules": MANY_KEYWORDS}, "keywords in fact_rules"),
        ({"fact_rules": [{"key": "k", "keywords": ["k" * 101]}]}, "characters in a keyword"),
    ],
)
def test_costly_settings_are_refused_at_once(client, name, settings, named):
    started = time.monotonic()
    with pytest.raises(KeeplineError, match=named) as refusal:
        client.session(name, **settings)
    assert refusal.value.reason == "LIMIT_EXCEEDED" and time.monotonic() - started < 2


def test_the_most_guards_of_an_ordinary_kind_check_a_long_draft(client, name):
    guards = [{"pattern": rf"(coupon|voucher) {n}\b.{{0,12}}free"} for n in range(200)]
    draft = "It has **shipped**, and comes soon. " * 300 + "Coupon 199 makes it free."
    assert client.session(name, guards=guards).check_reply(draft).action == "block"


def test_settings_from_before_the_limits_still_open_and_work(server, client, name):
    settings = {"guards": HEAVY_GUARDS, "fact_rules": MANY_KEYWORDS, "projections": {"lookup": DOUBLING}}
    client.session(name)
    store_unchecked(server, name, **settings)
    client.session(name, system="Be brief.")
    session = client.session(name, **settings)
    context = session.build_context(append=[user("part19999x AB-77"), call("c", "lookup"), result("c", '["kettle"]')])
    assert "kettle" in text_of(context.body)
    assert ("part", "AB-77") in [(fact.key, fact.value) for fact in session.facts()]
    assert session.check_reply("Here it is.").action == "allow"


@pytest.mark.slow
def test_guards_that_run_too_long_fail_the_check_and_hold_up_nobody(server, client, name):
    session, other = client.session(name), client.session(f"{name}-other")
    store_unchecked(server, name, guards=HEAVY_GUARDS)
    draft = "".join(random.Random(1).choices("ab ", k=4_500))
    waits = []
    with ThreadPoolExecutor(1) as thread:
        check = thread.submit(session.check_reply, draft * 2)
        while not check.done():
            started = time.monotonic()
            other.append([user("Hello")])
            waits.append(time.monotonic() - started)
    with pytest.raises(KeeplineError, match="limit of 2 seconds"):
        check.result()
    assert len(waits) > 10 and max(waits) < 1


@pytest.mark.slow
def test_costly_fact_rules_hold_up_nobody(server, client, name):
    session, other = client.session(name), client.session(f"{name}-other")
    store_unchecked(server, name, fact_rules=[{"key": "k", "kind": "entity"} | one for one in HEAVY_GUARDS[:30]])
    text = "".join(random.Random(1).choices("ab ", k=9_000))
    other.append([user("Hello")])
    waits = []
    with ThreadPoolExecutor(1) as thread:
        append = thread.submit(session.append, [user(text)])
        while not append.done():
            started = time.monotonic()
            other.append([user("Hello")])
            waits.append(time.monotonic() - started)
    assert append.result().last_seq == 1
    assert len(waits) > 10 and max(waits) < sum(waits) / 2
