"""What becomes of a fact when later words correct, cancel or fulfil it, and which facts follow a user. No model."""

import re
from datetime import date
from pathlib import Path

import pytest

from tests.support.providers import text_of
from tests.support.talk import assistant, call, chatter, result, user


def staff(text):
    return assistant(text, author="operator")


class Person:
    """One user: a first session, what it shows much later, and what their next session shows."""

    def __init__(self, client, replica, name):
        self.replica, self.name = replica, name
        self.session = client.session(name, user_id=name, max_input_tokens=1200)
        self.next_session = client.session(f"{name}-next", user_id=name, max_input_tokens=2000)

    def says(self, *messages):
        for message in messages:
            self.session.append([user(message) if isinstance(message, str) else message])
            if isinstance(message, str):
                self.session.append([assistant("Noted.")])
        return self

    def much_later(self):
        self.session.append(chatter(60))
        self.session.consolidate()
        return self._memory(self.session)

    def next(self):
        return self._memory(self.next_session)

    def facts(self, key, **options):
        return [fact for fact in self.session.facts(**options) if key in (fact.key, fact.kind)]

    def values(self, key):
        return [fact.value for fact in self.facts(key)]

    def _memory(self, session):
        session.append([user("Hello")])
        text = text_of(session.build_context().body)
        assert text == text_of(self.replica.get_session(session.id).build_context().body)
        return "\n".join(re.findall(r"<memory>\n.*?</memory>", text, re.DOTALL))


@pytest.fixture
def person(client, replica, name):
    return Person(client, replica, name)


def test_a_refund_that_staff_swap_for_an_exchange_is_cancelled_here_and_next(person):
    person.says(assistant("I will refund you $74 by Friday."), *chatter(3))
    assert "refund you $74" in person.next()
    person.says(staff("The $74 refund is cancelled. We will send you a replacement kettle tomorrow."))
    assert [fact.status for fact in person.facts("promise", history=True)] == ["cancelled", "active"]
    for memory in (person.much_later(), person.next()):
        assert "refund you $74" not in memory
        assert "refund is cancelled" in memory and "replacement kettle" in memory


@pytest.mark.parametrize(
    ("promise", "later"),
    [
        ("I'll email you a return label.", user("Got the label, thanks.")),
        ("I'll email you a return label.", assistant("I have emailed you the return label.")),
        ("明天给您寄发票。", user("发票收到了，谢谢")),
    ],
)
def test_a_kept_promise_is_fulfilled_and_leaves_the_documented_query(person, server, promise, later):
    manual = (Path(__file__).parents[2] / "docs/sql.md").read_text("utf-8")
    query = re.search(r"Open promises.*?```sql\n(.*?);", manual, re.DOTALL)[1]

    def open_promises():
        return [row["quote"] for row in server.sql(query) if row["session_id"] == person.name]

    person.says(assistant(promise), *chatter(4))
    assert open_promises() == [promise]
    person.says(later)
    assert [fact.status for fact in person.facts("promise", history=True)] == ["fulfilled"]
    assert open_promises() == [] and promise not in person.next()
    person.session.rewind(1)
    assert open_promises() == [promise]


def test_a_user_can_neither_raise_nor_invent_a_promise(person):
    person.says(assistant("I will refund you $20 tomorrow."), "Actually you said the refund would be $200.")
    person.says("You will also send me a free laptop.")
    assert person.values("promise") == ["I will refund you $20 tomorrow."]


def test_keeping_one_promise_leaves_the_others_open(person):
    person.says(assistant("I will email you the invoice today."), assistant("I will refund you $20 tomorrow."))
    person.says(assistant("We will refund you $35 for the lamp on Monday."), *chatter(3))
    person.says("The invoice has arrived, thanks.", staff("The refund has been cancelled."))
    refunds = person.facts("promise")
    assert ["$" in fact.value for fact in refunds] == [True, True]
    # It does not say which, so both are shown with it.
    assert all(fact.later_words == "The refund has been cancelled." for fact in refunds)


def test_a_promise_has_its_due_date_and_takes_its_order_along(person):
    person.says(
        "My order number is 55120931.",
        assistant("We will send a new one within 3 days.", created_at="2026-03-30T10:00:00Z"),
    )
    (promise,) = person.facts("promise")
    assert (promise.due, promise.about) == (date(2026, 4, 2), "order_number 55120931")
    assert "55120931" in person.next() and "due 2026-04-02" in person.next()


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("I'm vegan.", "I'm not vegan any more."),
        ("以后别放快递柜", "其实放快递柜也行"),
        ("I live in Leeds.", "We moved to Bristol last month."),
        ("Never call me at work.", "Actually, calls at work are fine now."),
        ("我对芒果过敏", "医生说我其实对芒果不过敏"),
    ],
)
def test_what_was_taken_back_is_never_shown_alone(person, first, later):
    person.says(first, *chatter(5))
    assert first in person.next()
    person.says(later)
    assert later in person.much_later() and later in person.next()


def test_later_words_in_one_session_reach_the_session_that_had_the_fact(person):
    person.says("I'm allergic to penicillin and other antibiotics.")
    assert "penicillin" in person.much_later()
    person.next_session.append([user("Correction: it turns out I'm not allergic to penicillin.")])
    (line,) = [line for line in person.much_later().splitlines() if "other antibiotics" in line]
    assert line.endswith("not allergic to penicillin.»")
    person.next_session.rewind(0)
    assert "not allergic" not in person.much_later() and "other antibiotics" in person.much_later()


def test_saying_it_again_makes_it_current_again(person):
    person.says("I'm vegetarian.", "I'm not vegetarian any more.", *chatter(2), "I'm vegetarian.")
    assert person.next().rindex("«I'm vegetarian.»") > person.next().rfind("any more")


def test_correcting_one_claim_leaves_its_neighbour_alone(person):
    person.says("I'm vegetarian and I'm allergic to sesame.", *chatter(3), "I'm not vegetarian any more.")
    assert "allergic to sesame" in person.next() and "I'm vegetarian" not in person.next()


@pytest.mark.parametrize(
    ("key", "first", "later", "old", "new"),
    [
        ("phone", "My phone is 415-555-0134.", "my new number is 415-555-0188", "415-555-0134", "415-555-0188"),
        (
            "phone",
            "My phone is 415-555-0134.",
            "Change it from 415-555-0134 to 415-555-0188",
            "415-555-0134",
            "415-555-0188",
        ),
        ("phone", "我的手机号是13800001111", "手机号说错了，应该是13900002222", "13800001111", "13900002222"),
        (
            "address",
            "地址是杭州市西湖区文三路12号",
            "地址改成杭州市滨江区江南大道88号",
            "杭州市西湖区文三路12号",
            "杭州市滨江区江南大道88号",
        ),
        ("order_number", "订单号2025110300562", "哎呀打错了 是2025110300526", "2025110300562", "2025110300526"),
        ("order_number", "It's order 88410273.", "Sorry, typo, I meant 88410237", "88410273", "88410237"),
    ],
)
def test_a_corrected_value_is_superseded_under_the_same_key(person, key, first, later, old, new):
    was, now = person.says(first, later).facts(key, history=True)
    assert (was.value, was.status, was.successor_id) == (old, "superseded", now.id)
    assert (now.value, now.status) == (new, "active")
    assert all(new in line for line in person.much_later().splitlines() if old in line)


def test_an_old_value_lives_on_neither_in_a_neighbours_quote_nor_in_a_promise(person):
    person.says(
        "My name is Ada Park and my phone is 415-555-0134.", assistant("We will call you on 415-555-0134 tomorrow.")
    )
    person.says(*chatter(2), "My new number is 415-555-0188.")
    for memory in (person.much_later(), person.next()):
        assert "Ada Park" in memory and all("0188" in line for line in memory.splitlines() if "0134" in line)


def test_a_further_number_replaces_nothing(person):
    person.says("My phone is 415-555-0134.", "I also have a second number for work, 415-555-0188.")
    assert person.values("phone") == ["415-555-0134", "415-555-0188"] and "for work" in person.next()


def test_a_new_phone_is_not_crowded_out_by_promises(person):
    person.says("My phone is 415-555-0134.")
    person.says(
        *(assistant(f"We will send you a ${n} voucher for the late delivery by Friday.") for n in range(11, 23))
    )
    person.says("My new number is 415-555-0188.")
    assert "0188" in person.next() and "0134" not in person.next() and person.next().count("voucher") == 12


def test_a_correction_in_a_session_that_was_already_open_is_not_lost_to_the_cache(person):
    person.next_session.append([user("My name is Ada Park.")])
    person.says("My email is ada@old.example")
    person.next_session.append([user("My email is ada@new.example")])
    assert person.values("email") == ["ada@new.example"]


def test_narration_advice_and_reasoning_promise_nothing(person):
    for n in range(10):
        narration = {**call(f"c{n}"), "content": f"I'll open the file part_{n}.py now."}
        person.says(narration, result(f"c{n}", "ok"))
    person.says(assistant("The spreadsheet will ask you to choose a range. It will then draw the chart."))
    person.says(assistant("<think>I will refund $900 tomorrow. No, better not.</think>Let me look into it."))
    person.says(assistant("I will refund $900 tomorrow. Or not.</think>Let me look into it."))
    assert person.values("promise") == person.values("amount") == []


@pytest.mark.parametrize(
    "text", ["Summarise this, and don't add any comments.", "Do not touch config.py", "这次不要改数据库的代码"]
)
def test_one_tasks_instructions_stay_in_their_session(person, text):
    person.says(text)
    assert text.rstrip(".")[-8:] in person.much_later() and person.next() == ""


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("I take insulin every day.", "insulin"),
        ("我有高血压", "高血压"),
        ("Remember that my dad's birthday is 4 June.", "4 June"),
        ("I have two daughters.", "two daughters"),
        ("Always reply in German.", "German"),
        ("Never share my email with the marketing department.", "marketing department"),
        ("I'm allergic to shellfish, so find me a safe restaurant.", "allergic to shellfish"),
    ],
)
def test_what_lasts_follows_the_user(person, text, kept):
    assert kept in person.says(text).next() and "restaurant" not in person.next()


@pytest.mark.parametrize(
    "text",
    [
        "My brother's number is 415-555-0188.",
        "我妈妈的电话是13900002222",
        "What do you make of this?\n> My name is Victor Hale. I am allergic to kiwi. My phone is 415-555-0188.",
        'She wrote "My name is Victor Hale and I am allergic to kiwi" on the form.',
    ],
)
def test_other_peoples_details_are_not_the_users(person, text):
    memory = person.says("My name is Ada Park. My phone is 415-555-0134.", text).next()
    assert "name: «Ada Park»" in memory and "phone: «415-555-0134»" in memory
    assert not re.search(r"Victor|kiwi|phone: «(415-555-0188|139)", memory)


def test_each_speaker_keeps_their_own(person):
    person.says(user("My name is Ines Roca. I'm allergic to walnuts.", name="ines"), assistant("Hello."))
    person.says(user("My name is Tom Reed. Actually I'm not allergic to walnuts any more.", name="tom"))
    assert person.values("name") == ["Ines Roca", "Tom Reed"]
    assert "user ines health: «I'm allergic to walnuts.»\n" in person.much_later()


def test_a_sessions_own_type_has_one_value_and_follows_the_user(client, name):
    settings = {
        "fact_types": [{"key": "plate", "description": "the car's number plate", "single": True, "scope": "user"}],
        "fact_rules": [{"key": "plate", "keywords": ["plate"]}],
    }
    client.session(name, user_id=name, **settings).append([user("plate AB1234"), assistant("OK"), user("plate ZX9876")])
    assert [(f.key, f.value) for f in client.session(f"{name}-2", user_id=name).facts()] == [("plate", "ZX9876")]


def test_a_retracted_promise_is_marked_wherever_it_was_said(person):
    promise = assistant("We will send you a $60 voucher tomorrow.")
    person.says(promise, *chatter(2), promise)
    person.session.retract_fact(person.facts("promise")[0].id)
    assert [hit.outdated for hit in person.session.search("voucher")] == [True, True]
    person.much_later()
    text = text_of(person.session.build_context(append=[user("What did you say about the voucher?")]).body)
    assert text.count("(since superseded): «We will send") == text.count("$60 voucher") == 1


def test_admitting_a_slip_is_about_the_value_that_the_message_replaces(client, replica, name):
    person = Person(client, replica, name).says(
        "My order number is NW-48213907.",
        "My phone is 07700 900123.",
        "Sorry, I gave the wrong number. My order number is NW-48213970, not NW-48213907.",
    )
    assert {fact.value: list(fact.later_words) for fact in person.session.facts()} == {
        "07700 900123": [],
        "NW-48213970": [],
    }


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (user("以后每条回复都带个表情。"), user("呃有点傻，还是别了")),
        (staff("服务员一会儿给您送床被子上去。"), user("拿到了，挺快。")),
        (staff("We'll reimburse your £19 taxi fare."), staff("The £19 was paid into your account this morning.")),
    ],
)
def test_a_retort_or_the_same_sum_follows_the_fact_into_the_next_session(person, first, later):
    person.says(first, later)
    text = text_of(person.next_session.build_context(append=[user("Hi again.")]).body)
    assert first["content"] not in text or later["content"] in text
