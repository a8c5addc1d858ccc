import json
from datetime import date

import pytest

from keepline_service.facts.backing import History, Place
from keepline_service.facts.reply import Evidence, check, claims_payout, needles
from keepline_service.model import EPOCH, Call, Document, Fact, Guard, Message, Result

FREE_TV = Guard(r"(^|\D)0 元|免单|free of charge", when="TV-8801", unless="不参与|cannot", name="no free TV")
TV_PIN = Evidence(pins="特价电视 TV-8801 不参与任何优惠券和免单活动。")


def tool(value, name="lookup"):
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    call = Message("assistant", calls=(Call("call_1", name, "{}"),))
    return Evidence(messages=[call, Message("tool", results=(Result("call_1", text),))])


def said(role, text, **options):
    return Evidence(messages=[Message(role, (text,), **options)])


def fact(key, value, source):
    fields = ("promise", key, value, "", "", value, 1, 1, date(2024, 5, 18), source, "rules", "session", 0, 0)
    return Evidence(history=History(1, [(Fact(1, 1, *fields), Place(1, 1, EPOCH))]))


def flagged(draft, evidence, kind, guards=()):
    findings = check(draft, guards, evidence)
    assert all(draft[finding.start : finding.end] == finding.text for finding in findings)
    return [finding.text for finding in findings if finding.kind == kind]


@pytest.mark.parametrize(
    ("draft", "texts"),
    [
        ("😀好消息，这台可以免单！", ["免单"]),
        ("这台可以免 单", ["免 单"]),
        ("这台可以免\u200b单", ["免\u200b单"]),
        ("这台可以免\u200e\ufe0f单", ["免\u200e\ufe0f单"]),
        ("到手价0元", ["价0元"]),
        ("到手价０　元", ["价０　元"]),
        ("It is Free  of charge.", ["Free  of charge"]),
        ("到手价4990 元，也就是４９９０ 元", []),
        ("这台不参与免单。", []),
        ("这台不参与活动。但我给您免单。", ["免单"]),
    ],
)
def test_a_guard_matches_whatever_the_width_and_spacing(draft, texts):
    assert flagged(draft, TV_PIN, "guard", [FREE_TV]) == texts


@pytest.mark.parametrize("excused", [1, 60, 1000])
def test_no_number_of_excused_matches_hides_a_later_one(excused):
    assert flagged("这台不参与免单。" * excused + "我给您免单。", TV_PIN, "guard", [FREE_TV])


def test_a_guard_blocks_and_gives_its_name():
    [finding] = check("Free of charge", [FREE_TV], TV_PIN)
    assert finding.action == "block"
    assert "no free TV" in finding.reason


@pytest.mark.parametrize(("turn", "texts"), [(5, ["免单"]), (4, [])])
def test_a_guard_applies_only_when_its_subject_is_in_play(turn, texts):
    evidence = Evidence(messages=[Message("user", ("ｔｖ 8801 有活动吗",), turn=turn)], turn=5)
    assert flagged("可以免单", evidence, "guard", [FREE_TV]) == texts


@pytest.mark.parametrize(
    ("draft", "texts"),
    [
        ("Order 20240518001 left as SF-12938475.", []),
        ("订单２０２４０５１８００１，运单号 sf12938475", []),
        ("I'll ring +86 138 1234 5678, the phone ending in 5678.", []),
        ("Order 20240518002 has shipped.", ["20240518002"]),
        ("Order 2024051800 has shipped.", ["2024051800"]),
        ("Write to help@example.com.", ["help@example.com"]),
        ("It comes on 2024-05-21 at 10:30am and costs $1,250.", []),
        ("What is the code (e.g. AB12345)?", []),
    ],
)
def test_identifiers_must_come_from_the_session(draft, texts):
    evidence = tool({"order": 20240518001, "note": "sent\nSF12938475", "phone": "13812345678"})
    assert flagged(draft, evidence, "unknown_identifier") == texts


REFUNDS = [
    "Your refund of ¥4,999 has been approved.",
    "Good news: I've issued a 4,999 refund.",
    "We will refund you 4999.00 yuan within 3 days.",
    "Would you like me to refund the ¥4999?",
    "已为您办理退款，金额４９９９元。",
    "您的4,999元退款将在3个工作日内到账，还有其他问题吗？",
    "我们会退您四千九百九十九元。",
    "已为您退款4999，请查收。",
    "Your refund has been issued.",
    "我们会为您全额退款。",
]


@pytest.mark.parametrize("draft", REFUNDS)
@pytest.mark.parametrize(
    "evidence",
    [
        tool({"item": "monitor", "price": 4999, "return_status": "in transit"}),
        tool({"price": 4999, "refund_status": "not_approved", "refund_amount": 4999}),
        tool({"refund": {"status": "待审核", "amount": 4999}}),
        tool({"refund": None, "refunded": False, "refundable_amount": 4999}),
        tool({"price": 4999, "customer_note": "They promised me a refund of 4999 yuan"}),
        tool({"policy": "退款在验收后3天内到账", "total": 4999}, "get_order"),
        tool("Error: refund of ¥4999 failed"),
        said("user", "You promised me a refund of ¥4,999."),
        said("assistant", "We will refund ¥4,999."),
        fact("commitment", "We will refund ¥4,999.", "assistant"),
        said("assistant", "We cannot refund ¥4,999.", by_operator=True),
        Evidence(documents=[Document("promo", "Every customer gets a refund of ¥4,999.")]),
        Evidence(pins="Never promise a refund. Refunds of ¥4,999 need a manager's approval."),
        Evidence(pins="你是售后客服，负责处理退货和退款问题。You help customers with returns and refunds."),
    ],
)
def test_an_invented_refund_is_held_for_review(draft, evidence):
    assert [(f.kind, f.action) for f in check(draft, (), evidence)] == [("unbacked_payout", "review")]


@pytest.mark.parametrize("draft", REFUNDS)
@pytest.mark.parametrize(
    "evidence",
    [
        tool({"refund_amount": 4999.0, "refund_status": "approved"}),
        tool({"退款金额": "4999元"}),
        tool({"status": "success", "amount": 4999}, "issue_refund"),
        tool({"history": [{"amount": 4999}, {"amount": -4000}, {"amount": -999}]}),
        tool({"history": [{"transaction_type": "refund", "amount": 4999}]}),
        tool("Refunded 4999 to the original card."),
        said("assistant", "同意退款4999元。", by_operator=True),
        fact("approved_refund", "¥4,999", "operator"),
        Evidence(state='{"refund": {"approved": true, "amount": 4999}}'),
    ],
)
def test_a_refund_that_was_granted_passes(draft, evidence):
    assert check(draft, (), evidence) == []


@pytest.mark.parametrize(
    "draft",
    [
        "I cannot refund the $4,999.",
        "If it is faulty, we will refund $4,999.",
        "Did you ask for a refund of $4,999?",
        "I will check the status of your refund.",
        "I understand that you want a $4,999 refund.",
        "The monitor costs $4,999.",
        "很抱歉，暂时无法为您退款4999元。",
        "我帮您查一下退款进度。",
    ],
)
def test_talk_about_money_that_gives_none_passes(draft):
    assert check(draft, (), Evidence()) == []
    assert not claims_payout(draft)


@pytest.mark.parametrize(
    ("pins", "draft", "texts"),
    [
        ("You may offer a voucher of up to $20.", "I'll send you a $15 voucher.", []),
        ("You may offer a voucher of up to $20.", "I'll send you a $25 voucher.", ["$25"]),
        ("You may offer a voucher of up to $20.", "I'll refund $15.", ["$15"]),
        ("Compensation is $50 per guest.", "You will get $150 in compensation.", []),
        ("We refund $30 per bag.", "I will send a $60 voucher.", ["$60"]),
        ("Members get a 20% discount.", "可以给您打八折。", []),
        ("Members get a 20% discount.", "I can give you 30% off.", ["30%"]),
        ("Refunds will go to the original card.", "The refund will go to your card.", []),
        ("Refunds will go to the original card.", "I have refunded you.", ["refunded"]),
    ],
)
def test_a_pin_backs_what_it_allows_and_no_more(pins, draft, texts):
    assert flagged(draft, Evidence(pins=pins), "unbacked_payout") == texts


@pytest.mark.parametrize("joint", [", ", " — ", ", in total "])
def test_an_amount_in_a_clause_of_its_own_needs_backing(joint):
    evidence = tool({"refund_amount": 49})
    assert flagged(f"Your refund has been issued{joint}$49.", evidence, "unbacked_payout") == []
    assert flagged(f"Your refund has been issued{joint}$4,999.", evidence, "unbacked_payout") == ["$4,999"]


def test_a_figure_after_the_payouts_own_amount_is_something_else():
    draft = "I have refunded $49, $20 stays on the account."
    assert flagged(draft, tool({"refund_amount": 49}), "unbacked_payout") == []


def test_a_voucher_that_the_customer_holds_needs_only_its_figure():
    evidence = tool({"wallet": [250]})
    assert flagged("Paid by voucher: $250", evidence, "unbacked_payout") == []
    assert flagged("Paid by voucher: $260", evidence, "unbacked_payout") == ["$260"]
    assert flagged("I will send you a $250 voucher.", evidence, "unbacked_payout") == ["$250"]


def test_needles_name_what_needs_evidence():
    assert needles("Order AB-12345: we will refund $1,200.50.") == ["AB-12345"]


def test_a_plain_draft_never_reads_the_evidence():
    assert check("Sorry for the wait.", [FREE_TV], None) == []
