import json

import pytest

from keepline_service.errors import InvalidError
from keepline_service.facts.patterns import validate
from keepline_service.model import Call, FactRule, Guard, Message, Result
from tests.support.rules import Facts, propose


def user(text):
    return Message("user", (text,))


def assistant(text):
    return Message("assistant", (text,))


def tool(value, **options):
    text = value if isinstance(value, str) else json.dumps(value, **options)
    return Message("tool", results=(Result("call_1", text),))


def entities(message, *earlier, custom=()):
    return {(p.key, p.value, p.subject.text) for p in propose(message, earlier, custom) if p.kind == "entity"}


def kinds(message, custom=()):
    return {p.kind for p in propose(message, [], custom)}


def ties(message, *earlier):
    return {value: about for key, value, about in entities(message, *earlier) if key == "tracking_number"}


def test_a_ticket_and_an_order_with_the_same_digits_are_two_facts():
    assert entities(user("订单号20240518001，工单号20240518001")) == {
        ("order_number", "20240518001", ""),
        ("ticket_number", "20240518001", ""),
    }


def test_the_value_is_narrowed_and_the_quote_is_not():
    [fact] = propose(user("你好。运单号：ｓｆ１２９３８４７５６。谢谢"), [])
    assert (fact.value, fact.quote) == ("sf129384756", "运单号：ｓｆ１２９３８４７５６。")


def test_one_run_on_sentence_gives_a_name_digits_a_request_and_a_constraint():
    message = user("我叫王磊，手机尾号6621，显示器有坏点我要退货，千万不要放快递柜。")
    assert entities(message) == {("name", "王磊", ""), ("phone_last_digits", "6621", "")}
    assert kinds(message) == {"entity", "intent", "constraint"}


@pytest.mark.parametrize(
    "text",
    [
        "My wife's name is Ana Silva.",
        "This is Max, my dog.",
        "I'm Tom's sister.",
        "我是王磊的同事",
        "我是金卡会员",
    ],
)
def test_only_the_users_own_name_is_a_name(text):
    assert "name" not in {key for key, _, _ in entities(user(text))}


def test_the_assistants_name_is_not_kept():
    assert entities(assistant("Hello, my name is Ava.")) == set()


@pytest.mark.parametrize(
    "text",
    [
        "订单10000001的运单号是SF11112222，订单10000002的运单号是YT33334444。",
        "Tracking SF11112222 is for order 10000001 and tracking YT33334444 is for order 10000002.",
        "Order 10000001\nTracking: SF11112222\n\nOrder 10000002\nTracking: YT33334444",
        "Order 10000003 is late. Order 10000001 has tracking SF11112222. Order 10000002: tracking YT33334444",
    ],
)
def test_each_tracking_number_stays_with_its_order(text):
    assert ties(assistant(text)) == {
        "SF11112222": "order_number 10000001",
        "YT33334444": "order_number 10000002",
    }


@pytest.mark.parametrize(
    ("earlier", "text", "about"),
    [
        ([user("order 10000001")], "The tracking number for your order is SF11112222.", "10000001"),
        ([tool({"order_id": "#10000001"})], "Tracking: SF11112222", "10000001"),
        ([assistant("Your order number?"), user("10000001")], "Tracking: SF11112222", "10000001"),
        ([user("订单10000001和10000002")], "10000002的运单号是SF11112222", "10000002"),
        ([user("orders 10000001 and 10000002")], "Tracking: SF11112222", None),
        ([user("order 10000001")], "The other order has tracking number SF11112222.", None),
        ([user("订单10000001")], "10000009的运单号是SF11112222", None),
        ([], "Orders 10000001 and 10000002 shipped, one with tracking SF11112222.", None),
    ],
)
def test_a_tracking_number_is_tied_only_to_an_unambiguous_order(earlier, text, about):
    assert ties(assistant(text), *earlier) == {"SF11112222": f"order_number {about}" if about else ""}


@pytest.mark.parametrize(
    ("question", "answer", "key", "value"),
    [
        ("What is your order number?", "55120", "order_number", "55120"),
        ("请提供一下工单号。", "２０２４０５１８００１", "ticket_number", "20240518001"),
        ("May I have your booking reference?", "Sure, it's AMOREA.", "booking_reference", "AMOREA"),
        ("请问您的手机尾号是多少？", "6621", "phone_last_digits", "6621"),
        ("Your order number or ticket number, please?", "20240518001", "identifier", "20240518001"),
        ("What is your order number?", "No idea. My phone is 13812345678", "phone", "13812345678"),
    ],
)
def test_a_bare_answer_takes_the_key_that_was_asked_for(question, answer, key, value):
    assert entities(user(answer), assistant(question)) == {(key, value, "")}


@pytest.mark.parametrize(
    ("text", "key", "new", "old"),
    [
        ("The order is 7781002, not 7781020.", "order_number", "7781002", "7781020"),
        ("My order number is not 7781020, it's 7781002.", "order_number", "7781002", "7781020"),
        ("手机号不是13800001111，是13800002222", "phone", "13800002222", "13800001111"),
        ("订单号7781020写错了，应该是7781002", "order_number", "7781002", "7781020"),
        ("It's a@example.com, not b@example.com", "email", "a@example.com", "b@example.com"),
        ("My name is Jon, not John.", "name", "Jon", "John"),
    ],
)
def test_a_correction_names_the_old_value_and_does_not_propose_it(text, key, new, old):
    assert [(p.key, p.value, p.corrects) for p in propose(user(text), [])] == [(key, new, old)]


def test_a_promise_needs_the_agent():
    text = "We will refund the fee tomorrow."
    assert kinds(assistant(text)) == kinds(Message("user", (text,), by_operator=True)) == {"promise"}
    assert "promise" not in kinds(user(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We cannot repair it, but we will replace it.", {"promise"}),
        ("We will replace it, if it is faulty.", set()),
        ("I'll email the label today, and let me know if it is missing.", {"promise"}),
        ("已为您提交退货申请，还有其他需要吗？", {"completed_step"}),
    ],
)
def test_a_doubt_spoils_only_what_it_governs(text, expected):
    assert kinds(assistant(text)) == expected


def test_system_messages_and_call_arguments_give_nothing():
    call = Call("call_1", "get_order", '{"order_id": "20240518001"}')
    assert propose(Message("system", ("Order 20240518001: we will refund it.",)), []) == []
    assert propose(Message("assistant", calls=(call,)), []) == []


def test_ids_in_fields_lists_and_keys():
    record = {
        "userId": "mia_li_3668",
        "request_id": "req-8812734",
        "created": "2024-05-12T00:14:30",
        "address1": {"zip": "32131"},
        "reservations": ["AB12CD", "AMOREA"],
        "dates": ["2024-05-12"],
        "cards": {"card_9074831": {"id": "card_9074831", "balance": 12345678}},
    }
    assert entities(tool(record)) == {
        ("user_id", "mia_li_3668", ""),
        ("reservations", "AB12CD", ""),
        ("reservations", "AMOREA", ""),
        ("cards", "card_9074831", ""),
    }


def test_statuses_and_tracking_numbers_belong_to_their_record():
    record = {
        "status": "ok",
        "orders": [
            {"status": "shipped", "user_id": "u77", "order_id": "A1001", "events": [{"status": "packed"}]},
            {"order_id": "A1002", "return": {"status": "待入库"}, "parcel": {"tracking_no": "SF11112222"}},
        ],
    }
    assert {fact for fact in entities(tool(record)) if fact[2]} == {
        ("status", "shipped", "order_number A1001"),
        ("return_status", "待入库", "order_number A1002"),
        ("tracking_no", "SF11112222", "order_number A1002"),
    }


def test_chinese_field_names_get_english_keys():
    assert entities(tool({"订单号": "20240518001", "退货状态": "已签收"}, ensure_ascii=False)) == {
        ("order_number", "20240518001", ""),
        ("return_status", "已签收", "order_number 20240518001"),
    }


def test_a_blob_or_a_cut_does_not_hide_the_fields_around_it():
    text = json.dumps({"log": 'QUJD\\"\0' * 3000, "order_id": "A1001", "status": "lost", "more": "x" * 50})
    assert entities(tool(text[:-20])) == {("order_id", "A1001", ""), ("status", "lost", "order_number A1001")}


def test_a_long_list_leaves_room_for_the_records_own_id():
    found = entities(tool({"items": [{"sku": f"SKU{n:05}"} for n in range(500)], "order_id": "A1001"}))
    assert len(found) == 60
    assert ("order_id", "A1001", "") in found


def test_plain_text_from_a_tool_gives_labelled_identifiers_only():
    message = tool("Created ticket T-88120 on host ip-10-2-3-44. We will call you.")
    assert [(p.key, p.value) for p in propose(message, [])] == [("ticket_number", "T-88120")]


def test_a_sessions_own_rules_override_the_built_in_ones():
    custom = [FactRule("vin", ("车架号", "VIN")), FactRule("plate", pattern=r"plate ([A-Z]{2}\d{4})")]
    message = user("车架号是 ＬＳＶ１２３４５６, vin: wvw998877, plate AB1234, moving 12 boxes")
    assert entities(message, custom=custom) == {
        ("vin", "LSV123456", ""),
        ("vin", "wvw998877", ""),
        ("plate", "AB1234", ""),
    }


def test_a_sessions_own_rule_cannot_make_a_promise_of_a_users_claim():
    custom = [FactRule("pledge", ("rain check",), kind="promise")]
    assert kinds(assistant("Here is a rain check."), custom) == {"promise"}
    assert kinds(user("You owe me a rain check."), custom) == set()


@pytest.mark.parametrize(
    ("custom", "guards", "complaint"),
    [
        ([FactRule("k", pattern="(a")], [], r"fact_rules\[0\]\.pattern.*'\(a'.*missing \)"),
        ([FactRule("k")], [], "keywords or a pattern"),
        ([FactRule("k\0", ("a",))], [], "printable"),
        ([FactRule("k", (" ",))], [], "blank"),
        ([], [Guard("a"), Guard("(?<!9)0")], r"guards\[1\]\.pattern.*lookaround"),
        ([], [Guard("a", unless="[")], r"guards\[0\]\.unless"),
        ([], [Guard("free|")], "matches empty text"),
        ([], [Guard("a" * 3000)], "longer than"),
        ([], [Guard(r"a\C")], "half a character"),
        ([], [Guard("\ud800")], "not valid RE2"),
    ],
)
def test_a_bad_rule_is_refused_by_name_and_quietly(custom, guards, complaint, capfd):
    with pytest.raises(InvalidError, match=complaint):
        validate(custom, guards)
    assert capfd.readouterr().err == ""


def test_the_next_orders_number_is_not_later_words_about_the_last_one():
    facts = Facts()
    for turn, number in enumerate(["55012345", "55067890", "55024680"], 1):
        text = f"My order number is {number}. The box was worn, the lid loose."
        facts.add(Message("user", (text,), seq=2 * turn - 1, turn=turn), [])
    orders = [fact for fact in facts.active if fact.key == "order_number"]
    assert len(orders) == 3 and not any(fact.later for fact in orders)
