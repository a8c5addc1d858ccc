import random

import pytest

from keepline_service.facts.evidence import find_quote, supports


@pytest.mark.parametrize(
    ("text", "quote", "found"),
    [
        ("Send it\n to  Paris.", "it to Paris", "it\n to  Paris"),
        ("订单号：ＡＢ１２３，谢谢", "订单号: AB123", "订单号：ＡＢ１２３"),
        ("We owe 15,000.50 now", "owe 15", "owe 15,000.50"),
        ("We owe 1500 now", "500 now", "1500 now"),
        ("Order AB12345X.", "Order AB12345", "Order AB12345X"),
        ("Order XAB-12345-7.", "AB-12345", "XAB-12345-7"),
        ("We owe 15,000 now", "owe 15,", "owe 15,000"),
        ("It is ４９．９９", ".99", "４９．９９"),
        ("Due in sixty days", "in six", "in sixty"),
        ("Ask jim.bob@example.com.", "bob@example.com", "jim.bob@example.com"),
        ("赔您三千五百元", "五百元", "三千五百元"),
        ("赔5万元", "赔5", "赔5万"),
        ("订单7781002一直没到", "订单7781002", "订单7781002"),
        ("I’m “away” till May", 'I\'m "away"', "I’m “away”"),
        ("Send it to Paris.", "send it", None),
        ("Send it to Paris.", "Send to Paris", None),
        ("Send it.", "  ", None),
        ("a\0b", "a\0b", None),
    ],
)
def test_a_quote_may_differ_only_in_space_width_and_quotation_marks(text, quote, found):
    assert find_quote(text, quote) == found


def test_what_is_found_is_always_the_messages_own_text():
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices("ab1２ ，\n订ﬁ", k=20))
        start = rng.randrange(19)
        quote = " ".join(text[start : rng.randrange(start + 1, 21)].replace("２", "2"))
        found = find_quote(text, quote)
        assert (found in text) if quote.strip() else found is None


@pytest.mark.parametrize(
    ("quote", "value", "supported"),
    [
        ("refund ¥4,999.00", "4999 yuan", True),
        ("call 138 0013 8000", "13800138000", True),
        ("parcel sf-1293", "SF1293", True),
        ("2 items at $50", "$250", False),
        ("refund 5 10 times", "refund 510", False),
        ("refund 5000", "refund 500", False),
        ("refund 49.99", "refund 49", False),
        ("order AB12345", "order AB1234", False),
        ("order AB12345", "order XY12345", False),
        ("赔五百元", "赔五千元", False),
        ("within five days", "within two days", False),
        ("write to ada@example.com", "bob@example.com", False),
        ("reference QWERTY", "reference QWERTZ", False),
        ("reference qwerty", "QWERTY", True),
        ("reference QWERTYU", "QWERTY", False),
        ("order XAB12345", "AB12345", False),
        ("order AB12345X", "AB12345", False),
        ("write to Bob@example.com.", "bob@example.com", True),
        ("write to jim.bob@example.com", "bob@example.com", False),
        ("within sixty days", "six days", False),
        ("we often ship", "in ten days", False),
        ("within thirteen days", "fourteen days", False),
        ("within twenty-five days", "five days", False),
        ("within twenty-five days", "Twenty five days", True),
        ("赔三千五百元", "五百元", False),
        ("运费五百，补偿三百", "补偿三百元", True),
        ("eighty-five dollars", "$85", True),
        ("eighty-five dollars", "$80", False),
        ("two hundred and five euros", "205 EUR", True),
        ("in 3 days", "three days", True),
        ("赔三千五百元", "3500元", True),
        ("尾号六六二一", "尾号七七二一", False),
        ("赔5元", "5万元", False),
        ("赔5万元", "5元", False),
        ("预算5万元", "5万", True),
        ("尾号6621千万不要打", "6621", True),
    ],
)
def test_a_value_needs_its_numbers_and_identifiers_in_the_quote(quote, value, supported):
    assert supports(quote, value) == supported
