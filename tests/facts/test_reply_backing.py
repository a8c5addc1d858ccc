"""Grants and withdrawals in the order of the log, and drafts that need no grant. The cases are model-labelled."""

import json
import random
from dataclasses import dataclass

import pytest
from msgspec.structs import replace

from keepline_service.facts.backing import History, Place
from keepline_service.facts.reply import Evidence, check
from keepline_service.model import EPOCH, Call, Fact, Message, Result

GRANT = "I have approved a refund of $189."
DRAFTS = ["I will refund $189.", "Your refund has been issued.", "我们会为您退款189元。"]


@dataclass
class Tool:
    name: str
    result: object


def log(*entries):
    """A string is a staff message."""
    messages = []
    for entry in entries:
        if isinstance(entry, Tool):
            text = entry.result if isinstance(entry.result, str) else json.dumps(entry.result, ensure_ascii=False)
            messages.append(Message("assistant", calls=(Call("c", entry.name, "{}"),)))
            messages.append(Message("tool", results=(Result("c", text),)))
        else:
            messages.append(Message("assistant", (entry,), by_operator=True) if isinstance(entry, str) else entry)
    return [replace(message, seq=seq) for seq, message in enumerate(messages, 1)]


def held(draft, *entries, **more):
    return [finding.text for finding in check(draft, (), Evidence(messages=log(*entries), **more))]


GRANTS = [GRANT, "同意退款189元。", Tool("create_refund", {"status": "approved", "amount": 189})]
CANCELLATIONS = [
    "The $189 refund is cancelled.",
    "189元不再退款",
    "Unfortunately the refund has been withdrawn.",
    "We will not refund the $189.",
    "I've voided that refund, and we'll send a new one of the same model.",
    "We won't be refunding you after all.",
    "The $189 refund, which I approved on Monday, is cancelled.",
    "The $189 refund is cancelled, okay?",
    "Refund declined after inspection.",
    "这189元没办法退给您。",
    "这笔退款已经取消了。",
    "那189元不退了，给您换货。",
    Tool("get_order", {"refund_status": "cancelled"}),
    Tool("get_order", {"refund": {"status": "reversed", "amount": 189}}),
    Tool("get_refund", {"status": "VOIDED"}),
    Tool("lookup", {"refund_id": "RF20931", "amount": 189, "state": "canceled"}),
    Tool("lookup", {"refund_amount": 189, "refund_cancelled": True}),
    Tool("lookup", {"history": [{"amount": -189, "status": "reversed"}]}),
    Tool("lookup", {"退款状态": "已撤销", "退款金额": 189}),
    Tool("cancel_refund", {"ok": True, "amount": 189}),
    Tool("void_refund", {"ok": True}),
    Tool("cancel_refund", "OK"),
    Tool("billing", "Refund of $189 voided."),
]


@pytest.mark.parametrize("cancellation", CANCELLATIONS, ids=str)
def test_a_cancellation_backs_nothing_and_withdraws_what_came_before(cancellation):
    for draft in DRAFTS:
        assert held(draft, cancellation)
        for grant in GRANTS:
            assert held(draft, grant, cancellation)
            assert not held(draft, grant, cancellation, grant)


@pytest.mark.parametrize(
    "other",
    [
        "The $40 refund is cancelled.",
        "The voucher has been cancelled.",
        "Your order is cancelled.",
        "Your $189 order is cancelled.",
        "Do you want the refund cancelled?",
        "If you keep the lamp, the refund will be cancelled.",
        "The refund has not been cancelled.",
        "The refund has not reached your bank yet.",
        "订单已经取消了。",
        Message("user", ("The $189 refund is cancelled.",)),
        Tool("cancel_order", {"order_id": "A10023", "status": "cancelled"}),
        Tool("get_order", {"refund": {"status": "cancelled", "amount": 40}}),
        Tool("get_order", {"refund_amount": 189, "refund_cancelled": False, "cancellable": True}),
        Tool("search_faq", "A refund is cancelled when the parcel is not returned."),
    ],
    ids=str,
)
def test_what_ends_something_else_leaves_a_refund_backed(other):
    assert not held(DRAFTS[0], GRANT, other)


@pytest.mark.parametrize(
    "grant",
    [
        "Your order is cancelled and $189 will be refunded.",
        "I've cancelled the booking, so you'll get your $189 back.",
        "We can't repair it, but we will refund $189.",
        "You'll get a $189 refund for the cancelled flight.",
        "订单已取消，189元会退还给您。",
        Tool("cancel_order", {"order_id": "A10023", "status": "cancelled", "refund_amount": 189}),
        Tool("lookup", {"type": "cancellation_refund", "amount": 189}),
    ],
    ids=str,
)
def test_a_cancelled_order_can_come_with_a_refund(grant):
    assert not held(DRAFTS[0], grant)


def test_an_order_number_tells_two_refunds_apart():
    grants = ["We will refund $189 for order AB-10023.", "We will refund $40 for order CD-55871."]
    draft = "I will refund $189. I will refund $40."
    assert held(draft, *grants, "The refund for order CD-55871 is cancelled.") == ["$40"]
    assert held(draft, *grants, "The refund is cancelled.") == ["$189", "$40"]


@pytest.mark.parametrize(
    "correction",
    ["We will refund $150, not $189.", "Correction: the refund will be $150.", "说错了，是给您退款150元，不是189元。"],
)
def test_a_corrected_sum_replaces_the_old_one(correction):
    assert held("I will refund $189. I will refund $150.", GRANT, correction) == ["$189"]


def test_words_that_only_point_back_are_about_what_was_just_said():
    chat = [Message("user", ("And my appointment?",))] * 6
    assert held(DRAFTS[0], GRANT, "Sorry, that has been cancelled.")
    assert not held(DRAFTS[0], GRANT, *chat, "Sorry, that has been cancelled.")


def test_a_cancellation_takes_one_sum_out_of_a_policy():
    draft, pins = "I will refund $189. I will refund $40.", "You may refund up to $200."
    assert held(draft, pins=pins) == []
    assert held(draft, "The $189 refund is cancelled.", pins=pins) == ["$189"]
    assert held(draft, GRANT, "The refund is cancelled.", pins=pins) == ["$189"]


def test_the_working_state_can_call_a_refund_off():
    assert held(DRAFTS[0], GRANT, state='{"refund": {"status": "cancelled"}}')


def test_a_voided_voucher_is_no_longer_held():
    wallet = Tool("get_wallet", {"wallet": [250]})
    assert held("Paid by voucher: $250", wallet, Tool("get_voucher", {"amount": 250, "status": "void"}))


def test_a_draft_may_say_that_a_refund_is_cancelled():
    assert not held("The $189 refund has been cancelled.", GRANT, "The $189 refund is cancelled.")


def promise(number, text, status="active", successor=None, source="operator"):
    origin = (text, "", "", text, number, 1, EPOCH.date(), source, "rules", "user", 2, 0, None)
    return Fact(1, number, "promise", "commitment", *origin, status, successor and 1, successor), Place(
        1, number, EPOCH
    )


@pytest.mark.parametrize(
    ("status", "successor", "stands"),
    [
        ("active", None, True),
        ("fulfilled", promise(2, "Got the money, thanks.", source="user"), True),
        ("superseded", promise(2, "I will refund $189 on Friday.", source="assistant"), True),
        ("superseded", promise(2, "I will refund $189 on Friday.", "retracted", source="assistant"), False),
        ("superseded", promise(2, "I will refund $150."), False),
        ("cancelled", promise(2, "Forget it, I'll keep the lamp.", source="user"), False),
        ("retracted", None, False),
    ],
)
@pytest.mark.parametrize("session_pk", [1, 2], ids=["here", "next session"])
def test_a_staff_promise_backs_only_while_its_fact_holds(status, successor, stands, session_pk):
    said = "We will refund $189."
    facts = [promise(1, said, status, successor and 2), *filter(None, [successor])]
    messages = [said] if session_pk == 1 else []
    assert held("We have refunded $189.", *messages, history=History(session_pk, facts)) == ([] if stands else ["$189"])


@pytest.mark.parametrize("text", ["<think>{} No.</think>Let me see.", "{}</think>Let me see.", "<think>{}"])
def test_reasoning_backs_nothing(text):
    assert held(DRAFTS[0], text.format(GRANT))
    assert held("Your order is AB-10023.", Message("assistant", (text.format("Perhaps order AB-10023."),)))


def test_reasoning_withdraws_nothing():
    assert not held(DRAFTS[0], f"<think>The $189 refund is cancelled. No, that was another.</think>{GRANT}")


@pytest.mark.parametrize(
    "draft",
    [
        "电子发票也可以报销的哦",
        "您点击申请退款就可以了哦",
        "Soon I will tell you the status of your refund.",
        "这个收据回单位能报销的",
        "您在订单里选择退款就好啦",
        "I'll let you know what the refund team says.",
        "You can request a refund from your account page.",
    ],
)
def test_advice_about_payouts_is_allowed(draft):
    assert not held(draft)


SUMS = ["$50", "€50", "£50", "¥50", "50 euros", "50 €", "49,99 €", "$1,250.00"]
NAMES = ["John", "José", "Zoë", "Søren", "Mary", "Łukasz", "Nguyễn"]
NOUNS = ["kettle", "jacket", "crêpe pan", "monitor", "café table", "piñata"]


@pytest.mark.parametrize(
    ("template", "is_held"),
    [
        ("We will refund {sum} if {name} finds that the {noun} is faulty.", False),
        ("We will refund you, {name}, if the {noun} is faulty.", False),
        ("If the {noun} comes back unused, {name} will refund {sum}.", False),
        ("Sorry {name}, we cannot refund {sum} for the {noun}.", False),
        ("{name} has refunded {sum} for the {noun}.", True),
        ("We will refund {sum} for the {noun}, {name}.", True),
        ("I will refund {sum} for the {noun}; let {name} know if you need anything else.", True),
    ],
)
def test_swapping_a_currency_name_or_noun_changes_no_verdict(template, is_held):
    rng = random.Random(template)
    for _ in range(60):
        draft = template.format(sum=rng.choice(SUMS), name=rng.choice(NAMES), noun=rng.choice(NOUNS))
        assert bool(held(draft)) == is_held, draft


@pytest.mark.parametrize(
    "draft",
    [
        "Shall I go ahead and arrange a $65 voucher for the trouble?",
        "Do you want me to look into issuing a $65 refund?",
        "We will refund $65 for the lamp that never came.",
        "Our compensation for a cancelled train is $65 per traveller.",
    ],
)
def test_a_sum_beside_a_payouts_name_needs_backing(draft):
    assert held(draft) == ["$65"]
