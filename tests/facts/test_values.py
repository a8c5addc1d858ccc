import json
from decimal import Decimal

import pytest

from keepline_service.facts.amounts import magnitude
from keepline_service.facts.rules import read_message
from keepline_service.model import Message, Result
from tests.support.rules import propose


def entities(text, question=""):
    earlier = [Message("assistant", (question,))] if question else []
    return read_message(Message("user", (text,)), earlier).values


def values(text, question=""):
    return {one.key: one.value for one in entities(text, question)}


def from_tool(text):
    return {(one.key, one.value) for one in propose(Message("tool", results=(Result("call_1", text),)), [])}


PHONES = ("phone", "555-201-3344", "555-201-9988")
MOBILES = ("phone", "13800138000", "13912345678")
EMAILS = ("email", "zoe@old.example", "zoé.b@new.example")
STREETS = ("address", "3 Oak Road", "12 Elm St")
STREETS_ZH = ("address", "杭州市西湖区文三路8号", "上海市徐汇区漕溪路20号2幢501")
CHANGES = [
    "Please change it from {old} to {new}.",
    "Update it from {old} to {new} thanks",
    "I lost access to {old}, so send it to {new}",
    "It isn't {old} anymore, it's {new}",
    "It's {new}, not {old}.",
    "My old one was {old}. Send everything to {new} now.",
    "Send it to {new} instead of {old}",
    "{old} is no longer right, so send things to {new}",
]
CHANGES_ZH = [
    "把{old}改成{new}",
    "从{old}换到{new}了",
    "不是{old}，是{new}",
    "别发{old}了，发到{new}",
    "原来是{old}，现在改成{new}",
    "{old}不用了，改成{new}吧",
]


@pytest.mark.parametrize(
    ("wording", "detail"),
    [(wording, detail) for wording in CHANGES for detail in (PHONES, EMAILS, STREETS)]
    + [(wording, detail) for wording in CHANGES_ZH for detail in (MOBILES, EMAILS, STREETS_ZH)],
)
def test_a_change_gives_the_new_value_and_names_the_old(wording, detail):
    key, old, new = detail
    found = entities(wording.format(old=old, new=new))
    assert [(one.key, one.value, one.corrects) for one in found] == [(key, new, old)]


@pytest.mark.parametrize(
    ("wording", "key", "value"),
    [
        ("my new number is {}", "phone", "5550 1234"),
        ("My number has changed. It's {} now.", "phone", "07700 900123"),
        ("手机号说错了，应该是{}", "phone", "66778899"),
        ("地址改成{}", "address", "成都市武侯区科华路9号"),
        ("我搬家了，现在住在{}", "address", "广州市从化区河滨路3号"),
        ("地址是{}对吧", "address", "南京市鼓楼区中山路18号2幢501"),
        ("I've moved to {} last week", "address", "12 Elm St"),
        ("My address is {}. Thanks!", "address", "Flat 3, 27 Queen's Road, Bristol BS8 1QE"),
        ("Ship it to {} please", "address", "450 W 33rd St., Apt 4B, New York, NY 10001-2345"),
        ("i live at {} if that helps", "address", "9 mill lane, leeds ls1 4ab"),
        ("My new address is {}", "address", "Hauptstraße 5, 10115 Berlin"),
        ("Deliver to {}", "address", "12 rue de Rivoli, 75001 Paris"),
        ("I'm {}.", "name", "Élodie Marchand"),
    ],
)
def test_a_detail_is_read_whole(wording, key, value):
    assert values(wording.format(value)) == {key: value}


@pytest.mark.parametrize(
    "text",
    [
        "Don't use 555-201-3344 any more.",
        "My old address was 3 Oak Road.",
        "You sent 2 items on the way here",
        "I live 3 hours drive from the shop",
        "I need a taxi to 12 Elm St",
        "送到小区楼下就行",
    ],
)
def test_what_is_not_a_current_detail_gives_none(text):
    assert values(text) == {}


def test_a_second_number_corrects_nothing():
    found = entities("Call 555-201-3344 by day, or 555-201-9988 for work")
    assert [one.corrects for one in found] == ["", ""]


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("May I have your name?", "Dana Whitfield", {"name": "Dana Whitfield"}),
        ("Who am I speaking with?", "sure, it's dana whitfield", {"name": "dana whitfield"}),
        ("Your full name, please.", "José de la Peña.", {"name": "José de la Peña"}),
        ("请问怎么称呼您？", "王丽", {"name": "王丽"}),
        ("Where should we send it?", "221 Broadway, New York", {"address": "221 Broadway, New York"}),
        ("请提供收货地址", "深圳市南山区科苑路15号", {"address": "深圳市南山区科苑路15号"}),
        ("What's the best number to reach you?", "+33 1 42 68 53 00", {"phone": "+33 1 42 68 53 00"}),
        ("Your name and order number?", "Ola Berg, 88231", {"name": "Ola Berg", "order_number": "88231"}),
        ("Your order number and zip code?", "88231, 94107", {"order_number": "88231", "postcode": "94107"}),
        ("请提供姓名和手机号", "李明 13912345678", {"name": "李明", "phone": "13912345678"}),
        ("Your phone and order number?", "88231 and 0412 345 678", {"order_number": "88231", "phone": "0412 345 678"}),
        ("Do you have an order number or a ticket number?", "7788231", {"identifier": "7788231"}),
        ("What is the name of the hotel?", "Grand Budapest", {}),
    ],
)
def test_the_question_labels_a_bare_answer(question, answer, expected):
    assert values(answer, question) == expected


@pytest.mark.parametrize(
    "answer",
    [
        "sure, one moment",
        "Hold on",
        "Basically, I just want to change my flight",
        "Why?",
        "I'd rather not say",
        "No Thanks",
        "稍等",
        "好的",
        "谢谢",
        "马上",
    ],
)
def test_a_reply_that_gives_no_name_is_not_one(answer):
    assert values(answer, "May I have your name?") == {}


@pytest.mark.parametrize("currency", ["€", "$", "£"])
@pytest.mark.parametrize(
    ("written", "number"),
    [
        ("19,99 {}", "19.99"),
        ("{}19,99", "19.99"),
        ("1.234,56 {}", "1234.56"),
        ("1 234,56 {}", "1234.56"),
        ("1\u202f234,56\xa0{}", "1234.56"),
        ("2.500 {}", "2500"),
        ("12 000 {}", "12000"),
        ("{}1,234.56", "1234.56"),
        ("{}1,234", "1234"),
        ("{}0.125", "0.125"),
    ],
)
def test_an_amount_is_read_whole_in_any_currency(written, number, currency):
    amount = written.format(currency)
    found = values(f"I paid {amount} for it")
    assert found == {"amount": amount.replace("\xa0", " ")}
    assert magnitude(found["amount"]) == Decimal(number)


def test_neighbouring_numbers_stay_out_of_an_amount():
    assert values("I have 2 €50 vouchers") == {"amount": "€50"}
    assert values("买了3，50元") == {"amount": "50元"}
    assert magnitude("12.345") == Decimal("12.345")


@pytest.mark.parametrize(
    "text",
    [
        "1203\t# where the block ends\n1204\tpass",
        "loaded 3 backends 4812",
        "   460\tfor a, b in zip(left, right):\n   461\t    total += a",
        "src/shop.py:88:    # See ticket #12507",
        "    user = make_user('me@example.com')",
        "docs   reference   LICENSE   setup.py",
        '[1]+  Done  python serve.py\n<td id="c140463392">["v140463392"]',
        '<ol id="post140463392">',
        "Author: Kim Lee <kim@example.org>",
    ],
)
def test_source_code_and_logs_give_no_facts(text):
    assert from_tool(text) == set()


def test_a_record_in_plain_text_still_gives_facts():
    assert from_tool("Order number: 88231\nCard ending in 4242") == {
        ("order_number", "88231"),
        ("card_last_digits", "4242"),
    }


def test_an_accent_in_a_field_name_changes_nothing():
    assert from_tool(json.dumps({"café_id": "C-88231"}, ensure_ascii=False)) == {("café_id", "C-88231")}


def test_an_earlier_secret_never_becomes_a_subject():
    earlier = [
        Message("assistant", ("What is your PIN?",)),
        Message("user", ("738291",)),
        Message("assistant", ("Thank you.",)),
        Message("user", ("Where is order 738291?",)),
    ]
    [parcel] = propose(Message("assistant", ("The tracking number is 1Z999AA10123456784.",)), earlier)
    assert "738291" not in parcel.subject.text
